//! A proxy in front of the API server that records requests and injects faults.
//!
//! ```no_run
//! use trimtab_testkit::{ControlPlane, Fault, Proxy, Reply};
//!
//! # async fn test() -> trimtab_testkit::Result<()> {
//! let proxy = Proxy::start(&ControlPlane::shared().await.config()).await?;
//! let busy = Fault::Fail(Reply::status(429).retry_after(1));
//! proxy.rule_times(2, |request| request.is("list", "pods"), busy);
//! // Run the code under test with `proxy.config()`, and then:
//! assert_eq!(proxy.count(|request| request.is("list", "pods")), 3);
//! # Ok(())
//! # }
//! ```

mod body;
mod reply;
mod request;
mod rule;
mod server;
mod state;

use std::{fmt, net::Ipv4Addr, path::Path, sync::Arc, thread};

use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime, sync::oneshot};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::{
    reply::Reply,
    request::Request,
    rule::{Fault, Rule},
};
use self::{
    server::Server,
    state::{Exchange, State},
};
use crate::{
    Error, Result,
    access::{Access, Credential, client_without_retries},
    pki::{self, Authority},
    process::Folder,
};

/// A loopback proxy that acts as one user of the API server. It stops when dropped.
///
/// It has a thread of its own, so a test may block on a command that uses it. It speaks HTTP/1.1
/// over TLS and carries no upgrades (exec, port-forward). Predicates must not call the proxy.
pub struct Proxy {
    state: Arc<Mutex<State>>,
    access: Access,
    _stop: DropGuard,
    _folder: Folder,
}

impl Proxy {
    /// Starts a proxy to the server in `upstream`, which forwards with its credentials.
    pub async fn start(upstream: &kube::Config) -> Result<Self> {
        let folder = Folder::temporary()?;
        let authority = Authority::new(pki::new_key()?)?;
        let token = pki::new_token()?;
        let state = Arc::new(Mutex::new(State::default()));
        let stop = CancellationToken::new();

        let mut config = upstream.clone();
        config.read_timeout = None;
        let (tls, authorization, shared) = (
            acceptor(&authority)?,
            format!("Bearer {token}"),
            state.clone(),
        );
        let make_server = move || {
            Ok(Server {
                tls,
                authorization,
                upstream: client_without_retries(&config)?,
                state: shared,
            })
        };
        let guard = stop.clone().drop_guard();
        let port = serve_on_thread(make_server, stop).await?;

        let kubeconfig = folder.path().join("kubeconfig");
        let mut access = Access::create(port, &authority, &Credential::Token(&token), kubeconfig)?;
        access
            .config
            .default_namespace
            .clone_from(&upstream.default_namespace);
        Ok(Self {
            state,
            access,
            _stop: guard,
            _folder: folder,
        })
    }

    /// The configuration that leads through the proxy. It keeps kube's own retries of 429, 503
    /// and 504; clear `default_retry` to see those answers.
    pub fn config(&self) -> kube::Config {
        self.access.config.clone()
    }

    /// A new client that goes through the proxy.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn client(&self) -> kube::Client {
        self.access.client()
    }

    /// A kubeconfig file that leads through the proxy.
    pub fn kubeconfig_path(&self) -> &Path {
        &self.access.kubeconfig
    }

    /// The requests since the start or the last [`clear`](Self::clear), in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.matching(|_| true)
    }

    /// Those of the [`requests`](Self::requests) that `chosen` accepts.
    pub fn matching(&self, chosen: impl Fn(&Request) -> bool) -> Vec<Request> {
        let records = self.state.lock().records.clone();
        records
            .iter()
            .map(|record| record.lock().clone())
            .filter(chosen)
            .collect()
    }

    /// How many of the [`requests`](Self::requests) `chosen` accepts.
    pub fn count(&self, chosen: impl Fn(&Request) -> bool) -> usize {
        self.matching(chosen).len()
    }

    /// Forgets the requests so far. Rules and open responses stay.
    pub fn clear(&self) {
        self.state.lock().records.clear();
    }

    /// The requests whose response has not ended, or not begun.
    pub fn open_requests(&self) -> Vec<Request> {
        let open = self.open(|_| true);
        open.iter().map(|exchange| exchange.request()).collect()
    }

    /// The watches that were answered with 200 and have not ended.
    pub fn open_watches(&self) -> Vec<Request> {
        let mut open = self.open_requests();
        open.retain(|request| request.is_watch() && request.status == Some(200));
        open
    }

    /// Applies `fault` to every request that `chosen` accepts, until the rule is removed.
    pub fn rule(
        &self,
        chosen: impl Fn(&Request) -> bool + Send + Sync + 'static,
        fault: Fault,
    ) -> Rule {
        self.rule_times(usize::MAX, chosen, fault)
    }

    /// Applies `fault` to the next `times` requests that `chosen` accepts.
    pub fn rule_times(
        &self,
        times: usize,
        chosen: impl Fn(&Request) -> bool + Send + Sync + 'static,
        fault: Fault,
    ) -> Rule {
        let rule = Rule::new(times, Box::new(chosen), fault);
        self.state.lock().add(&rule);
        rule
    }

    /// Breaks the chosen open requests now, losing any held bytes. Returns how many there were.
    pub fn cut(&self, chosen: impl Fn(&Request) -> bool) -> usize {
        self.open(chosen)
            .iter()
            .map(|exchange| exchange.cut.cancel())
            .count()
    }

    /// Silences the chosen open requests for good, like a dead connection. New requests pass.
    /// Returns how many there were.
    pub fn stall(&self, chosen: impl Fn(&Request) -> bool) -> usize {
        self.open(chosen)
            .iter()
            .map(|exchange| exchange.stalled.cancel())
            .count()
    }

    /// Breaks every connection, and closes new ones before the TLS handshake until the rule is
    /// removed. Its hits count those connections; they are not among the requests.
    pub fn refuse(&self) -> Rule {
        let rule = Rule::new(usize::MAX, Box::new(|_| true), Fault::Disconnect);
        self.state.lock().refuse(&rule);
        rule
    }

    fn open(&self, chosen: impl Fn(&Request) -> bool) -> Vec<Arc<Exchange>> {
        let mut open = self.state.lock().open();
        open.retain(|exchange| !exchange.cut.is_cancelled() && chosen(&exchange.request()));
        open
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy")
            .field("url", &self.access.url)
            .finish_non_exhaustive()
    }
}

fn acceptor(authority: &Authority) -> Result<TlsAcceptor> {
    let identity = authority.loopback_server()?;
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(pki::crypto())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder
                .with_no_client_auth()
                .with_single_cert(vec![identity.certificate.der().clone()], key.into())
        })
        .map_err(Error::credentials)?;
    Ok(Arc::new(config).into())
}

/// Returns the port. The server is made on the new thread, because a kube client belongs to the
/// runtime that it was made in.
async fn serve_on_thread(
    make: impl FnOnce() -> Result<Server> + Send + 'static,
    stop: CancellationToken,
) -> Result<u16> {
    let failed = || Error::io("start the proxy");
    let (report, outcome) = oneshot::channel();
    let prepare = move || {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(failed())?;
        let listener = runtime
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .map_err(failed())?;
        let port = listener.local_addr().map_err(failed())?.port();
        let server = runtime.block_on(async { make() })?;
        Ok((port, runtime, server.run(listener)))
    };
    let run = move || match prepare() {
        Ok((port, runtime, serving)) => {
            let _ = report.send(Ok(port));
            runtime.block_on(stop.run_until_cancelled(serving));
        }
        Err(error) => drop(report.send(Err(error))),
    };
    thread::Builder::new()
        .name("trimtab-proxy".to_owned())
        .spawn(run)
        .map_err(failed())?;
    outcome
        .await
        .map_err(|cause| failed()(std::io::Error::other(cause)))?
}

//! A small HTTP/1.1 server for webhooks, probes and metrics, with a bound on all that a peer can
//! make it hold.

mod connection;
mod pace;
#[cfg(test)]
mod tests;
mod tls;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use self::tls::Certificate;
pub(crate) use self::tls::{CertMetrics, Tls};

const BACKLOG: u32 = 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// How a [`Server`] protects its connections and itself.
pub(crate) struct Settings {
    pub(crate) tls: Option<Tls>,
    /// A larger body is answered with 413.
    pub(crate) body_limit: usize,
    /// Paths with a body limit of their own.
    pub(crate) body_limits_by_path: Vec<(String, usize)>,
    /// For the TLS handshake, and from a request's first byte to the end of its headers.
    pub(crate) header_timeout: Duration,
    pub(crate) body_timeout: Duration,
    /// Between requests. While the server is full, `header_timeout` applies instead.
    pub(crate) idle_timeout: Duration,
    /// Further connections wait to be accepted.
    pub(crate) max_connections: usize,
    /// How long [`Server::shutdown`] waits for requests in progress.
    pub(crate) drain_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: None,
            body_limit: 64 * 1024,
            body_limits_by_path: Vec::new(),
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(30),
            // Go's clients give up an idle connection after 90 s. Closing it first would race
            // with their next POST, which they do not send again.
            idle_timeout: Duration::from_secs(120),
            max_connections: 1024,
            drain_timeout: Duration::from_secs(30),
        }
    }
}

/// A listening server. Dropping it cuts every connection.
#[derive(Debug)]
pub(crate) struct Server {
    address: SocketAddr,
    draining: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// What all of one server's connections have in common.
struct Shared<H> {
    settings: Settings,
    handler: H,
    room: Arc<Semaphore>,
    draining: CancellationToken,
}

impl Server {
    /// Listens at once, and answers on the current Tokio runtime. `[::]` means every address of
    /// the host, even of one without IPv6.
    ///
    /// A handler's future is dropped if its client hangs up.
    pub(crate) fn bind<H, F>(
        address: SocketAddr,
        settings: Settings,
        handler: H,
    ) -> io::Result<Self>
    where
        H: Fn(Request<Bytes>) -> F + Send + Sync + 'static,
        F: Future<Output = Response<Bytes>> + Send + 'static,
    {
        let listener = listen(address)?;
        let address = listener.local_addr()?;
        let draining = CancellationToken::new();
        let room = Arc::new(Semaphore::new(
            settings.max_connections.min(Semaphore::MAX_PERMITS),
        ));
        let shared = Arc::new(Shared {
            settings,
            handler,
            room,
            draining: draining.clone(),
        });
        let task = AbortOnDropHandle::new(tokio::spawn(run(listener, shared)));
        Ok(Self {
            address,
            draining,
            task,
        })
    }

    pub(crate) fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Stops listening, and lets requests in progress finish.
    pub(crate) async fn shutdown(self) {
        self.draining.cancel();
        if let Err(error) = self.task.await {
            tracing::warn!(%error, "the server stopped before it had drained");
        }
    }
}

/// A reply in plain text.
pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    reply(status, "text/plain; charset=utf-8", body)
}

pub(crate) fn reply(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    } {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            return listen((Ipv4Addr::UNSPECIFIED, address.port()).into());
        }
        socket => socket?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn run<H, F>(listener: TcpListener, shared: Arc<Shared<H>>)
where
    H: Fn(Request<Bytes>) -> F + Send + Sync + 'static,
    F: Future<Output = Response<Bytes>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    let accept = async {
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, peer)) => {
                    let place = shared.room.clone().acquire_owned().await;
                    let shared = shared.clone();
                    connections.spawn(async move {
                        if let Err(error) = connection::serve(stream, &shared).await {
                            tracing::debug!(%peer, %error, "closed a connection");
                        }
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    };
    shared.draining.run_until_cancelled(accept).await;
    drop(listener);
    let drained = async { while connections.join_next().await.is_some() {} };
    if tokio::time::timeout(shared.settings.drain_timeout, drained)
        .await
        .is_err()
    {
        tracing::warn!(
            connections = connections.len(),
            "cut requests that outlasted the shutdown"
        );
    }
}

//! Getting requests to the server: kube's credentials and TLS, over connections of ours.

mod connection;
mod failure;
mod pool;
#[cfg(test)]
mod tests;
mod token;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderValue, Request, Response, header::USER_AGENT};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_util::client::legacy::connect::HttpConnector;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

pub(super) use self::failure::{describe, failed_to_authenticate, failed_to_connect};
use self::{connection::Connection, pool::Pool, token::TokenFile};
use super::{Error, Result};

pub(super) type ReplyBody = UnsyncBoxBody<Bytes, kube::Error>;
type Service = BoxCloneSyncService<Request<Body>, Response<ReplyBody>, kube::Error>;

pub(super) struct Transport {
    service: Service,
    /// Has the same connections, but passes each request through a task of its own.
    pub(super) kube: kube::Client,
}

impl Transport {
    pub(super) fn new(mut config: kube::Config, user_agent: &str) -> Result<Self> {
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::config(
                "a connection must be made inside a Tokio runtime",
            ));
        }
        if config.cluster_url.scheme().is_none() {
            return Err(Error::config(
                "the server's address must begin with https:// or http://",
            ));
        }
        if !config.headers.iter().any(|(name, _)| name == USER_AGENT) {
            let value = HeaderValue::from_str(user_agent)
                .map_err(|_| Error::config("the user agent holds a control character"))?;
            config.headers.push((USER_AGENT, value));
        }
        // kube's policy would repeat any verb, for minutes.
        config.default_retry = false;
        // rustls panics if the build has two providers and none was chosen. An earlier choice stands.
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        #[cfg(unix)]
        raise_open_file_limit();
        let token = TokenFile::take(&mut config.auth_info)?;
        let transport = match config.proxy_url {
            Some(_) => Self::proxied(config),
            None => Self::direct(&config),
        };
        let transport = transport.map(|transport| match token {
            Some(token) => transport.authorized_by(Arc::new(token)),
            None => transport,
        });
        transport.map_err(|error| {
            Error::config(format!(
                "cannot set up the connection: {}",
                describe(&error)
            ))
        })
    }

    pub(super) async fn send(&self, request: Request<Body>) -> kube::Result<Response<ReplyBody>> {
        self.service.clone().oneshot(request).await
    }

    fn authorized_by(self, token: Arc<TokenFile>) -> Self {
        let service = Service::new(self.service.map_request(move |mut request: Request<Body>| {
            token.authorize(&mut request);
            request
        }));
        let kube = kube::Client::new(service.clone(), self.kube.default_namespace());
        Self { service, kube }
    }

    fn proxied(config: kube::Config) -> kube::Result<Self> {
        let kube = kube::Client::try_from(config)?;
        let client = kube.clone();
        let send = move |request| {
            let client = client.clone();
            async move { Ok(client.send(request).await?.map(BodyExt::boxed_unsync)) }
        };
        let service = Service::new(tower::service_fn(send));
        Ok(Self { service, kube })
    }

    fn direct(config: &kube::Config) -> kube::Result<Self> {
        let pool = Arc::new(pool(config)?);
        let send = move |request| {
            let pool = pool.clone();
            async move { pool.send(request).await }
        };
        let service = ServiceBuilder::new()
            .map_response(|response: Response<pool::Loan>| {
                response.map(|body| body.map_err(kube::Error::HyperError).boxed_unsync())
            })
            .map_err(kube::Error::Service)
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .service_fn(send);
        let service = Service::new(service);
        let kube = kube::Client::new(service.clone(), &config.default_namespace);
        Ok(Self { service, kube })
    }
}

/// Each watch is a connection, and the usual soft limit is 1,024. Go programs raise it too.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource::Nofile, getrlimit, setrlimit};
    let mut limit = getrlimit(Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

fn pool(config: &kube::Config) -> kube::Result<Pool> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_nodelay(true);
    // A quiet watch whose peer has vanished fails after 45 s.
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let connector = config.rustls_https_connector_with_connector(tcp)?;
    let server = config.cluster_url.clone();
    let dial = move || {
        let socket = connector.clone().oneshot(server.clone());
        async { Ok::<_, BoxError>(Connection::over(socket.await?).await?) }.boxed()
    };
    Pool::new(&config.cluster_url, Box::new(dial)).map_err(kube::Error::HttpError)
}

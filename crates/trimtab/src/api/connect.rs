//! Building the HTTP client, and reading its failures.

use std::{error::Error as StdError, time::Duration};

use http::{HeaderValue, header::USER_AGENT};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{AuthError, Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use super::{Error, Result};

pub(super) fn client(mut config: kube::Config, user_agent: &str) -> Result<kube::Client> {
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
    let client = match config.proxy_url {
        Some(_) => kube::Client::try_from(config),
        None => direct(&config),
    };
    client.map_err(|error| {
        Error::config(format!(
            "cannot set up the connection: {}",
            describe(&error)
        ))
    })
}

/// kube's layers over a connector of ours, because kube's own sets no socket options.
fn direct(config: &kube::Config) -> kube::Result<kube::Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_nodelay(true);
    // A quiet watch whose peer has vanished fails after 45 s.
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let http = legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        // Below the server's 90 s, or a write could meet a connection just as it is closed.
        .pool_idle_timeout(Duration::from_secs(50))
        // A connection keeps its read buffer while idle.
        .http1_max_buf_size(64 << 10)
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn chain(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |&error| {
        error.source()
    })
}

/// Whether no connection was made, so that no byte of the request left.
pub(super) fn failed_to_connect(error: &kube::Error) -> bool {
    chain(error).any(|cause| cause.downcast_ref().is_some_and(legacy::Error::is_connect))
}

/// Whether the request was held back for want of credentials.
pub(super) fn failed_to_authenticate(error: &kube::Error) -> bool {
    chain(error).any(|cause| cause.is::<AuthError>())
}

/// The chain of causes, without the credentials that some of kube's messages quote.
pub(super) fn describe(error: &kube::Error) -> String {
    if let kube::Error::ProxyProtocolUnsupported { .. } = error {
        return "the proxy's address must begin with http://, https:// or socks5://".to_owned();
    }
    match chain(error).find_map(|cause| cause.downcast_ref()) {
        Some(AuthError::AuthExecRun { out, .. }) => {
            let said = super::status::printable(&String::from_utf8_lossy(&out.stderr));
            return format!("the credential plug-in failed ({}): {said}", out.status);
        }
        Some(AuthError::AuthExecParse(_)) => {
            return "the credential plug-in did not print an ExecCredential".to_owned();
        }
        Some(AuthError::AuthExec(_)) => return "the auth provider gave no token".to_owned(),
        _ => {}
    }
    let wrapped = matches!(error, kube::Error::Service(_) | kube::Error::HyperError(_));
    let mut text = String::new();
    for cause in chain(error)
        .skip(usize::from(wrapped))
        .map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text += if text.is_empty() { "" } else { ": " };
            text += &cause;
        }
    }
    text
}

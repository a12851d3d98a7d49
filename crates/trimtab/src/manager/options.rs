//! A manager's settings.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use trimtab_query::Query;

use super::{Certificate, LeaderElection, ManifestOptions};
use crate::{Client, Error, Result, api::load_config, client};

/// Settings of a [`Manager`](super::Manager). Start from the default, which listens on no port
/// but the webhooks', or from [`Flags::options`](super::Flags::options), and assign to fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How to reach the cluster. A manager that is given a client ignores this.
    pub connection: Connection,
    /// What is cached. Default: whatever is read.
    pub namespaces: Namespaces,
    /// Whether and how replicas choose a leader.
    pub leader_election: LeaderElection,
    /// Where `/healthz` and `/readyz` are served. Default: nowhere.
    pub probe_address: Option<SocketAddr>,
    /// Where and how `/metrics` and `/debug/reconciles` are served.
    pub metrics: MetricsOptions,
    /// Where and how webhooks are served, if there are any.
    pub webhooks: WebhookOptions,
    /// How long running work may take to finish before it is cancelled. Default: 25 s.
    pub shutdown_timeout: Duration,
    /// Liveness fails when a reconcile outlives its controller's timeout by this much, which only
    /// one that blocks its thread can. Default: 1 minute.
    pub stuck_after: Duration,
    /// Makes [`run`](super::Manager::run) print the manifests and return. The manager's client
    /// then reaches no cluster.
    pub print_manifests: Option<ManifestOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            connection: Connection::default(),
            namespaces: Namespaces::default(),
            leader_election: LeaderElection::default(),
            probe_address: None,
            metrics: MetricsOptions::default(),
            webhooks: WebhookOptions::default(),
            shutdown_timeout: Duration::from_secs(25),
            stuck_after: Duration::from_secs(60),
            print_manifests: None,
        }
    }
}

impl Options {
    pub(super) async fn connect(&self) -> Result<Client> {
        if self.print_manifests.is_none() {
            return self.connection.connect().await;
        }
        // A set-up may still declare scopes and indexes. Nothing can listen on port 0.
        let mut nowhere = kube::Config::new(http::Uri::from_static("http://127.0.0.1:0"));
        nowhere.root_cert = Some(Vec::new());
        Client::new(nowhere)
    }
}

/// Which cluster to use. With nothing set, it is found as by [`load_config`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// A kubeconfig file.
    pub kubeconfig: Option<PathBuf>,
    /// A context of the kubeconfig, instead of the current one.
    pub context: Option<String>,
    /// The server's URL, instead of the configured one.
    pub server: Option<String>,
    /// The client's deadlines and bounds.
    pub client: client::Options,
}

impl Connection {
    pub(super) async fn connect(&self) -> Result<Client> {
        let server = self.server.as_deref().filter(|url| !url.is_empty());
        let server = server.map(str::parse).transpose();
        let server = server
            .map_err(|error| Error::setup(format!("the server's URL is not valid: {error}")))?;
        let mut config = load_config(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        if let Some(server) = server {
            config.cluster_url = server;
        }
        Client::with_options(config, self.client.clone())
    }
}

/// The namespaces that are cached and reconciled.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Namespaces {
    /// No limit.
    #[default]
    All,
    /// These, until [`Cache::set_namespaces`](crate::cache::Cache::set_namespaces) is called.
    Named(Vec<String>),
    /// Those whose Namespace object matches, as they come and go.
    Matching(Query),
}

/// Settings of the metrics server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MetricsOptions {
    /// Default: no server.
    pub address: Option<SocketAddr>,
    /// Whether to use TLS, and ask the cluster about each scraper's token. Default: yes, unless
    /// the address is loopback and there is no certificate.
    pub secure: Option<bool>,
    /// Default: a self-signed one.
    pub certificate: Option<Certificate>,
    /// Whether to leave out `/debug/reconciles`, which names objects. Default: no.
    pub hides_reconciles: bool,
}

impl MetricsOptions {
    /// Whether scrapers need TLS and a token.
    pub fn is_secure(&self) -> bool {
        let is_exposed = |address: SocketAddr| !address.ip().to_canonical().is_loopback();
        self.secure
            .unwrap_or(self.certificate.is_some() || self.address.is_some_and(is_exposed))
    }
}

/// Settings of the webhook server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WebhookOptions {
    /// Default: yes.
    pub enabled: bool,
    /// How long calls are still taken after readiness has failed, so that the cluster can stop
    /// sending them. Default: 5 s.
    pub shutdown_delay: Duration,
    /// The address, the certificate and the limits.
    #[cfg(feature = "webhooks")]
    pub server: crate::webhook::Options,
}

impl Default for WebhookOptions {
    fn default() -> Self {
        Self {
            enabled: true,
            shutdown_delay: Duration::from_secs(5),
            #[cfg(feature = "webhooks")]
            server: Default::default(),
        }
    }
}

/// Refuses a name that no object can have, for which a manager would wait for ever.
pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let in_name = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    if (1..=253).contains(&name.len()) && name.chars().all(in_name) {
        return Ok(());
    }
    Err(Error::setup(format!(
        "{what} cannot be named {name:?}: use lower-case letters, digits, `-` and `.`"
    )))
}

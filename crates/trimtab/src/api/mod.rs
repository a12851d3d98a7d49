//! One cluster's API server: finding it, the kinds that it serves, the [`Options`] of requests,
//! and how they fail. [`Client::api`](crate::Client::api) gives the [`Api`].

mod backoff;
mod config;
mod discovery;
mod error;
mod exchange;
mod formats;
mod framing;
mod list;
mod observe;
mod options;
mod pages;
mod protobuf;
#[doc(hidden)]
pub mod raw;
mod request;
mod rows;
mod selection;
mod status;
mod stream;
mod transport;
mod watch;

use std::{fmt, sync::Arc};

use tokio::sync::Semaphore;

pub use self::{
    backoff::Backoff,
    config::load_config,
    discovery::Resource,
    error::{Call, Error, Result},
    options::Options,
    selection::Selectors,
};
pub(crate) use self::{
    options::after,
    raw::{ListFrom, Reply, Request, Selection, Verb, Watch, WatchEvent, WatchFrom},
};

/// A connection to one cluster. Clones share connections, discovery and the bound on requests.
#[derive(Clone)]
pub struct Api {
    shared: Arc<Shared>,
}

struct Shared {
    transport: transport::Transport,
    host: String,
    options: Options,
    permits: Semaphore,
    discovery: discovery::Discovery,
    formats: formats::Formats,
    observer: observe::Observer,
}

impl Api {
    /// Prepares a connection with the default [`Options`]. Sends nothing; needs a Tokio runtime.
    #[doc(hidden)]
    pub fn new(config: kube::Config) -> Result<Self> {
        Self::with_options(config, Options::default())
    }

    /// Like [`Api::new`], with chosen options.
    #[doc(hidden)]
    pub fn with_options(config: kube::Config, options: Options) -> Result<Self> {
        let permits = options.concurrency.clamp(1, Semaphore::MAX_PERMITS);
        let url = &config.cluster_url;
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let shared = Shared {
            host: format!("{}{port}", url.host().unwrap_or_default()),
            transport: transport::Transport::new(config, &options.user_agent)?,
            permits: Semaphore::new(permits),
            options,
            discovery: Default::default(),
            formats: Default::default(),
            observer: Default::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
        })
    }

    /// The plain client, for logs and exec. Its requests are not retried, bounded or counted.
    pub fn kube(&self) -> &kube::Client {
        &self.shared.transport.kube
    }

    /// The namespace of the kubeconfig's context, or the Pod's own.
    pub fn default_namespace(&self) -> &str {
        self.shared.transport.kube.default_namespace()
    }

    /// The server's host, with its port if the URL has one.
    pub(crate) fn host(&self) -> &str {
        &self.shared.host
    }

    /// The options in force.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").finish_non_exhaustive()
    }
}

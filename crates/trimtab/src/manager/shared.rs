//! What a manager's parts have in common.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Client, Error, Result,
    controller::{Controller, Metrics, Running, Term},
};

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) further_clusters: BTreeMap<String, Client>,
    pub(super) controllers: Mutex<BTreeMap<String, Arc<Running>>>,
    pub(super) controller_metrics: Metrics,
    pub(super) term: watch::Sender<Option<Term>>,
    /// Cancelled when no new work is to begin.
    pub(super) stopping: CancellationToken,
    pub(super) lock_contact: Mutex<Contact>,
    /// Once it works it stays so: later trouble shows among the cache's watches.
    pub(super) namespace_contact: Mutex<Contact>,
    pub(super) addresses: OnceLock<Addresses>,
}

/// How the requests of one of the manager's parts are going.
#[derive(Clone, Default)]
pub(super) enum Contact {
    #[default]
    Awaited,
    Working,
    Broken(String),
}

/// Where a manager's servers listen. They tell which port was chosen for port 0.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Addresses {
    /// `/healthz` and `/readyz`.
    pub probes: Option<SocketAddr>,
    /// `/metrics` and `/debug/reconciles`.
    pub metrics: Option<SocketAddr>,
    /// The webhooks.
    pub webhooks: Option<SocketAddr>,
}

impl Shared {
    pub(super) fn new(client: Client, further_clusters: BTreeMap<String, Client>) -> Self {
        Self {
            client,
            further_clusters,
            controllers: Mutex::default(),
            controller_metrics: Metrics::default(),
            term: watch::Sender::new(None),
            stopping: CancellationToken::new(),
            lock_contact: Mutex::default(),
            namespace_contact: Mutex::default(),
            addresses: OnceLock::new(),
        }
    }

    /// Each cluster with its name, which is empty for the manager's own.
    pub(super) fn clusters(&self) -> impl Iterator<Item = (&str, &Client)> {
        let further = self
            .further_clusters
            .iter()
            .map(|(name, client)| (name.as_str(), client));
        [("", &self.client)].into_iter().chain(further)
    }

    pub(super) fn cluster(&self, name: &str) -> Result<&Client> {
        let found = self.clusters().find(|(known, _)| *known == name);
        let (_, client) =
            found.ok_or_else(|| Error::setup(format!("no cluster is named {name:?}")))?;
        Ok(client)
    }

    pub(super) fn is_leader(&self) -> bool {
        self.term
            .borrow()
            .as_ref()
            .is_some_and(|term| (term.fence)())
    }

    pub(super) fn end_term(&self) {
        if let Some(term) = &*self.term.borrow() {
            term.ended.cancel();
        }
        self.term.send_replace(None);
    }

    /// The last leader's final writes may not have come through the watches yet.
    pub(super) fn take_over(&self, term: Term) {
        self.clusters()
            .for_each(|(_, client)| client.cache().catch_up());
        self.term.send_replace(Some(term));
    }

    pub(super) fn add(&self, cluster: &str, controller: Controller) -> Result<()> {
        let (name, client) = (controller.name().to_owned(), self.cluster(cluster)?);
        let mut controllers = self.controllers.lock();
        if self.stopping.is_cancelled() {
            return Err(Error::setup(format!(
                "cannot add the controller {name:?}: the manager is stopping"
            )));
        }
        if controllers.contains_key(&name) {
            return Err(Error::setup(format!("two controllers are named {name:?}")));
        }
        let running = controller.start_with(
            client.clone(),
            self.term.subscribe(),
            self.controller_metrics.clone(),
        );
        controllers.insert(name, Arc::new(running));
        Ok(())
    }

    pub(super) fn controllers(&self) -> BTreeMap<String, Arc<Running>> {
        self.controllers.lock().clone()
    }
}

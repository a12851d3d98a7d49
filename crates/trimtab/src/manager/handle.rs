//! The handle through which users reach a running manager.

use std::sync::Arc;

use super::{Addresses, shared::Shared};
use crate::{Client, Result, controller::Controller};

/// Reaches a running manager. It does not keep the manager running.
#[derive(Clone)]
pub struct Handle {
    pub(super) shared: Arc<Shared>,
}

impl Handle {
    /// The client of the manager's own cluster. Leadership does not fence its writes.
    pub fn client(&self) -> &Client {
        &self.shared.client
    }

    /// Whether this replica may do the leader's work at this moment.
    pub fn is_leader(&self) -> bool {
        self.shared.is_leader()
    }

    /// Where the servers listen.
    pub fn addresses(&self) -> Addresses {
        self.shared.addresses.get().copied().unwrap_or_default()
    }

    /// Starts a controller. It fails if the name is taken or the manager is stopping.
    pub fn add(&self, controller: Controller) -> Result<()> {
        self.shared.add("", controller)
    }

    /// As [`add`](Self::add), in a cluster that was named by
    /// [`Manager::cluster`](super::Manager::cluster).
    pub fn add_in(&self, cluster: &str, controller: Controller) -> Result<()> {
        self.shared.add(cluster, controller)
    }

    /// Lets a controller's running reconciles finish, then frees all that it held. Returns whether
    /// there was one of that name. A controller must not wait for its own removal.
    pub async fn remove(&self, controller: &str) -> bool {
        let Some(running) = self.shared.controllers.lock().get(controller).cloned() else {
            return false;
        };
        // It stays listed meanwhile, so that a shutdown waits for it and no namesake overlaps it.
        running.drain().await;
        running.stop().await;
        self.shared
            .controllers
            .lock()
            .retain(|_, other| !Arc::ptr_eq(other, &running));
        true
    }

    /// Makes [`run`](super::Manager::run) or [`run_until`](super::Manager::run_until) shut down,
    /// as SIGTERM does. After [`start`](super::Manager::start), call [`stop`](super::Started::stop).
    pub fn shut_down(&self) {
        self.shared.stopping.cancel();
    }
}

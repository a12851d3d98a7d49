//! Telling when a manager's controllers have nothing left to do.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::sleep;

use super::Handle;
use crate::{cache::WatchState, controller::Status};

/// Covers a change's way from the cache to a queue, and the first retries of a failed run.
const QUIET: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(10);

impl Handle {
    /// How each controller is doing, by its name.
    pub fn controllers(&self) -> BTreeMap<String, Status> {
        let all = self.shared.controllers().into_iter();
        all.map(|(name, running)| (name, running.status()))
            .collect()
    }

    /// Waits until the caches have caught up with the server, and no reconcile has run or been due
    /// for 100 ms. Later timers do not count. It is for tests, since it lists all that is cached.
    pub async fn idle(&self) {
        loop {
            let runs = self.runs_begun();
            let caches = || self.shared.clusters().map(|(_, client)| client.cache());
            caches().for_each(|cache| cache.catch_up());
            let is_loading = || {
                let kinds = caches().flat_map(|cache| cache.status());
                let mut watches = kinds.flat_map(|kind| kind.watches);
                watches.any(|watch| watch.state == WatchState::Loading)
            };
            while is_loading() || self.is_busy() {
                sleep(POLL).await;
            }
            sleep(QUIET).await;
            if self.runs_begun() == runs && !self.is_busy() {
                return;
            }
        }
    }

    fn is_busy(&self) -> bool {
        let is_busy = |status: &Status| !status.synced || status.queued + status.running > 0;
        self.controllers().values().any(is_busy)
    }

    fn runs_begun(&self) -> u64 {
        let all = self.shared.controllers();
        all.values().map(|running| running.runs_begun()).sum()
    }
}

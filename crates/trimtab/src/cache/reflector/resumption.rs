//! When a watch may go on where the last one stopped, and when only a list will do.

use std::time::Duration;

use tokio::time::Instant;
use trimtab_store::Revision;

use crate::{Error, Result, api};

/// A watch that ends sooner than this, having said nothing, is not reopened at once.
pub(in crate::cache) const HEALTHY_WATCH: Duration = Duration::from_secs(1);
/// After this many such watches in a row, only a list can keep the objects current.
const FRUITLESS_WATCHES: u32 = 3;
/// A server that stays away for longer may have been restarted on a restored database, and would
/// then accept our resourceVersion for another history.
const LONGEST_SAFE_GAP: Duration = Duration::from_secs(2);

/// Counts watches in a row that brought nothing and either ended at once or failed at an event,
/// which would pass for a quiet kind.
#[derive(Default)]
pub(in crate::cache) struct Fruitless(u32);

impl Fruitless {
    pub(in crate::cache) fn note(
        &mut self,
        opened: Instant,
        has_advanced: bool,
        ended: &Result<()>,
    ) {
        // Load balancers drop quiet connections, so only other failures would repeat on resuming.
        let is_stuck = !matches!(
            ended,
            Ok(())
                | Err(Error::Api(
                    api::Error::Connection { .. } | api::Error::TimedOut { .. }
                ))
        );
        let is_fruitful = has_advanced || (opened.elapsed() >= HEALTHY_WATCH && !is_stuck);
        self.0 = if is_fruitful { 0 } else { self.0 + 1 };
    }

    /// Whether to start over. If so, counting starts over too.
    pub(in crate::cache) fn gives_up(&mut self) -> bool {
        self.0 >= FRUITLESS_WATCHES && std::mem::take(&mut self.0) > 0
    }
}

/// Whether the server has forgotten the version that a watch was at, or has never reached it.
pub(in crate::cache) fn has_lost_version(error: &Error) -> bool {
    error.api_says(|error| error.is_expired() || error.is_version_too_large())
}

/// Whether a watch can resume from `resource_version` without missing anything. After a restore
/// the server accepts a version from its lost future, and stays silent until it gets there.
pub(in crate::cache) async fn is_continuous(
    api: &api::Api,
    selection: &api::Selection,
    resource_version: &str,
) -> Result<bool> {
    let asked = Instant::now();
    let current = api.current_version(selection).await?;
    let went_back = Revision::parse(&current) < Revision::parse(resource_version);
    Ok(!went_back && asked.elapsed() < LONGEST_SAFE_GAP)
}

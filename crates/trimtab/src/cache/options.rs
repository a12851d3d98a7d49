//! The cache's bounds and deadlines.

use std::time::Duration;

use trimtab_store::DecodeBudget;

use crate::api::Backoff;

/// Settings of a [`Cache`](super::Cache). Start from the default and assign to fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The estimated bytes of decoded objects to remember, for all kinds. Default: 32 MiB.
    pub decode_budget: usize,
    /// How long a read waits for its objects to load. Default: 2 minutes.
    pub sync_timeout: Duration,
    /// How long reads are still answered while their watch is broken. Default: 1 minute.
    pub stale_after: Duration,
    /// Watches and indexes that nothing used for this long are dropped, within as long again.
    /// Default: 5 minutes.
    pub idle_after: Duration,
    /// How often a kind that cannot be watched is listed, and a reconcile that read live is run
    /// again. Default: 30 s.
    pub poll_interval: Duration,
    /// Delays before a failed list or watch is tried again. Default: 200 ms, doubling to 30 s.
    pub backoff: Backoff,
    /// Whether to load objects through a streaming list where the server has them. Default: yes.
    pub streaming_lists: bool,
    /// Own writes per kind that may be ahead of the watch. Past it, reads wait for a fresh list.
    /// Default: 4,096.
    pub own_writes: usize,
    /// Reads that one reconcile records exactly. Further ones are recorded as their whole
    /// namespace, and past twice as many as their whole kind. Default: 1,000.
    pub recorded_reads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            decode_budget: DecodeBudget::DEFAULT_BYTES,
            sync_timeout: Duration::from_secs(120),
            stale_after: Duration::from_secs(60),
            idle_after: Duration::from_secs(300),
            poll_interval: Duration::from_secs(30),
            backoff: Backoff::new(Duration::from_millis(200), Duration::from_secs(30)),
            streaming_lists: true,
            own_writes: 4096,
            recorded_reads: 1000,
        }
    }
}

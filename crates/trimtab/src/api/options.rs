//! Deadlines, bounds and other settings of a connection.

use std::time::Duration;

use trimtab_store::wire::Table;

use super::Backoff;

/// Settings of an [`Api`](super::Api). Start from the default and assign to fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Time for one request, with its queueing and retries. For a page of a list or a watch it
    /// ends when the reply begins. Default: 60 s, when the server gives up too.
    pub request_deadline: Duration,
    /// How long a reply may pause, when more of it is due, before its connection counts as dead.
    /// Default: 30 s.
    pub silence: Duration,
    /// Each watch asks the server to end it after a random time between this and twice this, in
    /// whole seconds. Until then it may be quiet between events. Default: 3 minutes.
    pub watch_timeout: Duration,
    /// Delays between attempts. Default: 50 ms, doubling to 2 s.
    pub backoff: Backoff,
    /// Retries of a request after failures that name no time to come back. Those with a
    /// `Retry-After` are retried until the deadline. Default: 5.
    pub retries: u32,
    /// Objects in a page of a list; 0 asks for one page. Pages are streamed, so their size costs
    /// the client no memory. Default: 10,000, few round trips that each fit in the minute that the
    /// server allows a request.
    pub page_size: u32,
    /// Requests that may wait for the server at once. Watches and the leader's lock are
    /// exempt. Default: 64.
    pub concurrency: usize,
    /// Least time between two fetches of one discovery document. Default: 500 ms.
    pub discovery_interval: Duration,
    /// Whether to fetch built-in kinds as protobuf, which is far cheaper than JSON. Default: yes.
    pub protobuf: bool,
    /// Tests put an older schema here.
    #[doc(hidden)]
    pub protobuf_table: &'static Table,
    /// Sent as `User-Agent` unless the configuration sets that header. The server names the field
    /// manager after it when a write names none. Default: `PROGRAM/0 trimtab/VERSION`.
    pub user_agent: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            request_deadline: Duration::from_secs(60),
            silence: Duration::from_secs(30),
            watch_timeout: Duration::from_secs(180),
            backoff: Backoff::new(Duration::from_millis(50), Duration::from_secs(2)),
            retries: 5,
            page_size: 10_000,
            concurrency: 64,
            discovery_interval: Duration::from_millis(500),
            protobuf: true,
            protobuf_table: Table::builtin(),
            user_agent: default_user_agent(),
        }
    }
}

fn default_user_agent() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    let mut program = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    program.retain(|c| c.is_ascii_graphic());
    // The server takes what precedes the first slash as the default field manager.
    format!("{program}/0 trimtab/{}", env!("CARGO_PKG_VERSION"))
}

/// The instant `wait` after `start`, where a wait too long to represent means practically never.
pub(crate) fn after(start: tokio::time::Instant, wait: Duration) -> tokio::time::Instant {
    const DECADE: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    start + wait.min(DECADE)
}

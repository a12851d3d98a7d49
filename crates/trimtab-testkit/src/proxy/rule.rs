//! Faults, and the rules that choose requests for them.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{Reply, Request};

/// What the proxy does to a chosen request.
///
/// Delays, stalls and holds add up. Of the faults that decide the answer, only the oldest rule's applies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Fault {
    /// Waits before forwarding the request.
    Delay(Duration),
    /// Neither forwards nor answers the request until the rule is removed.
    Stall,
    /// Holds back the response's body until the rule is removed. Also takes hold of open responses.
    Hold,
    /// Passes each piece of the body on this much later. Also takes hold of open responses.
    Lag(Duration),
    /// Breaks the connection once the body has reached this many bytes.
    CutAfter(usize),
    /// Sends nothing more, and stays connected, once the body has reached this many bytes.
    StallAfter(usize),
    /// Answers without forwarding.
    Fail(Reply),
    /// Breaks the connection without forwarding.
    Disconnect,
    /// Lets the server act, then breaks the connection: a write of unknown outcome.
    LoseReply,
    /// Lets the server act, then gives another answer.
    ReplaceReply(Reply),
    /// Answers a watch with HTTP 200 and one `ERROR` event of code 410, in JSON or protobuf as the
    /// server would. Passes other requests by.
    Expire,
}

impl Fault {
    pub(super) fn decides_answer(&self) -> bool {
        !matches!(
            self,
            Self::Delay(_) | Self::Stall | Self::Hold | Self::Lag(_)
        )
    }
}

pub(super) type Predicate = Box<dyn Fn(&Request) -> bool + Send + Sync>;

/// A fault in force. Dropping this handle leaves it so.
#[derive(Clone)]
pub struct Rule(Arc<Shared>);

struct Shared {
    fault: Fault,
    predicate: Predicate,
    limit: usize,
    hits: AtomicUsize,
    removed: CancellationToken,
}

impl Rule {
    pub(super) fn new(limit: usize, predicate: Predicate, fault: Fault) -> Self {
        Self(Arc::new(Shared {
            fault,
            predicate,
            limit,
            hits: AtomicUsize::new(0),
            removed: CancellationToken::new(),
        }))
    }

    /// Ends the rule, and releases what it delays, stalls or holds.
    pub fn remove(&self) {
        self.0.removed.cancel();
    }

    /// How many requests the rule has chosen.
    pub fn hits(&self) -> usize {
        self.0.hits.load(SeqCst)
    }

    pub(super) fn fault(&self) -> &Fault {
        &self.0.fault
    }

    pub(super) fn is_removed(&self) -> bool {
        self.0.removed.is_cancelled()
    }

    /// Whether the rule takes this request, which then counts towards its limit.
    pub(super) fn claim(&self, request: &Request) -> bool {
        let fits = request.is_watch() || !matches!(self.0.fault, Fault::Expire);
        fits && (self.0.predicate)(request) && self.count_hit()
    }

    pub(super) fn count_hit(&self) -> bool {
        let next = |hits| (hits < self.0.limit).then_some(hits + 1);
        !self.is_removed() && self.0.hits.try_update(SeqCst, SeqCst, next).is_ok()
    }

    /// Waits that long, or until the rule is removed.
    pub(super) async fn pause(&self, limit: Duration) {
        if !limit.is_zero() {
            let _ = tokio::time::timeout(limit, self.0.removed.cancelled()).await;
        }
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule")
            .field("fault", self.fault())
            .field("hits", &self.hits())
            .finish_non_exhaustive()
    }
}

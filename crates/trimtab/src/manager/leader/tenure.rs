//! One unbroken stretch of leadership, and the deadline that fences its writes.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::controller::Term;

/// Dropping it ends the term.
pub(super) struct Tenure {
    deadline: Arc<Mutex<Instant>>,
    ended: CancellationToken,
}

impl Tenure {
    pub(super) fn until(deadline: Instant) -> Self {
        Self {
            deadline: Arc::new(Mutex::new(deadline)),
            ended: CancellationToken::new(),
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        *self.deadline.lock()
    }

    /// Moves the deadline, unless it has passed: work that was fenced once must not resume.
    pub(super) fn extend(&self, to: Instant) {
        let mut deadline = self.deadline.lock();
        if Instant::now() < *deadline {
            *deadline = to;
        }
    }

    /// The fence reads the clock itself, because after a pause a write may run before any timer.
    pub(super) fn term(&self) -> Term {
        let (deadline, ended) = (self.deadline.clone(), self.ended.clone());
        let fence = move || !ended.is_cancelled() && *deadline.lock() > Instant::now();
        Term {
            fence: Arc::new(fence),
            ended: self.ended.clone(),
        }
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

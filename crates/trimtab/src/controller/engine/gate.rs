//! When a controller may work.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// One stretch of leadership.
#[derive(Clone)]
pub(crate) struct Term {
    /// Asked before each attempt of each write.
    pub(crate) fence: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Cancels the term's runs. It must fire before the gate shows anything else.
    pub(crate) ended: CancellationToken,
}

/// The current term. With `None`, a controller keeps its caches warm and runs nothing.
pub(crate) type Gate = watch::Receiver<Option<Term>>;

impl Term {
    /// A term without an election: only its end fences writes.
    pub(crate) fn unelected() -> Self {
        let ended = CancellationToken::new();
        let seen = ended.clone();
        Self {
            fence: Arc::new(move || !seen.is_cancelled()),
            ended,
        }
    }

    /// A gate that shows this term for good.
    pub(in crate::controller) fn into_gate(self) -> Gate {
        watch::channel(Some(self)).1
    }

    /// Waits for a term that has not ended. `None` if there will never be one.
    pub(crate) async fn next(gate: &mut Gate) -> Option<Self> {
        let is_live =
            |term: &Option<Self>| term.as_ref().is_some_and(|it| !it.ended.is_cancelled());
        gate.wait_for(is_live).await.ok()?.clone()
    }
}

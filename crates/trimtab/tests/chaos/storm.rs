//! The stretch of a round in which things go wrong.

use std::{ops::Range, time::Duration};

use fastrand::Rng;
use tokio_util::sync::CancellationToken;

/// One actor's share of a storm: its own dice, and the common end.
pub(crate) struct Storm {
    pub(crate) rng: Rng,
    end: CancellationToken,
}

impl Storm {
    pub(crate) fn new(rng: Rng) -> Self {
        let end = CancellationToken::new();
        Self { rng, end }
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self {
            rng: self.rng.fork(),
            end: self.end.clone(),
        }
    }

    pub(crate) fn end(&self) {
        self.end.cancel();
    }

    /// Lets some milliseconds pass, unless the storm ends. Returns whether it goes on.
    pub(crate) async fn lasts(&mut self, millis: Range<u64>) -> bool {
        let pause = Duration::from_millis(self.rng.u64(millis));
        let _ = tokio::time::timeout(pause, self.end.cancelled()).await;
        !self.end.is_cancelled()
    }
}

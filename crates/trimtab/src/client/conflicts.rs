//! Trying again when another writer got there first.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Client;
use crate::{
    Error, Result,
    api::{self, Backoff},
};

/// Paces the attempts of one conditional write, for as long as one request may take.
pub(crate) struct Conflicts {
    backoff: Backoff,
    deadline: Instant,
}

impl Conflicts {
    pub(crate) fn new(client: &Client) -> Self {
        Self {
            backoff: Backoff::new(Duration::from_millis(2), Duration::from_millis(500)),
            deadline: api::after(Instant::now(), client.api().options().request_deadline),
        }
    }

    /// Waits until the next attempt is due, or gives `error` back if there is to be none.
    pub(crate) async fn wait_or_fail(&mut self, error: Error) -> Result<()> {
        let next = Instant::now() + self.backoff.next_delay();
        if !error.is_conflict() || next >= self.deadline {
            return Err(error);
        }
        sleep_until(next).await;
        Ok(())
    }
}

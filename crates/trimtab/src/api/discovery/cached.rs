//! A document that is fetched again when it lacks what is wanted.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::api::{Result, options::after};

pub(super) struct Cached<T> {
    current: Mutex<Option<Arc<T>>>,
    /// Held during a fetch, so that there is one at a time.
    last_fetch: tokio::sync::Mutex<Option<Fetch<T>>>,
}

struct Fetch<T> {
    started: Instant,
    /// `None` if its caller gave up.
    outcome: Option<Result<Arc<T>>>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self {
            current: Mutex::new(None),
            last_fetch: Default::default(),
        }
    }
}

impl<T> Cached<T> {
    /// A copy that `suffices`, or else one whose fetch began after this call did, so that what it
    /// lacks is truly absent. Fetches begin at least `interval` apart and are shared by all who wait.
    pub(super) async fn get(
        &self,
        suffices: impl Fn(&T) -> bool,
        interval: Duration,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        let asked = Instant::now();
        let sufficient = || {
            self.current
                .lock()
                .clone()
                .filter(|document| suffices(document))
        };
        if let Some(document) = sufficient() {
            return Ok(document);
        }
        let mut last = self.last_fetch.lock().await;
        if let Some(document) = sufficient() {
            return Ok(document);
        }
        match &*last {
            Some(Fetch {
                started,
                outcome: Some(outcome),
            }) if *started > asked => return outcome.clone(),
            Some(Fetch { started, .. }) => sleep_until(after(*started, interval)).await,
            None => {}
        }
        let this = last.insert(Fetch {
            started: Instant::now(),
            outcome: None,
        });
        let outcome = fetch.await.map(Arc::new);
        if let Ok(document) = &outcome {
            *self.current.lock() = Some(Arc::clone(document));
        }
        this.outcome.insert(outcome).clone()
    }

    pub(super) fn invalidate(&self) {
        *self.current.lock() = None;
    }
}

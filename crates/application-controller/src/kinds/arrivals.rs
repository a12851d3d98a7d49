//! Noticing when a kind that was missing is served.

use std::{future::pending, sync::Arc, time::Duration};

use futures::{Stream, future::join_all, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use tokio::time::{Instant, sleep_until};
use trimtab::{Query, api::Backoff, cache::Subscription, kind_of};

use super::{Kinds, Miss};
use crate::ownership::Owned;

/// Discovery follows a definition by a moment.
const SOONEST_LOOK: Duration = Duration::from_millis(250);
const LATEST_LOOK: Duration = Duration::from_secs(15);
const FORGET_AFTER: Duration = Duration::from_secs(600);

struct Lookout {
    kinds: Arc<Kinds>,
    watches_definitions: bool,
    /// Open only while something is missing.
    definitions: Option<Subscription<Owned>>,
    backoff: Backoff,
}

impl Kinds {
    /// Yields whenever [`resolve`](Self::resolve) may no longer give a miss that it gave.
    pub(crate) fn arrivals(
        self: Arc<Self>,
        watches_definitions: bool,
    ) -> impl Stream<Item = ()> + Send {
        let lookout = Lookout {
            kinds: self,
            watches_definitions,
            definitions: None,
            backoff: Backoff::new(SOONEST_LOOK, LATEST_LOOK),
        };
        stream::unfold(lookout, |mut lookout| async move {
            loop {
                lookout.wait().await;
                if lookout.kinds.forget_outdated_misses().await {
                    return Some(((), lookout));
                }
            }
        })
    }

    /// Returns whether there were any.
    async fn forget_outdated_misses(&self) -> bool {
        let misses = self.misses.lock().clone();
        let looks = misses.into_iter().map(|(name, (miss, asked))| async move {
            let stands = match (self.look_up(&name).await, miss) {
                (Ok(_), _) => false,
                (Err(_), Miss::Absent { .. }) => true,
                (Err(error), Miss::Outage(_)) => !error.is_no_such_kind(),
            };
            (!stands || asked.elapsed() > FORGET_AFTER)
                && self.misses.lock().remove(&name).is_some()
        });
        join_all(looks).await.contains(&true)
    }
}

impl Lookout {
    async fn wait(&mut self) {
        let kinds = &self.kinds;
        while kinds.misses.lock().is_empty() {
            self.definitions = None;
            kinds.missed.notified().await;
            self.backoff.reset();
        }
        if self.watches_definitions && self.definitions.is_none() {
            let definitions = kinds.objects(&kinds.client, &kind_of::<CustomResourceDefinition>());
            self.definitions = definitions.ok().map(|all| all.subscribe(&Query::new()));
        }
        let mut look_at = Instant::now() + self.backoff.next_delay();
        loop {
            tokio::select! {
                () = sleep_until(look_at) => return,
                () = kinds.missed.notified() => {}
                () = next_change(&mut self.definitions) => {}
            }
            self.backoff.reset();
            look_at = look_at.min(Instant::now() + SOONEST_LOOK);
        }
    }
}

async fn next_change(definitions: &mut Option<Subscription<Owned>>) {
    let Some(definitions) = definitions else {
        return pending().await;
    };
    // Without the right to watch them, the timer has to do.
    while definitions.next().await.is_err() {}
}

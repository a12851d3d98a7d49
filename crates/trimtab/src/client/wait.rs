//! Waiting until an object, or the answer of a query, is as wanted.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Notify, time::timeout};
use trimtab_query::Query;
use trimtab_store::{Decoded, Object, View};

use super::{Name, Objects};
use crate::{
    Error, Result,
    cache::{Purpose, Reader, Reads, Tracking, Wake},
};

/// How often a read that no watch follows is repeated.
const POLL: Duration = Duration::from_millis(500);

impl Reader for Notify {
    fn wake(&self, _: Wake) {
        self.notify_one();
    }
}

impl<K: View> Objects<K> {
    /// Waits until `is_ready` holds for the object, which is `None` while it does not exist, and
    /// returns that state. A state that passes quickly may be missed.
    ///
    /// It fails with [`Error::TimedOut`] after `within`, and at once if a read fails. A reconcile
    /// should rather read and return, because a change to what it read runs it again.
    pub async fn wait_until(
        &self,
        name: impl Into<Name<'_>>,
        within: Duration,
        mut is_ready: impl FnMut(Option<&K>) -> bool,
    ) -> Result<Option<Decoded<K>>> {
        let name = name.into();
        let read = |objects: Self| async move { objects.get(name).await };
        let ready = self.read_until(read, |found| is_ready(found.as_deref()));
        let waited = timeout(within, ready).await;
        waited.map_err(|_| self.timed_out(name.to_string(), within))?
    }

    /// As [`wait_until`](Self::wait_until), for all the objects that match.
    pub async fn wait_until_list(
        &self,
        query: &Query,
        within: Duration,
        mut is_ready: impl FnMut(&[Object<K>]) -> bool,
    ) -> Result<Vec<Object<K>>> {
        let read = |objects: Self| async move { objects.list(query).await };
        let ready = self.read_until(read, |listed| is_ready(listed));
        let waited = timeout(within, ready).await;
        waited.map_err(|_| self.timed_out(format!("matching {query}"), within))?
    }

    async fn read_until<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl Fn(Self) -> F,
        mut is_ready: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        // This one is recorded for the reconcile, if there is one.
        let answer = read(self.clone()).await?;
        if is_ready(&answer) {
            return Ok(answer);
        }
        let changed = Arc::new(Notify::new());
        let reads = Reads::new(changed.clone());
        let objects = self.through(self.client.tracked(Tracking {
            reads: reads.clone(),
            purpose: Purpose::Answer,
        }));
        loop {
            reads.begin_run();
            let answer = read(objects.clone()).await?;
            if is_ready(&answer) {
                return Ok(answer);
            }
            match reads.needs_polling() {
                true => drop(timeout(POLL, changed.notified()).await),
                false => changed.notified().await,
            }
        }
    }

    fn timed_out(&self, awaited: String, after: Duration) -> Error {
        Error::TimedOut {
            kind: self.kind().kind,
            awaited,
            after,
        }
    }
}

//! Answering a read from the store, once a feed vouches for every key that it can match.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use smallvec::SmallVec;
use tokio::time::{Instant, timeout_at};
use trimtab_query::{Clause, Filter, Key, Term};
use trimtab_store::{MAX_INDEXES, Store};

use super::{
    KindCache, Range, Tracking,
    feeds::{Lane, Readiness},
    range::Ranges,
    state::State,
};
use crate::{Result, api};

/// Reading fewer objects than this for an index is quicker than changing threads.
const INDEXED_IN_PLACE: usize = 256;

/// What a read is about.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Want<'a> {
    Range(Range<&'a str>),
    Filter(&'a Filter),
}

impl<'a> Want<'a> {
    pub(super) fn keys(self) -> impl Iterator<Item = &'a Key> {
        let clauses = match self {
            Self::Range(_) => &[],
            Self::Filter(filter) => filter.clauses(),
        };
        clauses.iter().flat_map(Clause::terms).map(Term::key)
    }
}

/// What stands between a read and its answer.
enum Obstacle {
    NoFeed,
    Loading,
    Doubts,
    NoIndex,
}

impl KindCache {
    /// Runs `answer` on the store at a moment when it is right for all of `want`, and records the
    /// read at that same moment, or at the moment of its failure.
    pub(crate) async fn read<T>(
        self: &Arc<Self>,
        want: Want<'_>,
        tracking: Option<&Tracking>,
        answer: impl Fn(&Store) -> Result<T, trimtab_store::Error> + Sync,
    ) -> Result<T> {
        let mut patience = Patience {
            deadline: None,
            has_indexed: false,
        };
        loop {
            let obstacle = {
                let state = self.state.read();
                match self.obstacle(&state, want, &patience) {
                    Ok(Some(obstacle)) => obstacle,
                    settled => {
                        if let Some(tracking) = tracking {
                            tracking.record(self, want);
                        }
                        return settled.and_then(|_| Ok(answer(state.store())?));
                    }
                }
            };
            let cleared = Box::pin(self.clear(obstacle, want, &mut patience)).await;
            cleared.inspect_err(|_| tracking.iter().for_each(|it| it.reads.poll_later()))?;
        }
    }

    pub(super) fn ranges_of<'a>(&self, want: Want<'a>) -> Ranges<'a> {
        match want {
            Want::Range(range) => [range].into_iter().collect(),
            Want::Filter(filter) => Range::covering(filter, self.resource().namespaced),
        }
    }

    fn obstacle(
        &self,
        state: &State,
        want: Want<'_>,
        patience: &Patience,
    ) -> Result<Option<Obstacle>> {
        self.check_within_scope(state, want)?;
        let whole = state.feeds.get(Range::All);
        match whole.filter(|feed| matches!(feed.readiness(), Readiness::Ready)) {
            Some(feed) if state.overlay().doubts.is_empty() => feed.mark_used(),
            _ => {
                if let Some(obstacle) = self.feed_obstacle(state, want, patience)? {
                    return Ok(Some(obstacle));
                }
            }
        }
        let unindexed = want.keys().position(|key| !state.store().is_indexed(key));
        if !patience.has_indexed && unindexed.is_some_and(|position| position < MAX_INDEXES) {
            return Ok(Some(Obstacle::NoIndex));
        }
        if want.keys().next().is_some() {
            self.activity.note_query(unindexed.is_none());
        }
        Ok(None)
    }

    fn feed_obstacle(
        &self,
        state: &State,
        want: Want<'_>,
        patience: &Patience,
    ) -> Result<Option<Obstacle>> {
        let ranges = self.ranges_of(want);
        let mut obstacle = None;
        for &range in &ranges {
            let Some((_, feed)) = state.feeds.serving(self.feed_range(state, range)) else {
                return Ok(Some(Obstacle::NoFeed));
            };
            feed.mark_used();
            match feed.readiness() {
                Readiness::Ready => {}
                Readiness::Failed(error) => {
                    feed.lanes.iter().for_each(Lane::nudge);
                    return Err(error.clone());
                }
                Readiness::Loading(cause) if patience.is_spent() => {
                    feed.lanes
                        .iter()
                        .for_each(|lane| lane.failed_a_read.store(true, Relaxed));
                    return Err(self.not_synced(range, cause));
                }
                Readiness::Loading(_) => obstacle = Some(Obstacle::Loading),
            }
        }
        let has_doubts = || {
            !state.overlay().doubts.is_empty() && !state.overlay().doubts_within(&ranges).is_empty()
        };
        Ok(obstacle.or_else(|| has_doubts().then_some(Obstacle::Doubts)))
    }

    async fn clear(
        self: &Arc<Self>,
        obstacle: Obstacle,
        want: Want<'_>,
        patience: &mut Patience,
    ) -> Result<()> {
        match obstacle {
            Obstacle::NoFeed => self.mutate(|state| {
                // The namespaces may have changed since the read was checked.
                if self.check_within_scope(state, want).is_err() {
                    return Ok(());
                }
                for range in self.ranges_of(want) {
                    self.feed_for(state, range)
                        .ok_or_else(|| self.not_synced(range, None))?
                        .mark_used();
                }
                Ok(())
            }),
            Obstacle::Loading => {
                let sync_timeout = self.options().sync_timeout;
                let deadline = *patience
                    .deadline
                    .get_or_insert_with(|| api::after(Instant::now(), sync_timeout));
                let changed = self.feeds_changed.notified();
                let again = self.obstacle(&self.state.read(), want, patience);
                if let Ok(Some(Obstacle::Loading)) = again {
                    let _ = timeout_at(deadline, changed).await;
                }
                Ok(())
            }
            Obstacle::Doubts => self.resolve_doubts(&self.ranges_of(want)).await,
            Obstacle::NoIndex => {
                patience.has_indexed = true;
                self.build_indexes(want.keys().collect()).await;
                Ok(())
            }
        }
    }

    /// Indexes a key that a read sorts by, so that the read need not expand every object.
    pub(crate) async fn index(self: &Arc<Self>, key: &Key) {
        if !self.state.read().store().is_indexed(key) {
            Box::pin(self.build_indexes([key].into_iter().collect())).await;
        }
    }

    /// A replay holds up the watch, so in a large store it must not read every object.
    pub(super) async fn index_for_replay(self: &Arc<Self>, filter: &Filter) {
        let lacks_index = {
            let state = self.state.read();
            let store = state.store();
            store.len() > INDEXED_IN_PLACE && !filter.keys().all(|key| store.is_indexed(key))
        };
        if lacks_index {
            Box::pin(self.build_indexes(filter.keys().collect())).await;
        }
    }

    /// Builds from a snapshot, so that the watch and other reads go on meanwhile.
    async fn build_indexes(self: &Arc<Self>, keys: SmallVec<[&Key; 4]>) {
        let _single_flight = self.building_indexes.lock().await;
        let Some(build) = self.state.read().store().plan_indexes(keys) else {
            return;
        };
        let is_small = build.size() <= INDEXED_IN_PLACE;
        let this = self.clone();
        let finish = move || {
            let built = build.run();
            this.state.write().install_indexes(built);
        };
        if is_small {
            return finish();
        }
        // This fails only while the runtime shuts down. The read then does without the index.
        let _ = self.shared.runtime.spawn_blocking(finish).await;
    }
}

struct Patience {
    /// Set when the read first has to wait.
    deadline: Option<Instant>,
    /// Other reads may evict an index at once; the read is then answered without it.
    has_indexed: bool,
}

impl Patience {
    fn is_spent(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| deadline <= Instant::now())
    }
}

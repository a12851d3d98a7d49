//! Which feed a read starts, and having feeds list again.

use std::sync::{Arc, atomic::AtomicBool};

use tokio::sync::Notify;

use super::{Drive, Feed, Lane, LaneId};
use crate::cache::{KindCache, Range, reflector::Reflector, state::State};

impl KindCache {
    /// The feed that serves `range`, started if there is none. `None` once the cache is closed.
    pub(in crate::cache) fn feed_for<'s>(
        self: &Arc<Self>,
        state: &'s mut State,
        range: Range<&str>,
    ) -> Option<&'s Feed> {
        let range = self.feed_range(state, range);
        if state.feeds.serving(range).is_none() && !state.is_closed() {
            let range = if self.outgrows_namespace_watches(state, range) {
                Range::All
            } else {
                range
            };
            let lanes = (0..self.filter.clauses().len()).map(|clause| {
                let id = LaneId {
                    range: range.owned(),
                    created: state.tick(),
                };
                let drive = self
                    .board(state, range)
                    .unwrap_or_else(|| self.own_watch(&id, clause));
                Lane::new(id.created, drive)
            });
            let feed = Feed {
                lanes: lanes.collect(),
                complete_at: None,
                used: AtomicBool::new(false),
            };
            state.feeds.0.insert(range.owned(), feed);
            self.fetch_if_outdated(state, range);
        }
        state.feeds.serving(range).map(|(_, feed)| feed)
    }

    /// Whether to try the whole cluster, in place of one more feed for `range`.
    fn outgrows_namespace_watches(&self, state: &State, range: Range<&str>) -> bool {
        let feeds = &state.feeds.0;
        let watched = || {
            feeds
                .keys()
                .filter(|own| matches!(own, Range::Namespace(_)))
                .count()
        };
        matches!(range, Range::Namespace(_))
            && state.namespaces.is_none()
            && !feeds.contains_key(&Range::<&str>::All)
            && self
                .scope
                .namespace_watches
                .is_some_and(|most| watched() >= most)
    }

    /// The range of the feed that a read of `range` starts. A scope with selectors is watched
    /// whole, since its selectors already keep it small.
    pub(in crate::cache) fn feed_range<'a>(
        &self,
        state: &State,
        range: Range<&'a str>,
    ) -> Range<&'a str> {
        match range.namespace() {
            _ if self.filter.is_everything() => range,
            Some(namespace) if state.namespaces.is_some() => Range::Namespace(namespace),
            _ => Range::All,
        }
    }

    pub(in crate::cache) fn own_watch(self: &Arc<Self>, id: &LaneId, clause: usize) -> Drive {
        let nudge = Arc::new(Notify::new());
        let reflector = Reflector::new(self.clone(), id.clone(), clause, nudge.clone());
        Drive::Own {
            nudge,
            _task: self.spawn(reflector.run()),
        }
    }

    /// A first list from the scope's starting version could lack what has been written by now.
    pub(in crate::cache) fn require_consistent_lists(&self) {
        *self.first_list_from.lock() = None;
    }

    pub(in crate::cache) fn catch_up(self: &Arc<Self>) {
        self.require_consistent_lists();
        self.mutate(|state| self.relist_before_reading(state, Range::All));
    }

    /// Makes reads of `range` wait for a list that begins after now.
    pub(in crate::cache) fn relist_before_reading(
        self: &Arc<Self>,
        state: &mut State,
        range: Range<&str>,
    ) {
        let now = state.tick();
        let overlapping = state
            .feeds
            .0
            .iter_mut()
            .filter(|(own, _)| own.as_ref().overlaps(range));
        let mut outdated = Vec::new();
        for (own, feed) in overlapping {
            feed.lanes.iter_mut().for_each(|lane| lane.due = now);
            feed.lanes.iter().for_each(Lane::nudge);
            outdated.push(own.clone());
        }
        outdated
            .iter()
            .for_each(|own| self.mark_outdated(state, own.as_ref()));
    }
}

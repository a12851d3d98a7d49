//! Letting go of the watches, indexes and dictionaries that are no longer used.

use std::sync::{Arc, Weak};

use hashbrown::HashSet;
use trimtab_store::Object;

use super::{
    Cache, Inner, KindCache, Range,
    feeds::{Feed, Readiness},
    state::State,
};

pub(super) async fn run(cache: Weak<Inner>) {
    let Some(period) = cache.upgrade().map(|cache| cache.shared.options.idle_after) else {
        return;
    };
    loop {
        tokio::time::sleep(period).await;
        let Some(kinds) = Inner::kinds_of(&cache) else {
            return;
        };
        for kind in kinds {
            kind.mutate(|state| {
                kind.drop_idle_feeds(state, Range::All);
                state
                    .feeds
                    .iter()
                    .map(|(_, feed)| feed)
                    // A read may be waiting for it, however long the list takes.
                    .filter(|feed| !matches!(feed.readiness(), Readiness::Loading(None)))
                    .for_each(Feed::forget_use);
                state.drop_unused_indexes();
            });
            kind.renew_dictionaries().await;
        }
    }
}

impl Cache {
    /// Has each watch that something follows end with its last follower, unless it is read again.
    pub(crate) fn forget_use_of_followed(&self) {
        for kind in self.inner.kinds() {
            let (state, listeners) = (kind.state.read(), kind.listeners.lock());
            let namespaced = kind.resource().namespaced;
            for range in listeners
                .iter()
                .flat_map(|it| it.interest.ranges(namespaced))
            {
                if let Some((_, feed)) = state.feeds.serving(kind.feed_range(&state, range)) {
                    feed.forget_use();
                }
            }
        }
    }

    pub(crate) fn drop_idle_watches(&self) {
        for kind in self.inner.kinds() {
            kind.mutate(|state| kind.drop_idle_feeds(state, Range::All));
        }
    }
}

impl KindCache {
    /// Drops the feeds that overlap `range` and that nobody follows or has read lately.
    pub(super) fn drop_idle_feeds(&self, state: &mut State, range: Range<&str>) {
        if self.scope.stays_warm {
            return;
        }
        let idle: Vec<Range> = {
            let listeners = self.listeners.lock();
            let namespaced = self.resource().namespaced;
            let mut unseen = (listeners.iter()).flat_map(|it| it.interest.ranges(namespaced));
            let (mut followed, mut pinned) = (HashSet::new(), HashSet::<&Range>::new());
            // Looks at no more listeners than it must: the first of thousands often settles it.
            let mut is_followed = |own: &Range| {
                while !pinned.contains(own)
                    && !own.as_ref().enclosing().any(|it| followed.contains(&it))
                {
                    let Some(range) = unseen.next() else {
                        return false;
                    };
                    if followed.insert(range) {
                        let serving = state.feeds.serving(self.feed_range(state, range));
                        pinned.extend(serving.map(|(own, _)| own));
                    }
                }
                true
            };
            let unread = state.feeds.iter().filter(|(_, feed)| !feed.is_used());
            unread
                .map(|(own, _)| own)
                .filter(|own| own.as_ref().overlaps(range) && !is_followed(own))
                .cloned()
                .collect()
        };
        idle.iter().for_each(|own| state.drop_feed(own));
        let names = state
            .feeds
            .ranges()
            .filter(|own| matches!(own, Range::Name(..)));
        let ridden: HashSet<&str> = names
            .map(|own| own.as_ref().namespace().unwrap_or(""))
            .collect();
        state
            .carriers
            .retain(|namespace| ridden.contains(namespace));
    }

    /// Compresses anew the objects that keep an old dictionary alive.
    async fn renew_dictionaries(self: &Arc<Self>) {
        let objects: Vec<Object> = self.state.read().store().iter().cloned().collect();
        for object in objects {
            if let Some(renewed) = self.packer.renew(&object) {
                self.state.write().swap(&object, renewed);
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

//! Everything about one kind that changes, and the one way in which the watch changes it.

use std::{collections::BTreeSet, mem, sync::Arc};

use hashbrown::HashMap;
use trimtab_query::Filter;
use trimtab_store::{BuiltIndexes, IndexFn, Object, Probe, Revision, Store, wire::Encoded};

use super::{
    Range, Removal, Wake,
    feeds::{Feed, Feeds, LaneId, Tick},
    listeners::{Change, ListenerId, Listeners, subscription::Subscriber, tracking::Wakes},
    own_writes::overlay::{Entry, Overlay, Until},
    riders::Carriers,
};
use crate::sync::Mutex;

/// One kind's objects, feeds and own writes, under one lock so that they agree.
///
/// Only the methods in this file change what a read sees.
#[derive(Default)]
pub(super) struct State {
    pub(super) feeds: Feeds,
    pub(super) carriers: Carriers,
    pub(super) subscribers: HashMap<ListenerId, Subscriber>,
    /// The only namespaces that may be cached.
    pub(super) namespaces: Option<Arc<BTreeSet<String>>>,
    pub(super) relists: u64,
    store: Store,
    overlay: Overlay,
    /// Ranges whose stored state is ahead of their feed, which must skip changes up to here.
    floors: HashMap<Range, Revision>,
    /// Locked on its own, so that a read registers itself while it shares the state.
    listeners: Arc<Mutex<Listeners>>,
    /// Readers to wake once the lock is released.
    wakes: Wakes,
    feeds_changed: bool,
    is_closed: bool,
    clock: Tick,
}

/// What is known about an object's removal.
#[derive(Clone)]
pub(super) struct Farewell {
    pub(super) reason: Removal,
    /// The object as the server last stored it, if the watch sent that.
    pub(super) final_state: Option<Object>,
}

impl Farewell {
    pub(super) fn unseen(reason: Removal) -> Self {
        Self {
            reason,
            final_state: None,
        }
    }
}

impl State {
    pub(super) fn new(namespaces: Option<Arc<BTreeSet<String>>>) -> Self {
        Self {
            namespaces,
            ..Self::default()
        }
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn overlay(&self) -> &Overlay {
        &self.overlay
    }

    pub(super) fn listeners(&self) -> &Arc<Mutex<Listeners>> {
        &self.listeners
    }

    pub(super) fn probe<'a>(&'a self, object: &'a Object) -> Probe<'a> {
        Probe::new(object, self.store.functions())
    }

    pub(super) fn add_index(&mut self, name: &str, function: IndexFn) {
        self.store.add_index(name, function);
    }

    pub(super) fn install_indexes(&mut self, built: BuiltIndexes) {
        self.store.install(built);
    }

    pub(super) fn drop_unused_indexes(&mut self) {
        self.store.drop_unused_indexes();
    }

    /// Puts another packing of the same state in place of `old`, if that is still shown.
    pub(super) fn swap(&mut self, old: &Object, repacked: Object) {
        if self.shown(Range::of(old)).is_some_and(|it| it.ptr_eq(old)) {
            self.store.put(repacked, None);
        }
    }

    /// Call it when a feed became ready, failed or went, so that waiting reads look again.
    pub(super) fn note_feeds_changed(&mut self) {
        self.feeds_changed = true;
    }

    pub(super) fn take_feeds_changed(&mut self) -> bool {
        mem::take(&mut self.feeds_changed)
    }

    pub(super) fn take_wakes(&mut self) -> Wakes {
        mem::take(&mut self.wakes)
    }

    /// Ends every watch, and lets none start.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        (self.feeds, self.carriers) = Default::default();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(super) fn tick(&mut self) -> Tick {
        self.clock += 1;
        self.clock
    }

    /// Whether `range` reaches beyond the namespaces that may be cached.
    pub(super) fn is_outside(&self, range: Range<&str>) -> bool {
        let namespaces = self.namespaces.as_ref();
        namespaces.is_some_and(|all| range.namespace().is_none_or(|it| !all.contains(it)))
    }

    /// What reads see of `key`.
    pub(super) fn shown(&self, key: Range<&str>) -> Option<&Object> {
        match key {
            Range::Name(namespace, name) => self.store.get(namespace, name),
            _ => None,
        }
    }

    /// What the watch last said of `key`.
    pub(super) fn watched(&self, key: Range<&str>) -> Option<&Object> {
        match self.overlay.entries.get(&key) {
            Some(entry) => entry.watched.as_ref(),
            None => self.shown(key),
        }
    }

    /// What the watch last said of every key in `range`.
    pub(super) fn watched_in(&self, range: Range<&str>) -> Vec<Object> {
        let mut objects: Vec<Object> = match range {
            Range::All => self.store.iter().cloned().collect(),
            Range::Namespace(namespace) => self.store.in_namespace(namespace).cloned().collect(),
            Range::Name(..) => return self.watched(range).into_iter().cloned().collect(),
        };
        if !self.overlay.entries.is_empty() {
            objects.retain(|object| !self.overlay.entries.contains_key(&Range::of(object)));
            let beneath = self
                .overlay
                .entries
                .values()
                .filter_map(|entry| entry.watched.as_ref());
            objects.extend(
                beneath
                    .filter(|object| range.contains(Range::of(object)))
                    .cloned(),
            );
            objects.sort_by(|left, right| left.key().cmp(right.key()));
        }
        objects
    }

    /// Of what the watch last said: the objects that match, and those that own writes hide from the
    /// indexes, untested. `None` if an index is missing or an object cannot be read.
    pub(super) fn watched_by_index(&self, filter: &Filter) -> Option<(Vec<Object>, Vec<Object>)> {
        if !filter.keys().all(|key| self.store.is_indexed(key)) {
            return None;
        }
        let (mut matching, written) = (self.store.select(filter).ok()?, &self.overlay.entries);
        matching.retain(|object| !written.contains_key(&Range::of(object)));
        let hidden = written.values().filter_map(|entry| entry.watched.clone());
        Some((matching, hidden.collect()))
    }

    /// Whether the change of `key` at `revision`, or a later one, has already been applied.
    pub(super) fn has_applied(&self, key: Range<&str>, revision: Option<Revision>) -> bool {
        let floor = key
            .enclosing()
            .filter_map(|around| self.floors.get(&around).copied())
            .max();
        revision.is_some() && revision <= floor.max(self.watched(key).and_then(Object::revision))
    }

    /// The watch says that `object` exists, in this state.
    pub(super) fn observe(&mut self, object: &Object, packed_from: Option<Encoded<'_>>) {
        let key = Range::of(object);
        let old = self.set_watched(key, Some(object.clone()), packed_from);
        match old {
            Some(old) if old.uid() != object.uid() => {
                self.announce(Some(&old), None, Some(&Farewell::unseen(Removal::Deleted)));
                self.announce(None, Some((object, packed_from)), None);
            }
            old => self.announce(old.as_ref(), Some((object, packed_from)), None),
        }
    }

    /// The watch says that `key` is no longer there.
    pub(super) fn observe_removal(&mut self, key: Range<&str>, farewell: &Farewell) {
        if let Some(old) = self.set_watched(key, None, None) {
            self.announce(Some(&old), None, Some(farewell));
        }
    }

    /// Reads see `shown` as `key`, whatever the watch says, `until` it has caught up.
    pub(super) fn show_own_write(&mut self, key: Range<&str>, shown: Option<Object>, until: Until) {
        let entry = Entry {
            watched: self.watched(key).cloned(),
            until,
            since: self.tick(),
        };
        self.overlay.entries.insert(key.owned(), entry);
        self.show(key, shown, None);
    }

    pub(super) fn doubt(&mut self, key: Range<&str>) {
        let now = self.tick();
        self.overlay.doubts.insert(key.owned(), now);
    }

    /// A doubt that was raised again after `since` stays, for an answer of its own.
    pub(super) fn clear_doubt(&mut self, key: &Range, since: Tick) {
        if self.overlay.doubts.get(key) == Some(&since) {
            self.overlay.doubts.remove(key);
        }
    }

    pub(super) fn set_floors(&mut self, floors: impl IntoIterator<Item = (Range, Revision)>) {
        self.floors.extend(floors);
    }

    pub(super) fn forget_floors_in(&mut self, range: Range<&str>) {
        self.floors.retain(|own, _| !range.contains(own.as_ref()));
    }

    /// Records that a lane has applied every change up to `revision`. `key` is the only key that
    /// the last change was about, if there is one.
    pub(super) fn advance(
        &mut self,
        id: &LaneId,
        revision: Option<Revision>,
        key: Option<Range<&str>>,
    ) {
        let Some(lane) = self.feeds.lane_mut(id) else {
            return;
        };
        lane.position = revision;
        match key {
            Some(key) => self.settle_if_passed(key),
            None => self.release_passed(id.range.as_ref()),
        }
    }

    /// Lets go of the own writes, doubts and floors in `range` that their feed has passed.
    fn release_passed(&mut self, range: Range<&str>) {
        let within = |key: &&Range| range.contains(key.as_ref());
        let keys: Vec<Range> = match range {
            Range::Name(..) => vec![range.owned()],
            _ => self
                .overlay
                .entries
                .keys()
                .filter(within)
                .cloned()
                .collect(),
        };
        keys.iter()
            .for_each(|key| self.settle_if_passed(key.as_ref()));
        let owner = |key: &Range| self.feeds.owner(key.as_ref()).map(|(_, feed)| feed);
        self.overlay
            .doubts
            .retain(|key, since| owner(key).is_some_and(|feed| feed.listed() < *since));
        self.floors
            .retain(|key, floor| owner(key).is_some_and(|feed| feed.position() < Some(*floor)));
    }

    /// Drops an own write that a list or look-up at `revision` has overtaken, in the same step as
    /// the event that it raised.
    pub(super) fn settle_up_to(&mut self, key: Range<&str>, revision: Option<Revision>) {
        if (self.overlay.entries.get(&key)).is_some_and(|it| it.until.is_passed_at(revision)) {
            self.settle(key, None);
        }
    }

    fn settle_if_passed(&mut self, key: Range<&str>) {
        let Some(entry) = self.overlay.entries.get(&key) else {
            return;
        };
        let is_passed = self.feeds.owner(key).is_none_or(|(_, feed)| {
            let position = feed.position().max(self.floors.get(&key).copied());
            entry.until.is_passed_at(position) || feed.listed() > entry.since
        });
        if is_passed {
            self.settle(key, None);
        }
    }

    /// Drops an own write, so that reads see the watch's state again.
    fn settle(&mut self, key: Range<&str>, packed_from: Option<Encoded<'_>>) {
        let Some(entry) = self.overlay.entries.remove(&key) else {
            return;
        };
        let shown = self.show(key, entry.watched.clone(), packed_from);
        let version = |object: &Option<Object>| object.as_ref().map(Object::revision);
        if version(&shown) != version(&entry.watched) {
            // No event will tell those who read the own write that it is not the last word.
            self.wake_readers(shown.as_ref(), entry.watched.as_ref());
        }
    }

    fn show(
        &mut self,
        key: Range<&str>,
        object: Option<Object>,
        packed_from: Option<Encoded<'_>>,
    ) -> Option<Object> {
        match (object, key) {
            (Some(object), _) => self.store.put(object, packed_from),
            (None, Range::Name(namespace, name)) => self.store.remove(namespace, name),
            (None, _) => None,
        }
    }

    fn set_watched(
        &mut self,
        key: Range<&str>,
        new: Option<Object>,
        packed_from: Option<Encoded<'_>>,
    ) -> Option<Object> {
        let Some(entry) = self.overlay.entries.get_mut(&key) else {
            return self.show(key, new, packed_from);
        };
        let old = mem::replace(&mut entry.watched, new);
        if entry.until.is_met_by(old.as_ref(), entry.watched.as_ref()) {
            self.settle(key, packed_from);
        }
        old
    }

    fn announce(
        &mut self,
        old: Option<&Object>,
        new: Option<(&Object, Option<Encoded<'_>>)>,
        farewell: Option<&Farewell>,
    ) {
        let functions = self.store.functions();
        let change = Change {
            old: old.map(|old| Probe::new(old, functions)),
            new: new.map(|(new, bytes)| Probe::new(new, functions).packed_from(bytes)),
            farewell,
            is_event: true,
        };
        self.listeners.lock().dispatch(&change, &mut self.wakes);
    }

    /// Reruns the readers that a change of what is shown affects, with no event for subscribers.
    fn wake_readers(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let probe = |object| Probe::new(object, self.store.functions());
        let change = Change {
            old: old.map(probe),
            new: new.map(probe),
            farewell: None,
            is_event: false,
        };
        self.listeners.lock().dispatch(&change, &mut self.wakes);
    }

    /// Reruns everyone who has read within `range`.
    pub(super) fn wake_range(&mut self, range: Range<&str>, namespaced: bool, wake: &Wake) {
        self.listeners
            .lock()
            .wake_range(range, namespaced, wake, &mut self.wakes);
    }

    /// Stops the feed of `range` and forgets the objects that no other feed is there for.
    pub(super) fn drop_feed(&mut self, range: &Range) {
        self.feeds.retire(range.as_ref());
        self.feeds_changed = true;
        // A wider list that is on its way may be older than what this feed has shown.
        let now = self.tick();
        self.feeds.outdate_around(range.as_ref(), now);
        // That list would also take the objects which it lacks for deleted, so it inherits none.
        let is_heir =
            |own: &Range, feed: &Feed| feed.listed() > 0 || range.as_ref().contains(own.as_ref());
        for object in self.watched_in(range.as_ref()) {
            if !(self.feeds.owner(Range::of(&object))).is_some_and(|(own, feed)| is_heir(own, feed))
            {
                self.observe_removal(Range::of(&object), &Farewell::unseen(Removal::OutOfScope));
            }
        }
        self.release_passed(range.as_ref());
    }
}

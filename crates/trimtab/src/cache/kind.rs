//! The cache of one kind: its fixed settings, its lock, and starting and stopping its feeds.

use std::{
    collections::BTreeSet,
    mem,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use trimtab_query::{Dialect, Filter, Key, Kind, Query};
use trimtab_store::{IndexFn, IndexFns, Kept, Object, Packer, Probe};

use super::{
    Options, Range, Scope, Shared,
    dialect::Resolver,
    feeds::{Drive, Feed, Lane, LaneId},
    listeners::Listeners,
    range::Ranges,
    reflector::Reflector,
    state::State,
    status::Activity,
};
use crate::{
    Result,
    api::{Api, Resource},
};

pub(crate) struct KindCache {
    pub(super) shared: Arc<Shared>,
    resource: Arc<Resource>,
    pub(super) scope: Scope,
    /// The objects that the scope admits. Each clause has its own lane in every feed.
    pub(super) filter: Filter,
    pub(super) kept: Option<Arc<Kept>>,
    pub(super) packer: Packer,
    /// Makes whole objects, for live reads and write replies, whatever the scope keeps.
    pub(crate) whole: Packer,
    pub(super) resolver: Resolver,
    pub(super) state: RwLock<State>,
    pub(super) listeners: Arc<Mutex<Listeners>>,
    pub(super) feeds_changed: Notify,
    pub(super) building_indexes: tokio::sync::Mutex<()>,
    pub(super) streams_lists: AtomicBool,
    pub(super) first_list_from: Mutex<Option<String>>,
    pub(super) activity: Activity,
}

impl KindCache {
    pub(super) async fn new(
        shared: Arc<Shared>,
        resource: Arc<Resource>,
        scope: Scope,
        indexes: Vec<(String, IndexFn)>,
    ) -> Result<Arc<Self>> {
        let kind = &resource.kind;
        let mut state = State {
            namespaces: scope.namespaces.clone().filter(|_| resource.namespaced),
            ..State::default()
        };
        indexes
            .into_iter()
            .for_each(|(name, function)| state.store.add_index(&name, function));
        let resolver = Resolver::new(kind.clone(), resource.namespaced);
        resolver.set_functions(state.store.functions().clone());
        let filter = match &scope.query {
            Some(query) => {
                resolver
                    .resolve(&shared.api, |dialect| query.resolve(dialect))
                    .await?
            }
            None => Filter::everything(),
        };
        // The scope's own terms have to stay testable on what is kept.
        let paths = || filter.keys().flat_map(Key::paths);
        let kept = scope
            .kept
            .clone()
            .map(|kept| Arc::new(paths().fold(kept, |k, p| k.with(&p))));
        Ok(Arc::new(Self {
            packer: Packer::new(kind.clone(), kept.clone(), shared.budget.clone()),
            whole: Packer::new(kind.clone(), None, shared.budget.clone()),
            listeners: state.listeners.clone(),
            state: RwLock::new(state),
            feeds_changed: Notify::new(),
            building_indexes: tokio::sync::Mutex::new(()),
            streams_lists: AtomicBool::new(shared.options.streaming_lists),
            first_list_from: Mutex::new(scope.no_older_than.clone()),
            activity: Activity::default(),
            shared,
            resource,
            scope,
            filter,
            kept,
            resolver,
        }))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.resource.kind
    }

    pub(crate) fn resource(&self) -> &Arc<Resource> {
        &self.resource
    }

    pub(crate) fn api(&self) -> &Api {
        &self.shared.api
    }

    pub(super) fn options(&self) -> &Options {
        &self.shared.options
    }

    pub(crate) fn functions(&self) -> IndexFns {
        self.state.read().store.functions().clone()
    }

    pub(crate) async fn resolve<T>(
        &self,
        resolve: impl Fn(&dyn Dialect) -> Result<T, trimtab_query::Error>,
    ) -> Result<T> {
        self.resolver.resolve(self.api(), resolve).await
    }

    pub(super) fn add_index(&self, name: &str, function: IndexFn) {
        let mut state = self.state.write();
        state.store.add_index(name, function);
        self.resolver.set_functions(state.store.functions().clone());
    }

    /// Every change of the state goes through here, so that nobody who waits is forgotten.
    pub(super) fn mutate<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.write();
        let result = change(&mut state);
        let feeds_changed = mem::take(&mut state.feeds_changed);
        if feeds_changed {
            self.serve_subscribers(&mut state);
        }
        let wakes = mem::take(&mut state.wakes);
        drop(state);
        if feeds_changed {
            self.feeds_changed.notify_waiters();
        }
        wakes
            .into_iter()
            .for_each(|(reader, wake)| reader.wake(wake));
        result
    }

    /// As [`mutate`](Self::mutate), unless the lane has been retired.
    pub(super) fn mutate_for<T>(
        self: &Arc<Self>,
        lane: &LaneId,
        change: impl FnOnce(&mut State) -> T,
    ) -> Option<T> {
        self.mutate(|state| state.feeds.lane(lane).is_some().then(|| change(state)))
    }

    /// Whether the scope admits `object`. One that cannot be tested is admitted, so that it is
    /// reported by the reads that trip over it.
    pub(super) fn admits(&self, state: &State, object: &Object) -> bool {
        Probe::new(object, state.store.functions())
            .matches(&self.filter)
            .unwrap_or(true)
    }

    /// The parts of `range` that lie in `namespaces`.
    pub(super) fn clip<'a>(
        namespaces: Option<&'a BTreeSet<String>>,
        range: Range<&'a str>,
    ) -> Ranges<'a> {
        match (namespaces, range.namespace()) {
            (Some(all), None) => all
                .iter()
                .map(|space| Range::Namespace(space.as_str()))
                .collect(),
            (Some(all), Some(namespace)) if !all.contains(namespace) => Ranges::new(),
            _ => [range].into_iter().collect(),
        }
    }

    /// The feed that serves `range`, started if there is none. `None` once the cache is closed.
    pub(super) fn feed_for<'s>(
        self: &Arc<Self>,
        state: &'s mut State,
        range: Range<&str>,
    ) -> Option<&'s Feed> {
        let range = self.feed_range(state, range);
        if state.feeds.serving(range).is_none() && !state.closed {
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
    pub(super) fn feed_range<'a>(&self, state: &State, range: Range<&'a str>) -> Range<&'a str> {
        match range.namespace() {
            _ if self.filter.is_everything() => range,
            Some(namespace) if state.namespaces.is_some() => Range::Namespace(namespace),
            _ => Range::All,
        }
    }

    pub(super) fn own_watch(self: &Arc<Self>, id: &LaneId, clause: usize) -> Drive {
        let nudge = Arc::new(Notify::new());
        let reflector = Reflector::new(self.clone(), id.clone(), clause, nudge.clone());
        Drive::Own {
            nudge,
            _task: self.spawn(reflector.run()),
        }
    }

    pub(super) fn spawn(
        &self,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.shared.runtime.spawn(task))
    }

    /// A first list from the scope's starting version could lack what has been written by now.
    pub(super) fn require_consistent_lists(&self) {
        *self.first_list_from.lock() = None;
    }

    pub(super) fn catch_up(self: &Arc<Self>) {
        self.require_consistent_lists();
        self.mutate(|state| self.relist_before_reading(state, Range::All));
    }

    /// Makes reads of `range` wait for a list that begins after now.
    pub(super) fn relist_before_reading(self: &Arc<Self>, state: &mut State, range: Range<&str>) {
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

    pub(super) fn set_namespaces(self: &Arc<Self>, namespaces: &Arc<BTreeSet<String>>) {
        if !self.resource.namespaced || self.scope.namespaces.is_some() {
            return;
        }
        self.mutate(|state| {
            let before = state.namespaces.replace(namespaces.clone());
            if before.as_ref() == Some(namespaces) {
                return;
            }
            let is_outside = |range: &&Range| state.is_outside(range.as_ref());
            let outside: Vec<Range> = state.feeds.0.keys().filter(is_outside).cloned().collect();
            if state.feeds.0.remove(&Range::<&str>::All).is_some() {
                // Narrower feeds first, so that objects which stay are not reported as removed.
                self.serve_subscribers(state);
            }
            outside.iter().for_each(|range| state.drop_feed(range));
            state
                .carriers
                .retain(|namespace, _| namespaces.contains(&**namespace));
            state.feeds_changed = true;
            self.wake_range(state, Range::All);
        });
    }

    /// The objects that the scope and the namespaces admit now.
    pub(crate) fn scope_query(&self) -> Query {
        let query = self.scope.query.clone().unwrap_or_default();
        query.and(self.namespaces_query())
    }

    /// The objects that the namespaces admit now.
    pub(crate) fn namespaces_query(&self) -> Query {
        match &self.state.read().namespaces {
            Some(namespaces) => Query::new().field_in("metadata.namespace", namespaces.iter()),
            None => Query::new(),
        }
    }

    /// Ends the tasks, each of which holds this cache alive.
    pub(super) fn close(&self) {
        let mut state = self.state.write();
        state.closed = true;
        state.feeds.0.clear();
        state.carriers.clear();
    }
}

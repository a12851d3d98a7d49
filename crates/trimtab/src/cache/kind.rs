//! The cache of one kind: its fixed settings and its lock.

use std::sync::{Arc, atomic::AtomicBool};

use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use trimtab_query::{Dialect, Filter, Key, Kind};
use trimtab_store::{IndexFn, IndexFns, Kept, Packer};

use super::{
    Options, Scope, Shared, dialect::Resolver, feeds::LaneId, listeners::Listeners, state::State,
    status::Activity,
};
use crate::{
    Result,
    api::{Api, Resource},
    sync::{Mutex, RwLock},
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
        let mut state = State::new(scope.namespaces.clone().filter(|_| resource.namespaced));
        indexes
            .into_iter()
            .for_each(|(name, function)| state.add_index(&name, function));
        let resolver = Resolver::new(kind.clone(), resource.namespaced);
        resolver.set_functions(state.store().functions().clone());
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
            listeners: state.listeners().clone(),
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
        self.state.read().store().functions().clone()
    }

    pub(crate) async fn resolve<T>(
        &self,
        resolve: impl Fn(&dyn Dialect) -> Result<T, trimtab_query::Error>,
    ) -> Result<T> {
        self.resolver.resolve(self.api(), resolve).await
    }

    pub(super) fn add_index(&self, name: &str, function: IndexFn) {
        let mut state = self.state.write();
        state.add_index(name, function);
        self.resolver
            .set_functions(state.store().functions().clone());
    }

    /// Every change of the state goes through here, so that nobody who waits is forgotten.
    pub(super) fn mutate<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.write();
        let result = change(&mut state);
        let feeds_changed = state.take_feeds_changed();
        if feeds_changed {
            self.serve_subscribers(&mut state);
        }
        let wakes = state.take_wakes();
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

    pub(super) fn spawn(
        &self,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.shared.runtime.spawn(task))
    }

    /// Ends the tasks, each of which holds this cache alive.
    pub(super) fn close(&self) {
        self.state.write().close();
    }
}

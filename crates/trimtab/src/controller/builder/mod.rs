//! Describing a controller.

pub(super) mod handler;
pub(super) mod predicate;
pub(super) mod rights;
pub(super) mod watch;

use std::{any::TypeId, marker::PhantomData, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream::BoxStream};
use hashbrown::HashMap;
use kube::core::DynamicObject;
use trimtab_query::{Kind, Query};
use trimtab_store::{Metadata, Object, View};

use self::{
    handler::{Erased, erase},
    rights::{Declared, Rights},
};
use super::{
    Action, CustomKey, Handler, Key, Predicate, Reconciled, Route, Watch,
    context::Extension,
    finalizer::Finalizer,
    schedule::Rules,
    source::{Source, mapping::Target},
};
use crate::{Typed, api::Backoff, cache::Removal, kind_of};

const MOST_WORKERS: usize = 10_000;
/// Keeps a zero from making a busy loop.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

/// A reconcile function and what runs it. Add it to a manager, or [`start`](Self::start) it.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::{Node, Pod};
/// use trimtab::{Action, Context, Controller, Object, Query};
///
/// async fn reconcile(node: Object<Node>, ctx: Context) -> trimtab::Result<Action> {
///     let here = Query::new().field_eq("spec.nodeName", node.name());
///     let pods = ctx.list::<Pod>(&here).await?; // a change to this answer reruns this node
///     println!("{} has {} pods", node.name(), pods.len());
///     Ok(Action::Done)
/// }
///
/// let controller = Controller::of::<Node>("node-load").reconcile(reconcile);
/// ```
#[must_use = "a controller does nothing until it is started or added to a manager"]
pub struct Controller {
    pub(super) spec: Spec,
    pub(super) work: Work,
    pub(super) inputs: Inputs,
}

pub(super) struct Spec {
    pub(super) name: Arc<str>,
    pub(super) workers: usize,
    pub(super) timeout: Duration,
    pub(super) rules: Rules,
    pub(super) finalizers: Vec<Finalizer>,
    pub(super) cleans_up_on_leaving: bool,
    pub(super) on_gone: Option<Erased<Gone, Action>>,
    pub(super) extensions: HashMap<TypeId, Extension>,
    declared: Declared,
}

impl Spec {
    /// Whether it is time for the cleanups of an object that no longer matches.
    pub(super) fn cleans_up_after(&self, stray: &Object) -> bool {
        self.cleans_up_on_leaving || stray.is_terminating()
    }
}

pub(super) enum Work {
    Objects(Box<Source>, Erased<Object, Action>),
    Keys(Erased<Key, Action>),
}

#[derive(Default)]
pub(super) struct Inputs {
    pub(super) routes: Vec<(Source, Target)>,
    pub(super) streams: Vec<BoxStream<'static, Key>>,
}

/// An object that the controller no longer reconciles. See [`Builder::on_gone`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gone<K = Metadata> {
    /// Its last known state.
    pub last: Object<K>,
    /// Whether it was deleted, or only left the query or the cached namespaces.
    pub reason: Removal,
}

/// A [`Controller`] that lacks only its `reconcile`.
#[must_use]
pub struct Builder<S> {
    pub(super) spec: Spec,
    inputs: Inputs,
    subject: S,
}

/// What a [`Builder`]'s controller reconciles: [`Of`] or [`Keyed`].
pub trait Subject {
    /// What its mappers and streams produce.
    type Key: CustomKey;
}

/// The objects of one kind, viewed as `K`.
pub struct Of<K>(Source, PhantomData<fn() -> K>);

/// Values of type `T`.
pub struct Keyed<T>(PhantomData<fn() -> T>);

impl<K> Subject for Of<K> {
    type Key = Key;
}

impl<T: CustomKey> Subject for Keyed<T> {
    type Key = T;
}

impl Controller {
    /// A controller for the objects of `K`'s kind. `name` is its field manager, and names it in
    /// logs and metrics.
    pub fn of<K: Typed>(name: impl Into<Arc<str>>) -> Builder<Of<K>> {
        let source = Source::new::<K>(kind_of::<K>());
        let mut builder = Builder::new(name.into(), Of(source, PhantomData), false);
        builder.spec.declared.reconciled = Some(Rights::to_read::<K>());
        builder
    }

    /// A controller for a kind known at run time.
    pub fn dynamic(name: impl Into<Arc<str>>, kind: Kind) -> Builder<Of<DynamicObject>> {
        let source = Source::new::<DynamicObject>(kind);
        Builder::new(name.into(), Of(source, PhantomData), false)
    }

    /// A controller for values of your own, such as a tenant's name. They come from
    /// [`watches`](Builder::watches) and [`triggered_by`](Builder::triggered_by).
    pub fn keyed<T: CustomKey>(name: impl Into<Arc<str>>) -> Builder<Keyed<T>> {
        Builder::new(name.into(), Keyed(PhantomData), true)
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.spec.name
    }
}

impl<S: Subject> Builder<S> {
    fn new(name: Arc<str>, subject: S, is_keyed: bool) -> Self {
        let spec = Spec {
            name,
            workers: 8,
            timeout: Duration::from_secs(300),
            rules: Rules {
                backoff: Backoff::new(Duration::from_millis(5), Duration::from_secs(300)),
                every: None,
                resync: None,
                is_keyed,
            },
            finalizers: Vec::new(),
            cleans_up_on_leaving: false,
            on_gone: None,
            extensions: HashMap::new(),
            declared: Declared::default(),
        };
        Self {
            spec,
            inputs: Inputs::default(),
            subject,
        }
    }

    /// A change to any object of `O`'s kind reruns the keys that `mapper` gives for it; see
    /// [`Watch::map`]. What a reconcile reads needs none of this.
    pub fn watches<O: Typed>(self, mapper: impl Handler<Object<O>, Vec<S::Key>>) -> Self {
        self.watches_with(Watch::of::<O>().map(mapper))
    }

    /// Adds a [`Watch`], which can have its own query and predicates.
    pub fn watches_with(mut self, route: Route<S::Key>) -> Self {
        self.inputs.routes.push((route.source, route.target));
        self
    }

    /// Runs each key that the stream yields. The name of an object that does not exist is ignored.
    pub fn triggered_by(mut self, keys: impl Stream<Item = S::Key> + Send + 'static) -> Self {
        self.inputs.streams.push(keys.map(Key::erase).boxed());
        self
    }

    /// Runs each key again this long after it last succeeded, unless something else does first.
    pub fn every(mut self, period: Duration) -> Self {
        self.spec.rules.every = Some(period.max(SHORTEST_PERIOD));
        self
    }

    /// Runs all keys about once per `period`, behind fresh changes. Default: never.
    pub fn resync(mut self, period: Duration) -> Self {
        self.spec.rules.resync = Some(period);
        self
    }

    /// How many keys may run at once, from 1 to 10,000. Default: 8.
    pub fn workers(mut self, count: usize) -> Self {
        self.spec.workers = count.clamp(1, MOST_WORKERS);
        self
    }

    /// A run that takes longer is cancelled, and fails. Default: 5 minutes.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.timeout = limit;
        self
    }

    /// The delay after a failed run, which doubles up to `max`. Default: 5 ms to 5 minutes.
    pub fn backoff(mut self, first: Duration, max: Duration) -> Self {
        self.spec.rules.backoff =
            Backoff::new(first.max(SHORTEST_PERIOD), max.max(SHORTEST_PERIOD));
        self
    }

    /// Shares a value with every run, as [`Context::extension`](super::Context::extension).
    /// There is one for each type.
    pub fn with<T: Send + Sync + 'static>(mut self, extension: T) -> Self {
        self.spec
            .extensions
            .insert(TypeId::of::<T>(), Arc::new(extension));
        self
    }
}

impl<K: View> Builder<Of<K>> {
    /// Reconciles only the objects that match. One that stops matching counts as gone, but keeps
    /// its [`finalizer`](Self::finalizer) and is cleaned up when it is deleted.
    pub fn matching(mut self, query: Query) -> Self {
        self.subject.0.narrow(query);
        self
    }

    /// Ignores the changes of the reconciled objects that do not pass. It does not affect other
    /// triggers: to leave objects alone altogether, use [`matching`](Self::matching).
    pub fn filter(mut self, predicate: Predicate) -> Self {
        self.subject.0.filter(predicate);
        self
    }

    /// A change to any object of `C`'s kind reruns its controlling owner. Children that a
    /// reconcile reads or applies need none of this.
    pub fn owns<C: Typed>(self) -> Self {
        self.watches_with(Watch::of::<C>().to_owner())
    }

    /// Puts this finalizer on each object before its first reconcile. Once the object is being
    /// deleted, `cleanup` runs in place of the reconcile, and only [`Action::Done`] or
    /// [`Action::Forget`] removes the finalizer. Several are cleaned up last to first.
    pub fn finalizer<A: Reconciled<K>>(
        mut self,
        name: impl Into<String>,
        cleanup: impl Handler<A, Action>,
    ) -> Self {
        let (name, cleanup) = (name.into(), erase(cleanup));
        self.spec.finalizers.push(Finalizer { name, cleanup });
        self
    }

    /// Runs the cleanups, and removes their finalizers, as soon as an object stops
    /// [`matching`](Self::matching). That deletes its children that are
    /// [owned by label](Self::owns_by_label); those with an owner reference stay.
    pub fn clean_up_on_leaving(mut self) -> Self {
        self.spec.cleans_up_on_leaving = true;
        self
    }

    /// Calls `handler` for each object that goes, before any successor with its name is
    /// reconciled. It misses what goes while this process is not leading: for cleanup that must
    /// happen, use a [`finalizer`](Self::finalizer).
    pub fn on_gone(mut self, handler: impl Handler<Gone<K>, Action>) -> Self {
        self.spec.on_gone = Some(Box::new(move |Gone { last, reason }, context| {
            let last = last.into_view();
            handler.handle(Gone { last, reason }, context)
        }));
        self
    }

    /// Completes the controller with an `async fn(Decoded<K>, Context) -> Result<Action, E>`. It
    /// may take an `Object<K>` instead, which spares decoding.
    pub fn reconcile<A: Reconciled<K>>(self, reconcile: impl Handler<A, Action>) -> Controller {
        Controller {
            spec: self.spec,
            work: Work::Objects(Box::new(self.subject.0), erase(reconcile)),
            inputs: self.inputs,
        }
    }
}

impl<T: CustomKey> Builder<Keyed<T>> {
    /// Completes the controller with an `async fn(T, Context) -> Result<Action, E>`.
    pub fn reconcile(self, reconcile: impl Handler<T, Action>) -> Controller {
        let work = Work::Keys(Box::new(move |key, context| match key.restore() {
            Some(key) => reconcile.handle(key, context),
            None => Box::pin(std::future::ready(Ok(Action::Forget))),
        }));
        Controller {
            spec: self.spec,
            work,
            inputs: self.inputs,
        }
    }
}

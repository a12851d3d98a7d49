//! The cache: one store per kind, kept in step with the server by as few watches as its readers
//! need.
//!
//! Read it through a [`Client`](crate::Client). This module is for declaring [`Scope`]s,
//! following changes with a [`Subscription`], and looking at the cache's [`KindStatus`].
//! `docs/cache.md` explains what it promises.

mod dialect;
mod feeds;
mod kind;
mod listeners;
mod options;
mod own_writes;
mod pushdown;
mod range;
mod read;
mod reflector;
mod riders;
mod scope;
mod state;
mod status;
mod upkeep;

use std::{
    any::TypeId,
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use hashbrown::HashMap;
use parking_lot::RwLock;
use tokio::runtime::Handle;
use trimtab_query::Kind;
pub use trimtab_store::DecodeStats;
use trimtab_store::{DecodeBudget, IndexFn};

pub(crate) use self::{
    kind::KindCache,
    listeners::{
        subscription::{ViewCheck, next_resync},
        tracking::{Purpose, Reader, Reads, Tracking, Wake},
    },
    own_writes::{Outcome, OwnWrite},
    pushdown::Pushdown,
    range::Range,
    read::Want,
};
pub use self::{
    listeners::{
        inbox::{Event, Removal},
        subscription::Subscription,
    },
    options::Options,
    scope::Scope,
    status::{KindStatus, WatchState, WatchStatus},
};
use crate::{Error, Result, Typed, api::Api, typed::kind_of};

/// The cached objects of one cluster. Clones share them; the watches end with the last clone.
#[derive(Clone)]
pub struct Cache {
    inner: Arc<Inner>,
}

struct Inner {
    shared: Arc<Shared>,
    registry: RwLock<Registry>,
}

/// What the caches of all kinds have in common.
struct Shared {
    api: Api,
    options: Options,
    budget: Arc<DecodeBudget>,
    runtime: Handle,
}

#[derive(Default)]
struct Registry {
    kinds: HashMap<Kind, Arc<KindCache>>,
    by_type: HashMap<TypeId, Arc<KindCache>>,
    scopes: HashMap<Kind, Scope>,
    default_scope: Scope,
    namespaces: Option<Arc<BTreeSet<String>>>,
    /// Index functions of kinds that nobody has read yet.
    waiting_indexes: HashMap<Kind, Vec<(String, IndexFn)>>,
}

impl Cache {
    pub(crate) fn new(api: Api, options: Options, runtime: Handle) -> Self {
        let budget = DecodeBudget::new(options.decode_budget);
        let shared = Arc::new(Shared {
            api,
            options,
            budget,
            runtime,
        });
        let inner = Arc::new(Inner {
            shared,
            registry: RwLock::default(),
        });
        inner
            .shared
            .runtime
            .spawn(upkeep::run(Arc::downgrade(&inner)));
        Self { inner }
    }

    /// Limits what is cached of `K`'s kind. Call it before the kind is first read.
    pub fn declare<K: Typed>(&self, scope: Scope) -> Result<()> {
        self.declare_kind(kind_of::<K>(), scope.with_metadata_view::<K>())
    }

    /// As [`declare`](Self::declare), for a kind known at run time.
    pub fn declare_kind(&self, kind: Kind, scope: Scope) -> Result<()> {
        let mut registry = self.inner.registry.write();
        if registry.kinds.contains_key(&kind) {
            return Err(Error::ScopeTooLate { kind: kind.kind });
        }
        registry.scopes.insert(kind, scope);
        Ok(())
    }

    /// The scope of each kind that is first read from now on and has no declaration.
    pub fn declare_default(&self, scope: Scope) {
        self.inner.registry.write().default_scope = scope;
    }

    /// Confines the cache to these namespaces, for every namespaced kind whose scope names none.
    ///
    /// It can be called at any time. Objects of a namespace that leaves the set are reported as
    /// [`Removal::OutOfScope`], not as deleted.
    pub fn set_namespaces(&self, namespaces: impl IntoIterator<Item: Into<String>>) {
        let namespaces = Arc::new(
            namespaces
                .into_iter()
                .map(Into::into)
                .collect::<BTreeSet<_>>(),
        );
        let mut registry = self.inner.registry.write();
        registry
            .kinds
            .values()
            .for_each(|kind| kind.set_namespaces(&namespaces));
        registry.namespaces = Some(namespaces);
    }

    /// Makes every later read wait for a list that starts after this call.
    pub fn catch_up(&self) {
        self.inner.kinds().iter().for_each(|kind| kind.catch_up());
    }

    /// What is cached of each kind and how its watches are doing, ordered by kind.
    pub fn status(&self) -> Vec<KindStatus> {
        let mut kinds: Vec<_> = self
            .inner
            .kinds()
            .iter()
            .map(|kind| kind.status())
            .collect();
        kinds.sort_by(|left, right| left.kind.cmp(&right.kind));
        kinds
    }

    /// How often decoded objects were remembered, and their estimated size.
    pub fn decode_stats(&self) -> DecodeStats {
        self.inner.shared.budget.stats()
    }

    /// The settings that the cache was made with.
    pub fn options(&self) -> &Options {
        &self.inner.shared.options
    }

    pub(crate) fn api(&self) -> &Api {
        &self.inner.shared.api
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.inner.shared.runtime
    }

    pub(crate) fn add_index(&self, kind: Kind, name: &str, function: IndexFn) {
        let mut registry = self.inner.registry.write();
        match registry.kinds.get(&kind) {
            Some(cache) => cache.add_index(name, function),
            None => registry
                .waiting_indexes
                .entry(kind)
                .or_default()
                .push((name.into(), function)),
        }
    }

    pub(crate) fn by_type(&self, view: TypeId) -> Option<Arc<KindCache>> {
        self.inner.registry.read().by_type.get(&view).cloned()
    }

    pub(crate) fn by_kind(&self, kind: &Kind) -> Option<Arc<KindCache>> {
        self.inner.registry.read().kinds.get(kind).cloned()
    }

    /// The cache of `kind`, which starts empty and watches nothing. `view` is a type whose kind
    /// this is, for [`by_type`](Self::by_type).
    pub(crate) async fn open(&self, kind: &Kind, view: Option<TypeId>) -> Result<Arc<KindCache>> {
        let opened = match self.by_kind(kind) {
            Some(opened) => opened,
            None => self.create(kind).await?,
        };
        if let Some(view) = view {
            self.inner
                .registry
                .write()
                .by_type
                .insert(view, opened.clone());
        }
        Ok(opened)
    }

    async fn create(&self, kind: &Kind) -> Result<Arc<KindCache>> {
        let resource = self.api().resource(kind).await?;
        let (scope, indexes) = {
            let registry = self.inner.registry.read();
            let scope = registry.scopes.get(kind).unwrap_or(&registry.default_scope);
            (
                scope.clone(),
                registry
                    .waiting_indexes
                    .get(kind)
                    .cloned()
                    .unwrap_or_default(),
            )
        };
        let created = KindCache::new(self.inner.shared.clone(), resource, scope, indexes).await?;
        let mut registry = self.inner.registry.write();
        let opened = registry.kinds.entry_ref(kind).or_insert(created).clone();
        for (name, function) in registry.waiting_indexes.remove(kind).unwrap_or_default() {
            opened.add_index(&name, function);
        }
        if let Some(namespaces) = &registry.namespaces {
            opened.set_namespaces(namespaces);
        }
        Ok(opened)
    }

    /// The caches that show the same objects as `kind` in another version.
    fn other_versions(&self, kind: &Kind) -> Vec<Arc<KindCache>> {
        // The two Event APIs are views of the same objects.
        let group = |kind: &Kind| {
            if kind.group == "events.k8s.io" {
                ""
            } else {
                &kind.group
            }
            .to_owned()
        };
        let registry = self.inner.registry.read();
        let same_objects =
            |other: &Kind| other.kind == kind.kind && other != kind && group(other) == group(kind);
        registry
            .kinds
            .values()
            .filter(|other| same_objects(other.kind()))
            .cloned()
            .collect()
    }
}

impl Inner {
    fn kinds(&self) -> Vec<Arc<KindCache>> {
        self.registry.read().kinds.values().cloned().collect()
    }

    fn kinds_of(inner: &Weak<Self>) -> Option<Vec<Arc<KindCache>>> {
        Some(inner.upgrade()?.kinds())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.kinds().iter().for_each(|kind| kind.close());
    }
}

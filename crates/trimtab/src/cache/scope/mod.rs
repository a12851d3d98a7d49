//! Declaring what is cached of a kind.

mod bounds;

use std::{collections::BTreeSet, sync::Arc};

use kube::core::PartialObjectMeta;
use trimtab_query::{Path, Query};
use trimtab_store::{Kept, View};

use crate::{Result, Typed};

/// A limit on what is cached of one kind. Nothing needs one: without it, the cache watches what
/// is read.
///
/// A read that reaches beyond the scope goes to the server, or with
/// [`refuse_outside`](Self::refuse_outside) fails. It is never answered in part.
///
/// ```
/// # use trimtab::{Query, Scope};
/// let ours_and_the_ca = Scope::new()
///     .matching(Query::new().label_eq("app", "shop"))
///     .matching(Query::new().namespace("pki").named("root-ca"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scope {
    pub(super) namespaces: Option<Arc<BTreeSet<String>>>,
    pub(super) query: Option<Query>,
    pub(super) kept: Option<Kept>,
    pub(super) refuses_outside: bool,
    pub(super) stays_warm: bool,
    pub(super) namespace_watches: Option<usize>,
    pub(super) no_older_than: Option<String>,
}

impl Scope {
    /// No limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these namespaces. A cluster-scoped kind ignores this.
    pub fn namespaces(mut self, namespaces: impl IntoIterator<Item: Into<String>>) -> Self {
        self.namespaces = Some(Arc::new(namespaces.into_iter().map(Into::into).collect()));
        self
    }

    /// Only the objects that match. Further calls add further objects, each with its own watch.
    pub fn matching(mut self, query: Query) -> Self {
        self.query = Some(self.query.unwrap_or_else(Query::nothing).or(query));
        self
    }

    /// Only each object's metadata, to be read as [`Metadata`](crate::Metadata) or
    /// `PartialObjectMeta`.
    pub fn metadata_only(mut self) -> Self {
        self.kept = Some(Kept::metadata());
        self
    }

    /// Only these paths of each object, its header and its finalizers, to be read as `V`.
    ///
    /// `V` must read nothing else: a field that was cut would look as if it were not set.
    /// Further calls add paths and types.
    pub fn only<V: View>(mut self, paths: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let mut kept = self.kept.unwrap_or_else(Kept::header).viewed_as::<V>();
        // A controller that saw none would skip its cleanup, and overwrite those of others.
        kept = kept.with(&"metadata.finalizers".parse::<Path>()?);
        for path in paths {
            kept = kept.with(&path.as_ref().parse::<Path>()?);
        }
        self.kept = Some(kept);
        Ok(self)
    }

    /// A read beyond the scope fails, instead of going to the server.
    pub fn refuse_outside(mut self) -> Self {
        self.refuses_outside = true;
        self
    }

    /// Once started, the kind's watches stay even when nothing reads it.
    pub fn keep_warm(mut self) -> Self {
        self.stays_warm = true;
        self
    }

    /// Once reads need more than this many namespaces, one watch of the cluster replaces their
    /// watches. That saves connections, and caches the other namespaces too. Where it is refused,
    /// each namespace keeps a watch of its own.
    pub fn cluster_wide_beyond(mut self, namespaces: usize) -> Self {
        self.namespace_watches = Some(namespaces);
        self
    }

    /// The kind's first list may come from any state at least as new as this resourceVersion,
    /// which spares the server a consistent read. Later lists are consistent.
    pub fn starting_at(mut self, resource_version: impl Into<String>) -> Self {
        self.no_older_than = Some(resource_version.into());
        self
    }

    pub(super) fn with_metadata_view<K: Typed>(mut self) -> Self {
        self.kept = self.kept.map(|kept| match kept.has_all_metadata() {
            true => kept.viewed_as::<PartialObjectMeta<K>>(),
            false => kept,
        });
        self
    }
}

//! Describing an explicit watch of another kind.

use std::marker::PhantomData;

use futures::TryFutureExt;
use kube::core::DynamicObject;
use trimtab_query::{Kind, Query};
use trimtab_store::{Metadata, Object, View};

use crate::{
    Typed,
    controller::{
        CustomKey, Handler, Key, Predicate, Rights,
        source::{Source, mapping::Target},
    },
    kind_of,
};

/// The long form of [`owns`](crate::controller::Builder::owns) and [`watches`](crate::controller::Builder::watches), for
/// [`Builder::watches_with`](crate::controller::Builder::watches_with).
#[must_use]
pub struct Watch<K> {
    source: Source,
    view: PhantomData<fn() -> K>,
}

/// A [`Watch`] that knows how to get from its objects to keys of type `T`.
#[must_use]
pub struct Route<T> {
    pub(in crate::controller) source: Source,
    pub(in crate::controller) target: Target,
    key: PhantomData<fn() -> T>,
}

impl Watch<()> {
    /// Every cached object of `K`'s kind.
    pub fn of<K: Typed>() -> Watch<K> {
        let mut watch = Watch::new(kind_of::<K>());
        watch.source.rights = Some(Box::new(Rights::to_read::<K>()));
        watch
    }

    /// Every cached object of a kind known at run time.
    pub fn dynamic(kind: Kind) -> Watch<DynamicObject> {
        Watch::new(kind)
    }
}

impl<K: View> Watch<K> {
    fn new(kind: Kind) -> Self {
        Self {
            source: Source::new::<Metadata>(kind),
            view: PhantomData,
        }
    }

    /// Only the objects that match. Entering and leaving the query count as changes.
    pub fn matching(mut self, query: Query) -> Self {
        self.source.narrow(query);
        self
    }

    /// Only the changes that pass.
    pub fn filter(mut self, predicate: Predicate) -> Self {
        self.source.filter(predicate);
        self
    }

    /// The controller counts as synced without this kind, whose CRD may never be installed.
    pub fn optional(mut self) -> Self {
        self.source.is_optional = true;
        self
    }

    /// A change reruns the object's controlling owner.
    pub fn to_owner(self) -> Route<Key> {
        self.to(Target::Owners {
            only_controller: true,
        })
    }

    /// A change reruns each of the object's owners.
    pub fn to_every_owner(self) -> Route<Key> {
        self.to(Target::Owners {
            only_controller: false,
        })
    }

    /// A change reruns the keys that `mapper` gives for the old state and for the new one.
    ///
    /// A mapper that fails is tried again with backoff. It can read, untracked, and cannot write.
    pub fn map<T: CustomKey>(self, mapper: impl Handler<Object<K>, Vec<T>>) -> Route<T> {
        self.to(Target::Mapped(Box::new(move |object, context| {
            let keys = mapper.handle(object.into_view(), context);
            Box::pin(keys.map_ok(|keys| keys.into_iter().map(Key::erase).collect()))
        })))
    }

    fn to<T>(self, target: Target) -> Route<T> {
        Route {
            source: self.source,
            target,
            key: PhantomData,
        }
    }
}

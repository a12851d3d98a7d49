//! The objects of one kind, and finding their cache.

use std::{any::TypeId, marker::PhantomData, sync::Arc};

use trimtab_query::{Kind, Query};
use trimtab_store::{IndexFn, Kept, View};

use super::{Client, Name, Settings};
use crate::{
    Error, Result, Typed,
    cache::{KindCache, Subscription},
    kind_of,
};

/// The objects of one kind, viewed as `K`. From [`Client::of`] or [`Client::dynamic`].
pub struct Objects<K> {
    pub(super) client: Client,
    kind: Which,
    view: PhantomData<fn() -> K>,
}

#[derive(Clone)]
enum Which {
    /// Found by type, which spares each read building and hashing the kind's names.
    Typed(TypeId, fn() -> Kind),
    Dynamic(Arc<Kind>),
}

impl<K> Clone for Objects<K> {
    fn clone(&self) -> Self {
        self.view()
    }
}

impl<K> Objects<K> {
    pub(super) fn typed(client: Client) -> Self
    where
        K: Typed,
    {
        Self {
            client,
            kind: Which::Typed(TypeId::of::<K>(), kind_of::<K>),
            view: PhantomData,
        }
    }

    pub(super) fn dynamic(client: Client, kind: Kind) -> Self {
        Self {
            client,
            kind: Which::Dynamic(Arc::new(kind)),
            view: PhantomData,
        }
    }

    /// The same objects, decoded as another type: [`Metadata`](crate::Metadata),
    /// `serde_json::Value`, or any struct with some of the kind's fields.
    pub fn view<V>(&self) -> Objects<V> {
        self.through(self.client.clone())
    }

    /// The group, version and kind.
    pub fn kind(&self) -> Kind {
        match &self.kind {
            Which::Typed(_, kind) => kind(),
            Which::Dynamic(kind) => Kind::clone(kind),
        }
    }

    /// The same kind through another client.
    pub(crate) fn through<V>(&self, client: Client) -> Objects<V> {
        Objects {
            client,
            kind: self.kind.clone(),
            view: PhantomData,
        }
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.client.settings
    }

    pub(crate) async fn open(&self) -> Result<Arc<KindCache>> {
        let cache = self.client.cache();
        let (opened, view) = match &self.kind {
            Which::Typed(view, _) => (cache.by_type(*view), Some(*view)),
            Which::Dynamic(kind) => (cache.by_kind(kind), None),
        };
        match opened {
            Some(opened) => Ok(opened),
            None => Box::pin(cache.open(&self.kind(), view)).await,
        }
    }

    /// The name as the store has it: with a namespace exactly if the kind has them.
    pub(crate) fn qualify<'a>(&'a self, kind: &KindCache, name: Name<'a>) -> Result<Name<'a>> {
        if name.name.is_empty() {
            return Err(Error::invalid(kind.kind(), "the name is empty"));
        }
        Ok(Name {
            namespace: self.qualify_namespace(kind, name)?,
            ..name
        })
    }

    pub(super) fn qualify_namespace<'a>(
        &'a self,
        kind: &KindCache,
        name: Name<'a>,
    ) -> Result<&'a str> {
        let default = self.settings().default_namespace.as_deref().unwrap_or("");
        match (kind.resource().namespaced, name.namespace, default) {
            (false, ..) => Ok(""),
            (true, "", "") => {
                let problem = format!("{:?} needs a namespace: give (namespace, name)", name.name);
                Err(Error::invalid(kind.kind(), problem))
            }
            (true, "", namespace) | (true, namespace, _) => Ok(namespace),
        }
    }
}

impl<K: View> Objects<K> {
    /// Lets queries through any view of the kind use `name` as a field, whose values for an
    /// object are what `function` returns. Labels, paths and owners need no such call.
    ///
    /// It can be called at any time, and again with the same name. `function` must depend on
    /// nothing but the object.
    pub fn add_index<F, I>(&self, name: &str, function: F)
    where
        F: Fn(&K) -> I + Send + Sync + 'static,
        I: IntoIterator<Item: Into<String>>,
    {
        self.client
            .cache()
            .add_index(self.kind(), name, IndexFn::new(function));
    }

    /// Follows the answer of `query` as it changes.
    pub fn subscribe(&self, query: &Query) -> Subscription<K> {
        let cache = self.client.cache().clone();
        Subscription::new(cache, self.kind(), query.clone(), Kept::check_view::<K>)
    }
}

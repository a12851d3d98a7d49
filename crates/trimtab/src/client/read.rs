//! Reads: from the cache where it can answer in full, else from the server.

use std::sync::Arc;

use trimtab_query::{Filter, Key, Query};
use trimtab_store::{Decoded, Kept, Object, Store, View};

use super::{Name, Objects, live};
use crate::{
    Error, Result, api,
    cache::{KindCache, Range, Want},
};

type StoreResult<T> = Result<T, trimtab_store::Error>;

impl<K: View> Objects<K> {
    /// The object with this name, decoded. `None` means that it does not exist: every other
    /// reason for having no answer is an error.
    pub async fn get(&self, name: impl Into<Name<'_>>) -> Result<Option<Decoded<K>>> {
        let name = name.into();
        // A reconcile comes back to an object mostly because it has changed.
        let decode = |object: Object<K>| match self.settings().tracking {
            Some(_) => object.decode_sparingly(),
            None => object.decode(),
        };
        Ok(self.find(name).await?.map(decode).transpose()?)
    }

    /// As [`get`](Self::get), where absence is an error that names the object.
    pub async fn require(&self, name: impl Into<Name<'_>>) -> Result<Decoded<K>> {
        let name = name.into();
        match self.get(name).await? {
            Some(found) => Ok(found),
            None => {
                let name = self.qualify(&*self.open().await?, name)?;
                Err(Error::not_found(&self.kind(), name))
            }
        }
    }

    /// As [`get`](Self::get), without decoding.
    pub async fn find(&self, name: impl Into<Name<'_>>) -> Result<Option<Object<K>>> {
        let name = name.into();
        let kind = self.open_to_read().await?;
        let name = self.qualify(&kind, name)?;
        let key = Range::Name(name.namespace, name.name);
        let answer = |store: &Store| Ok(store.get(name.namespace, name.name).map(Object::view));
        let is_watched = match self.read_cache(&kind, Want::Range(key), answer).await {
            Ok(Some(None)) if kind.is_filtered() => {
                if Box::pin(is_name_in_scope(&kind, name)).await? {
                    return Ok(None);
                }
                go_live(&kind, kind.outside_scope(key))?;
                true
            }
            Ok(Some(found)) => return Ok(found),
            Ok(None) => false,
            // The right to get does not come with the rights to list and watch.
            Err(error)
                if error.is_forbidden() || error.api_says(api::Error::is_method_not_allowed) =>
            {
                true
            }
            Err(error) => return Err(error),
        };
        self.poll_later();
        let found = Box::pin(live::get(&kind, name)).await?;
        if is_watched {
            kind.note_fetched(key, found.as_ref());
        }
        Ok(found.map(Object::into_view))
    }

    /// Every object that matches, in the server's order. An object that does not fit `K` is in
    /// the list like any other, and fails when it is decoded.
    pub async fn list(&self, query: &Query) -> Result<Vec<Object<K>>> {
        let objects = self.answer(query, Store::select).await?;
        Ok(objects.into_iter().map(Object::into_view).collect())
    }

    /// Every object that matches among those that the kind's [`Scope`](crate::Scope) and the
    /// cache's namespaces admit. It fails if any of those namespaces cannot be read.
    pub async fn list_within_scope(&self, query: &Query) -> Result<Vec<Object<K>>> {
        let kind = self.open_to_read().await?;
        self.list(&query.clone().and(kind.scope_query())).await
    }

    /// How many objects match.
    pub async fn count(&self, query: &Query) -> Result<usize> {
        self.answer(query, Store::count).await
    }

    /// The query as it applies to this kind, with its aliases and paths checked.
    #[doc(hidden)]
    pub async fn filter(&self, query: &Query) -> Result<Filter> {
        Ok(self.resolve(query).await?.1)
    }

    /// The path, alias or index name as it applies to this kind, checked like a query's.
    #[doc(hidden)]
    pub async fn key(&self, path: &str) -> Result<Key> {
        let kind = self.open_to_read().await?;
        kind.resolve(|dialect| Query::resolve_key(path, dialect))
            .await
    }

    pub(super) async fn resolve(&self, query: &Query) -> Result<(Arc<KindCache>, Filter)> {
        let kind = self.open_to_read().await?;
        let filter = kind.resolve(|dialect| query.resolve(dialect)).await;
        Ok((kind, filter.inspect_err(|_| self.poll_later())?))
    }

    pub(super) async fn answer<T>(
        &self,
        query: &Query,
        answer: impl Fn(&Store, &Filter) -> StoreResult<T> + Sync,
    ) -> Result<T> {
        let (kind, filter) = self.resolve(query).await?;
        let cached = self.read_cache(&kind, Want::Filter(&filter), |store| answer(store, &filter));
        if let Some(answer) = cached.await? {
            return Ok(answer);
        }
        self.poll_later();
        let (matching, _) = Box::pin(live::load(&kind, &filter)).await?;
        Ok(answer(&matching, &Filter::everything())?)
    }

    /// `None` if the server has to answer.
    pub(super) async fn read_cache<T>(
        &self,
        kind: &Arc<KindCache>,
        want: Want<'_>,
        answer: impl Fn(&Store) -> StoreResult<T> + Sync,
    ) -> Result<Option<T>> {
        if self.settings().reads_live {
            return Ok(None);
        }
        if let Err(not_kept) = kind.check_kept(Kept::check_view::<K>, want) {
            return go_live(kind, not_kept).map(|()| None);
        }
        match kind
            .read(want, self.settings().tracking.as_ref(), answer)
            .await
        {
            Err(outside @ Error::OutsideScope { .. }) => go_live(kind, outside).map(|()| None),
            read => read.map(Some),
        }
    }

    pub(super) async fn open_to_read(&self) -> Result<Arc<KindCache>> {
        self.open().await.inspect_err(|_| self.poll_later())
    }

    /// No watch follows this read, so its reconcile is rerun by a timer.
    pub(super) fn poll_later(&self) {
        if let Some(tracking) = &self.settings().tracking {
            tracking.reads.poll_later();
        }
    }
}

/// Fails with `reason` where the scope does not allow a live read.
pub(super) fn go_live(kind: &KindCache, reason: Error) -> Result<()> {
    if kind.refuses_outside() {
        Err(reason)
    } else {
        Ok(())
    }
}

/// Whether the scope's selectors would match any object with this name.
async fn is_name_in_scope(kind: &KindCache, name: Name<'_>) -> Result<bool> {
    let query = Query::new().named(name.name);
    let query = if name.namespace.is_empty() {
        query
    } else {
        query.namespace(name.namespace)
    };
    Ok(kind.scope_covers(&kind.resolve(|dialect| query.resolve(dialect)).await?))
}

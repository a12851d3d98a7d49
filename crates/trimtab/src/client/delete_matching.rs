//! Deleting the objects that match a query.
//!
//! The server's `deletecollection` is never used: it ignores terms that it is not sent, and also
//! deletes objects that stop matching while it runs.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trimtab_query::{Clause, Key, Query};
use trimtab_store::{Object, Probe, View};

use super::{Conflicts, DeleteOptions, Deletion, Objects};
use crate::{Error, Result};

const AT_ONCE: usize = 8;

/// Whether an object, in this state, is to be deleted.
pub(crate) type Doomed<'a> = dyn Fn(&Object) -> Result<bool> + Sync + 'a;

impl<K: View> Objects<K> {
    /// Deletes the objects that match on the server, each only while it still does. Returns
    /// them as they were. It stops at the first failure.
    ///
    /// A query that picks whole namespaces, as an empty selector does, is refused: see
    /// [`DeleteOptions::even_everything`].
    pub async fn delete_matching(&self, query: &Query) -> Result<Vec<Object<K>>> {
        self.delete_matching_with(query, &DeleteOptions::new())
            .await
    }

    /// As [`delete_matching`](Self::delete_matching), in this manner.
    pub async fn delete_matching_with(
        &self,
        query: &Query,
        options: &DeleteOptions,
    ) -> Result<Vec<Object<K>>> {
        let live = self.through::<Value>(self.client.untracked().live());
        let (kind, filter) = live.resolve(query).await?;
        if options.has_preconditions() {
            let problem = "a delete by query takes no UID or resourceVersion; put it in the query";
            return Err(Error::invalid(kind.kind(), problem));
        }
        if !options.allows_everything && filter.clauses().iter().any(picks_whole_namespaces) {
            let problem = "this query selects on nothing but namespaces; to delete all that it \
                           matches, pass `DeleteOptions::even_everything`";
            return Err(Error::invalid(kind.kind(), problem));
        }
        let functions = kind.functions();
        let matches = |object: &Object| Ok(Probe::new(object, &functions).matches(&filter)?);
        let listed = live.view().list(query).await?;
        let deleted = live.delete_each(listed, &matches, options).await?;
        Ok(deleted.into_iter().map(Object::into_view).collect())
    }
}

fn picks_whole_namespaces(clause: &Clause) -> bool {
    let mut keys = clause.terms().iter().map(|term| term.key());
    keys.all(|key| *key == Key::Namespace)
}

impl Objects<Value> {
    /// Deletes each object in the state given, or in a later one for which `is_doomed` holds.
    pub(crate) async fn delete_each(
        &self,
        objects: Vec<Object>,
        is_doomed: &Doomed<'_>,
        options: &DeleteOptions,
    ) -> Result<Vec<Object>> {
        let deletions = stream::iter(objects)
            .map(|object| self.delete_while(object, is_doomed, options))
            .buffered(AT_ONCE)
            .boxed();
        let deleted: Vec<_> = deletions.try_collect().await?;
        Ok(deleted.into_iter().flatten().collect())
    }

    async fn delete_while(
        &self,
        mut object: Object,
        is_doomed: &Doomed<'_>,
        options: &DeleteOptions,
    ) -> Result<Option<Object>> {
        let mut conflicts = Conflicts::new(&self.client);
        loop {
            let unchanged = options.clone().if_unchanged(&object);
            match self.delete_with(&object, &unchanged).await {
                Ok(Deletion::Absent) => return Ok(None),
                Ok(_) => return Ok(Some(object)),
                Err(error) => conflicts.wait_or_fail(error).await?,
            }
            match self.refetch(&object).await? {
                Some(now) if is_doomed(&now)? => object = now,
                _ => return Ok(None),
            }
        }
    }
}

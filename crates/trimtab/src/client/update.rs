//! Read, modify, write: without losing another writer's change or a field that the type lacks.

use serde::Serialize;
use serde_json::Value;
use trimtab_query::Kind;
use trimtab_store::{Object, View, wire::ManagedFields};

use super::{
    Conflicts, Name, Objects,
    body::{body_of, name_in},
    decode_copy,
    write::{JSON, STATUS, Write},
};
use crate::{Error, Result, api::Verb, rebase::rebase};

/// Given a whole object and its JSON, returns the JSON that it is to have.
pub(crate) type Edit<'a> = dyn FnMut(&Object, &Value) -> Result<Value> + Send + 'a;

impl<K: View + Serialize> Objects<K> {
    /// Runs `change` on the object and writes the result, unless nothing changed. If another
    /// writer came between, `change` runs again on the new state.
    ///
    /// Fields that `K` lacks are kept, inside list elements too; an edit after which they cannot
    /// be placed is refused. Given an object and not just its name, it never changes a successor
    /// with the same name. If a write may have been applied, `change` is not run again: the error
    /// says [`is_outcome_unknown`](Error::is_outcome_unknown).
    pub async fn update(
        &self,
        name: impl Into<Name<'_>>,
        change: impl FnMut(&mut K) + Send,
    ) -> Result<Object<K>> {
        self.update_at(None, name.into(), change).await
    }

    /// As [`update`](Self::update), through the `status` subresource, which ignores changes to
    /// the spec.
    pub async fn update_status(
        &self,
        name: impl Into<Name<'_>>,
        change: impl FnMut(&mut K) + Send,
    ) -> Result<Object<K>> {
        self.update_at(STATUS, name.into(), change).await
    }

    /// Gives the existing object the fields of `object`, and keeps those that `K` lacks.
    ///
    /// If `object` has a resourceVersion or a UID, it fails with a conflict unless they are current.
    pub async fn replace(&self, object: &K) -> Result<Object<K>> {
        self.replace_at(None, object).await
    }

    /// As [`replace`](Self::replace), through the `status` subresource.
    pub async fn replace_status(&self, object: &K) -> Result<Object<K>> {
        self.replace_at(STATUS, object).await
    }

    async fn update_at(
        &self,
        subresource: Option<&str>,
        name: Name<'_>,
        mut change: impl FnMut(&mut K) + Send,
    ) -> Result<Object<K>> {
        let mut edit = move |current: &Object, raw: &Value| {
            let kind = current.kind();
            let mut typed: K = decode_copy(current, ManagedFields::Skip)?;
            let before = body_of(kind, &typed)?;
            change(&mut typed);
            carry_over(kind, raw, &before, &body_of(kind, &typed)?)
        };
        let (updated, _) = self.view().edit(name, subresource, &mut edit).await?;
        Ok(updated.into_view())
    }

    async fn replace_at(&self, subresource: Option<&str>, object: &K) -> Result<Object<K>> {
        let after = body_of(&self.kind(), object)?;
        let mut edit = |current: &Object, raw: &Value| {
            let before = body_of(
                current.kind(),
                &decode_copy::<K>(current, ManagedFields::Skip)?,
            )?;
            carry_over(current.kind(), raw, &before, &after)
        };
        // The given version is to be compared with the server's, not with the cache's.
        let live = self.through(self.client.untracked().live());
        Ok(live
            .edit(name_in(&after), subresource, &mut edit)
            .await?
            .0
            .into_view())
    }
}

/// `raw` with the edits that turned its typed view `before` into `after`.
pub(crate) fn carry_over(kind: &Kind, raw: &Value, before: &Value, after: &Value) -> Result<Value> {
    rebase(raw, before, after).map_err(|unmatched| Error::invalid(kind, unmatched.to_string()))
}

impl Objects<Value> {
    /// Writes what `edit` makes of the object. Returns its state and whether a write was needed.
    pub(crate) async fn edit(
        &self,
        name: Name<'_>,
        subresource: Option<&str>,
        edit: &mut Edit<'_>,
    ) -> Result<(Object, bool)> {
        let kind = self.open().await?;
        let name = self.qualify(&kind, name)?;
        let is_meant = |found: &Object| name.uid.is_none_or(|uid| uid == found.uid());
        let cached = self.find_for_write(name).await?;
        let mut cached = cached.filter(|found| is_meant(found) && found.kept().is_none());
        let mut conflicts = Conflicts::new(&self.client);
        loop {
            let current = match cached.take() {
                // The cache may not have the object yet.
                None => self.fetch(name).await?.filter(is_meant),
                cached => cached,
            };
            let current = current.ok_or_else(|| Error::not_found(kind.kind(), name))?;
            let raw: Value = decode_copy(&current, ManagedFields::Skip)?;
            let mut body = edit(&current, &raw)?;
            let is_conditional_on_other_state = pin(&mut body, &raw);
            if body == raw {
                return Ok((current, false));
            }
            let write = Write {
                subresource,
                ..Write::new(Verb::Update, name, JSON, body.to_string().into_bytes())
            };
            match Box::pin(self.write_object(&kind, write)).await {
                Ok(written) => return Ok((written.into_view(), true)),
                // The conflict may be with this very write, whose first reply was lost.
                Err(error) if error.is_outcome_unknown() => return Err(error),
                Err(error) if is_conditional_on_other_state => return Err(error),
                Err(error) => conflicts.wait_or_fail(error).await?,
            }
        }
    }
}

/// Makes the write conditional on the state that was read, unless `body` names another, which is
/// what this returns. The server's other fields go in too, so that their absence is no change.
fn pin(body: &mut Value, raw: &Value) -> bool {
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else {
        return false;
    };
    let mut restore = |field: &str| {
        let current = raw["metadata"].get(field)?;
        let given = metadata.entry(field).or_insert(Value::Null);
        if given.is_null() || given == "" {
            given.clone_from(current);
        }
        Some(given != current)
    };
    for field in ["namespace", "creationTimestamp", "generation"] {
        restore(field);
    }
    ["uid", "resourceVersion"]
        .map(restore)
        .contains(&Some(true))
}

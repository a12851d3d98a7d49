//! Reading the state that a write is based on, with every field, whatever the cache keeps.

use std::any::type_name;

use serde::de::DeserializeOwned;
use trimtab_store::{Metadata, Object, View, wire::ManagedFields};

use super::{Name, Objects};
use crate::{Error, Result};

impl<K: View> Objects<K> {
    /// The object, of which the cache may keep only some fields. The read is tracked, but the
    /// echo of a write that follows it is no news. A scope cannot refuse it.
    pub(crate) async fn find_for_write(&self, name: Name<'_>) -> Result<Option<Object>> {
        let client = self.client.for_drift();
        match self.through::<Metadata>(client.clone()).find(name).await {
            Err(
                Error::OutsideScope { .. } | Error::Store(trimtab_store::Error::NotKept { .. }),
            ) => Box::pin(self.through(client.live()).find(name)).await,
            found => found,
        }
    }

    /// `object`, or if the cache has cut it down, what the server has under its name.
    pub(crate) async fn complete(&self, object: Object) -> Result<Option<Object>> {
        match object.kept() {
            Some(_) => self.fetch((&object).into()).await,
            None => Ok(Some(object)),
        }
    }

    /// This very object as the server has it now. A successor with its name counts as none.
    pub(crate) async fn refetch(&self, object: &Object) -> Result<Option<Object>> {
        let now = self.fetch(object.into()).await?;
        Ok(now.filter(|now| now.uid() == object.uid()))
    }

    /// The object as the server has it now. The read is not tracked.
    pub(super) async fn fetch(&self, name: Name<'_>) -> Result<Option<Object>> {
        Box::pin(self.through(self.client.untracked().live()).find(name)).await
    }
}

/// A copy of the caller's own, which takes no room among the remembered views.
pub(crate) fn decode_copy<T: DeserializeOwned>(
    object: &Object,
    managed_fields: ManagedFields,
) -> Result<T> {
    let expanded = object.expand()?;
    let decoded = expanded.encoded().decode(object.kind(), managed_fields);
    decoded.map_err(|reason| {
        Error::Store(trimtab_store::Error::Undecodable {
            kind: object.kind().kind.clone(),
            object: object.key().into(),
            view: type_name::<T>().into(),
            reason: reason.to_string(),
        })
    })
}

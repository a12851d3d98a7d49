//! The most common calls of [`Objects`](super::Objects), without naming the kind first.

use serde::Serialize;
use trimtab_query::Query;
use trimtab_store::{Decoded, Object};

use super::{Client, Deletion, Name, Patch};
use crate::{Result, Typed};

impl Client {
    /// See [`Objects::get`](super::Objects::get).
    pub async fn get<K: Typed>(&self, name: impl Into<Name<'_>>) -> Result<Option<Decoded<K>>> {
        self.of().get(name).await
    }

    /// See [`Objects::require`](super::Objects::require).
    pub async fn require<K: Typed>(&self, name: impl Into<Name<'_>>) -> Result<Decoded<K>> {
        self.of().require(name).await
    }

    /// See [`Objects::list`](super::Objects::list).
    pub async fn list<K: Typed>(&self, query: &Query) -> Result<Vec<Object<K>>> {
        self.of().list(query).await
    }

    /// See [`Objects::count`](super::Objects::count).
    pub async fn count<K: Typed>(&self, query: &Query) -> Result<usize> {
        self.of::<K>().count(query).await
    }

    /// See [`Objects::create`](super::Objects::create).
    pub async fn create<K: Typed + Serialize>(&self, object: &K) -> Result<Object<K>> {
        self.of().create(object).await
    }

    /// See [`Objects::update`](super::Objects::update).
    pub async fn update<K: Typed + Serialize>(
        &self,
        name: impl Into<Name<'_>>,
        change: impl FnMut(&mut K) + Send,
    ) -> Result<Object<K>> {
        self.of().update(name, change).await
    }

    /// See [`Objects::replace`](super::Objects::replace).
    pub async fn replace<K: Typed + Serialize>(&self, object: &K) -> Result<Object<K>> {
        self.of().replace(object).await
    }

    /// See [`Objects::apply`](super::Objects::apply).
    pub async fn apply<K: Typed + Serialize>(&self, object: &K) -> Result<Object<K>> {
        self.of().apply(object).await
    }

    /// See [`Objects::patch`](super::Objects::patch).
    pub async fn patch<K: Typed>(
        &self,
        name: impl Into<Name<'_>>,
        patch: &Patch,
    ) -> Result<Object<K>> {
        self.of().patch(name, patch).await
    }

    /// See [`Objects::delete`](super::Objects::delete).
    pub async fn delete<K: Typed>(&self, name: impl Into<Name<'_>>) -> Result<Deletion<K>> {
        self.of().delete(name).await
    }
}

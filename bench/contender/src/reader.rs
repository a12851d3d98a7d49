use anyhow::Result;

use crate::protocol::{Filter, Name};

/// A synced cache, read as one Rust type. Only `get`, `list` and `decode` are timed.
pub trait Reader: Sync {
    /// What a read returns for each object.
    type Handle;
    /// A name, in the form that the cache takes.
    type Key: Sync;
    /// A filter, in the form that the cache takes.
    type Query: Sync;

    /// Converts a name.
    fn key(&self, name: &Name) -> Self::Key;

    /// Converts a filter.
    fn query(&self, filter: &Filter) -> Result<Self::Query>;

    /// Gets one object.
    fn get(&self, key: &Self::Key) -> impl Future<Output = Result<Option<Self::Handle>>>;

    /// Lists the objects that match.
    fn list(&self, query: &Self::Query) -> impl Future<Output = Result<Vec<Self::Handle>>>;

    /// The object's namespace, name and resourceVersion. It must not decode the object.
    fn identity(handle: &Self::Handle) -> [impl AsRef<str>; 3];

    /// Decodes the object and drops the result. Does nothing where handles are decoded objects.
    fn decode(_handle: &Self::Handle) -> Result<()> {
        Ok(())
    }

    /// The running totals of a cache that decodes lazily, and `None` for any other.
    fn decodes(&self) -> Option<Decodes> {
        None
    }
}

/// How often a decode was remembered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decodes {
    /// Decodes that were remembered.
    pub hits: u64,
    /// Decodes that were not.
    pub misses: u64,
}

//! What a query needs to know of a kind.

use crate::{Kind, Path, Schema, Zero};

/// What is known of the kind that a query is asked of.
pub trait Dialect {
    /// The kind itself.
    fn kind(&self) -> &Kind;

    /// Whether its objects live in namespaces.
    fn namespaced(&self) -> bool;

    /// Whether an index function has this name. The name then serves as a field label. It wins
    /// over a path, but not over a label that the server has built in.
    fn has_index(&self, name: &str) -> bool;

    /// The kind's schema, or `None` if it has not been fetched yet. Only terms that need it fail
    /// without it, with [`Error::SchemaNeeded`](crate::Error::SchemaNeeded).
    fn schema(&self) -> Option<&Schema>;

    /// The zero of a built-in kind's non-pointer number or boolean at `path`.
    fn zero(&self, path: &Path) -> Option<Zero>;

    /// The server's minor version: 34 for Kubernetes 1.34. While it is unknown, the server is sent
    /// only the labels that every supported release accepts.
    fn server_minor(&self) -> Option<u32> {
        None
    }
}

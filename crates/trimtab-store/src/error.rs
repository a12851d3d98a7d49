//! What can go wrong in a store.

/// Why an object could not be stored, read or matched. No variant holds an object's contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a Kubernetes object.
    #[error("the server sent a malformed {kind}: {reason}")]
    Malformed {
        /// The kind that was expected.
        kind: String,
        /// What is wrong with the bytes.
        reason: String,
    },
    /// The object exists but does not fit the type or index function that reads it.
    #[error("{kind} {object} cannot be read as {view}: {reason}")]
    Undecodable {
        /// The object's kind.
        kind: String,
        /// `namespace/name`, or the name alone for a cluster-scoped object.
        object: String,
        /// The Rust type, path or index.
        view: String,
        /// Which field does not fit.
        reason: String,
    },
    /// The store keeps only some fields of this kind, and the read needs others.
    #[error(
        "{wanted} needs fields of {kind} that the cache does not keep; \
         widen the kind's scope or read it live"
    )]
    NotKept {
        /// The kind that is kept in part.
        kind: String,
        /// The Rust type or path that was asked for.
        wanted: String,
    },
    /// The text did not come from [`Cursor`](crate::Cursor)'s `Display`.
    #[error("not a cursor: pass the text of the previous page's cursor unchanged")]
    BadCursor,
}

//! The one error type that reads, writes and reconciles share.

use std::fmt;

use crate::{StoreError, api};

/// A result with trimtab's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a read or a write failed.
///
/// Only [`is_not_found`](Self::is_not_found) says that an object does not exist. A read that
/// cannot be answered in full is one of the other errors, never an empty answer.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query is malformed, or names a field that the kind does not have.
    #[error(transparent)]
    Query(#[from] trimtab_query::Error),
    /// The server refused a request, or could not be reached.
    #[error(transparent)]
    Api(#[from] api::Error),
    /// An object does not fit the type that reads it, or the cache does not keep a field.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The cache has not loaded these objects yet, or lost touch with the server too long ago.
    #[error("the cache of {kind} {scope} is not in step with the server{}", because(.cause))]
    NotSynced {
        /// The kind's name.
        kind: String,
        /// The namespace or name, in words.
        scope: String,
        /// The last thing that went wrong, if anything did.
        cause: Option<Box<Error>>,
    },
    /// The read reaches beyond the kind's declared [`Scope`](crate::Scope).
    #[error("{kind} {wanted} is outside the cached scope; widen the scope or read it live")]
    OutsideScope {
        /// The kind's name.
        kind: String,
        /// What was asked for, in words.
        wanted: String,
    },
    /// A scope was declared for a kind that is already being cached.
    #[error("{kind} is already cached; declare its scope before the first read")]
    ScopeTooLate {
        /// The kind's name.
        kind: String,
    },
    /// An object that had to exist does not.
    #[error("{kind} {object} does not exist")]
    NotFound {
        /// The kind's name.
        kind: String,
        /// `namespace/name`, or the name alone for a cluster-scoped object.
        object: String,
    },
    /// An object has a child's name, and is not the reconciled object's.
    #[error("{kind} {object} already exists, and {}", whose(.owner))]
    NotOwned {
        /// The kind's name.
        kind: String,
        /// `namespace/name`, or the name alone for a cluster-scoped object.
        object: String,
        /// Its owner in words, if it has one.
        owner: Option<String>,
    },
    /// A wait reached its deadline.
    #[error("{kind} {awaited} did not reach the awaited state in {after:.1?}")]
    TimedOut {
        /// The kind's name.
        kind: String,
        /// The object or the query.
        awaited: String,
        /// How long was waited.
        after: std::time::Duration,
    },
    /// The call cannot be carried out as it was made. Nothing was sent.
    #[error("{kind}: {problem}")]
    Invalid {
        /// The kind's name.
        kind: String,
        /// What is wrong, and what to do instead.
        problem: String,
    },
    /// A manager cannot run as it was set up.
    #[error("{problem}")]
    Setup {
        /// What is wrong, and what to do instead.
        problem: String,
    },
}

// This is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn because(cause: &Option<Box<Error>>) -> String {
    cause
        .as_ref()
        .map(|cause| format!(": {cause}"))
        .unwrap_or_default()
}

fn whose(owner: &Option<String>) -> String {
    match owner {
        Some(owner) => format!("belongs to {owner}"),
        None => "was not made by this controller; `adopt` would take it over".into(),
    }
}

impl Error {
    /// The named object does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound { .. }) || self.api_says(api::Error::is_not_found)
    }

    /// The server does not have the kind, for instance because its CRD is not installed.
    pub fn is_no_such_kind(&self) -> bool {
        self.api_says(api::Error::is_no_such_kind)
    }

    /// The object changed since it was read, or a precondition failed.
    pub fn is_conflict(&self) -> bool {
        self.api_says(api::Error::is_conflict)
    }

    /// A create found the name taken.
    pub fn is_already_exists(&self) -> bool {
        self.api_says(api::Error::is_already_exists)
    }

    /// The caller lacks a right. The message names the verb, the resource and the scope.
    pub fn is_forbidden(&self) -> bool {
        self.api_says(api::Error::is_forbidden)
    }

    /// The server asks for fewer requests, or a disruption budget forbids an eviction for now.
    pub fn is_throttled(&self) -> bool {
        self.api_says(api::Error::is_throttled)
    }

    /// The write failed, but may have been applied.
    pub fn is_outcome_unknown(&self) -> bool {
        self.api_says(api::Error::is_outcome_unknown)
    }

    pub(crate) fn api_says(&self, test: impl FnOnce(&api::Error) -> bool) -> bool {
        matches!(self, Self::Api(error) if test(error))
    }

    pub(crate) fn setup(problem: impl Into<String>) -> Self {
        Self::Setup {
            problem: problem.into(),
        }
    }

    pub(crate) fn not_found(kind: &trimtab_query::Kind, object: impl fmt::Display) -> Self {
        Self::NotFound {
            kind: kind.kind.clone(),
            object: object.to_string(),
        }
    }

    pub(crate) fn invalid(kind: &trimtab_query::Kind, problem: impl Into<String>) -> Self {
        Self::Invalid {
            kind: kind.kind.clone(),
            problem: problem.into(),
        }
    }
}

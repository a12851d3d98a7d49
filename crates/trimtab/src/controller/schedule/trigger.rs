//! Why a key runs.

use std::fmt;

use trimtab_store::Object;

use super::echoes::Mark;

/// One reason for a run. From [`Context::triggers`](crate::Context::triggers).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trigger {
    /// What happened.
    pub cause: Cause,
    /// The object that it happened to, as it was then.
    pub object: Option<Object>,
    /// Whether the change was this controller's own write.
    pub is_own_write: bool,
    pub(in crate::controller) mark: Option<Mark>,
}

/// What happened to cause a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The controller started, or became the leader.
    Start,
    /// The object was created, or began to match.
    Created,
    /// The object changed.
    Changed,
    /// The object is gone, or no longer matches.
    Gone,
    /// Something that an earlier run read changed.
    Read,
    /// A watch behind an earlier read failed or recovered, or the cached namespaces changed.
    Cache,
    /// An owned or watched object changed.
    Watched,
    /// A stream named the key.
    Stream,
    /// [`Action::After`](crate::Action::After) or [`every`](crate::controller::Builder::every) fell due.
    Timer,
    /// An earlier run read something that no watch follows.
    Poll,
    /// The backoff has passed.
    Retry,
    /// A periodic [`resync`](crate::controller::Builder::resync).
    Resync,
}

impl Cause {
    /// In the order of declaration.
    pub(in crate::controller) const ALL: [Self; 12] = [
        Self::Start,
        Self::Created,
        Self::Changed,
        Self::Gone,
        Self::Read,
        Self::Cache,
        Self::Watched,
        Self::Stream,
        Self::Timer,
        Self::Poll,
        Self::Retry,
        Self::Resync,
    ];

    /// Its name in logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Gone => "gone",
            Self::Read => "read",
            Self::Cache => "cache",
            Self::Watched => "watched",
            Self::Stream => "stream",
            Self::Timer => "timer",
            Self::Poll => "poll",
            Self::Retry => "retry",
            Self::Resync => "resync",
        }
    }
}

impl From<Cause> for Trigger {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            object: None,
            is_own_write: false,
            mark: None,
        }
    }
}

/// Prints `read: Secret shop/password@812`.
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.as_str())?;
        if let Some(object) = &self.object {
            write!(f, ": {object:?}")?;
        }
        f.write_str(if self.is_own_write {
            " (own write)"
        } else {
            ""
        })
    }
}

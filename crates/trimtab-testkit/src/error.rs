//! What can go wrong in the kit.

use std::{fmt, io, path::Path, path::PathBuf, time::Duration};

/// The result of the kit's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the kit. `Debug` prints the message, so that `unwrap` in a test shows a readable log.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file, process or socket operation failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
    /// A program could not be found or installed.
    #[error(
        "cannot provide {program}: {reason}. To use your own binaries, set KUBEBUILDER_ASSETS to their folder"
    )]
    Provision {
        /// The program's name.
        program: &'static str,
        /// Why not.
        reason: String,
    },
    /// A server exited or did not become ready.
    #[error("{program} {problem}; its last log lines:\n{log}")]
    Start {
        /// The program's name.
        program: &'static str,
        /// What happened.
        problem: String,
        /// The end of its log.
        log: String,
    },
    /// Another control plane runs in the chosen folder.
    #[error("another control plane runs in {0}; stop it or choose another folder")]
    FolderInUse(PathBuf),
    /// The chosen folder holds other things.
    #[error("{0} has files that are not a control plane's; choose a new or empty folder")]
    ForeignFolder(PathBuf),
    /// A manifest cannot be read or applied.
    #[error("{origin}: {reason}")]
    Manifest {
        /// The file or object.
        origin: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The server did not reach a state in time.
    #[error("waited {limit:?} for {what}; last state: {last}")]
    Timeout {
        /// The awaited state.
        what: String,
        /// How long it was awaited.
        limit: Duration,
        /// What was last seen.
        last: String,
    },
    /// The cluster that `USE_EXISTING_CLUSTER` asks for cannot be used, or not for this.
    #[error("USE_EXISTING_CLUSTER is set: {0}")]
    ExistingCluster(String),
    /// etcd refused a request.
    #[error("cannot compact etcd: {0}")]
    Compact(String),
    /// A key or certificate could not be made or read.
    #[error("cannot prepare credentials: {0}")]
    Credentials(String),
    /// A request to the API server failed.
    #[error(transparent)]
    Kube(#[from] kube::Error),
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action: action.into(),
            cause,
        }
    }

    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        Self::io(format!("{verb} {}", path.display()))
    }

    pub(crate) fn credentials(cause: impl fmt::Display) -> Self {
        Self::Credentials(cause.to_string())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Fails the calling test, for the conveniences that return no `Result`.
#[expect(clippy::panic, reason = "a panic is how a test fails")]
#[track_caller]
pub(crate) fn fail_test(message: impl fmt::Display) -> ! {
    panic!("{message}")
}

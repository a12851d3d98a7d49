//! What can go wrong, and the questions that callers ask of it.

use std::{fmt, sync::Arc, time::Duration};

use kube::core::Status;
use trimtab_query::Kind;

/// The result of a call to the server.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What was being asked of the server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// The verb, as RBAC spells it.
    pub verb: &'static str,
    /// `plural.group/subresource`, or the path of a discovery or OpenAPI document.
    pub resource: String,
    /// The namespace, if one was addressed.
    pub namespace: Option<String>,
    /// The object, if one was addressed.
    pub name: Option<String>,
    /// The call spanned every namespace.
    pub all_namespaces: bool,
    /// Some attempt at this write may have been applied.
    pub outcome_unknown: bool,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in namespace {namespace:?}")?;
        }
        if self.all_namespaces {
            f.write_str(" in all namespaces")?;
        }
        if self.outcome_unknown {
            f.write_str(" (it may have been applied)")?;
        }
        Ok(())
    }
}

/// A failed call. The `is_*` methods classify it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration cannot be found or used.
    #[error("{reason}")]
    Config {
        /// The file or setting, and its fault.
        reason: String,
    },
    /// The server does not serve this kind.
    #[error("the server has no kind {name:?}{}", hint(.nearest))]
    NoSuchKind {
        /// The kind, as it was asked for.
        name: String,
        /// A served kind with a similar name.
        nearest: Option<String>,
    },
    /// The kind was not found, but an API that may have it is down.
    #[error("cannot tell whether the server has a kind {name:?} while {} is unavailable{}", .unavailable.join(", "), hint(.nearest))]
    Undiscovered {
        /// The kind, as it was asked for.
        name: String,
        /// The API versions that do not answer.
        unavailable: Vec<String>,
        /// A served kind with a similar name.
        nearest: Option<String>,
    },
    /// The request does not address anything that could exist.
    #[error("cannot {call}: {reason}")]
    BadRequest {
        /// What was asked.
        call: Box<Call>,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The server answered with a failure, as an HTTP status or in a watch.
    #[error("cannot {call}: {} ({})", .status.message, .status.code)]
    Refused {
        /// What was asked.
        call: Box<Call>,
        /// The answer. A plain-text answer is its message.
        status: Arc<Status>,
    },
    /// The server could not be reached, or the connection broke.
    #[error("cannot {call}: {cause}")]
    Connection {
        /// What was asked.
        call: Box<Call>,
        /// The chain of causes.
        cause: String,
    },
    /// The deadline passed, or the connection fell silent.
    #[error("cannot {call}: no answer from the server in {after:.1?}")]
    TimedOut {
        /// What was asked.
        call: Box<Call>,
        /// How long was waited.
        after: Duration,
    },
    /// The reply is cut short, too large or not what the protocol promises.
    #[error("cannot {call}: the server's reply {reason}")]
    BadReply {
        /// What was asked.
        call: Box<Call>,
        /// What is wrong with the reply, without quoting it.
        reason: String,
    },
    /// An object did not fit the protobuf schema. The kind is now fetched as JSON.
    #[error("{kind} is now fetched as JSON: list or watch it again")]
    FormatChanged {
        /// The kind.
        kind: Kind,
    },
    /// The write was not sent, because this process no longer leads.
    #[error("cannot {call}: this process may no longer write")]
    Fenced {
        /// What was asked.
        call: Box<Call>,
    },
}

fn hint(nearest: &Option<String>) -> String {
    nearest
        .as_ref()
        .map(|name| format!("; did you mean {name:?}?"))
        .unwrap_or_default()
}

impl Call {
    pub(super) fn bad_request(&self, reason: &'static str) -> Error {
        Error::BadRequest {
            call: self.boxed(),
            reason,
        }
    }

    pub(super) fn refused(&self, status: Status) -> Error {
        Error::Refused {
            call: self.boxed(),
            status: Arc::new(status),
        }
    }

    pub(super) fn broken(&self, error: &kube::Error) -> Error {
        Error::Connection {
            call: self.boxed(),
            cause: super::transport::describe(error),
        }
    }

    pub(super) fn timed_out(&self, after: Duration) -> Error {
        Error::TimedOut {
            call: self.boxed(),
            after,
        }
    }

    pub(super) fn bad_reply(&self, reason: impl fmt::Display) -> Error {
        Error::BadReply {
            call: self.boxed(),
            reason: reason.to_string(),
        }
    }

    /// Decodes a JSON reply. serde's messages quote values, so only a position is reported.
    pub(super) fn decode<T: serde::de::DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            self.bad_reply(format_args!(
                "is not the expected JSON at line {line}, column {column}"
            ))
        })
    }

    pub(super) fn boxed(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}

impl Error {
    pub(super) fn config(reason: impl Into<String>) -> Self {
        Self::Config {
            reason: reason.into(),
        }
    }

    pub(super) fn no_such_kind(kind: &Kind) -> Self {
        Self::NoSuchKind {
            name: kind.to_string(),
            nearest: None,
        }
    }

    /// What was being asked, where the error comes from one request.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::BadRequest { call, .. }
            | Self::Refused { call, .. }
            | Self::Connection { call, .. }
            | Self::TimedOut { call, .. }
            | Self::BadReply { call, .. }
            | Self::Fenced { call } => Some(call),
            Self::Config { .. }
            | Self::NoSuchKind { .. }
            | Self::Undiscovered { .. }
            | Self::FormatChanged { .. } => None,
        }
    }

    /// The server's answer, if it refused.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused { status, .. } => Some(status),
            _ => None,
        }
    }

    pub(super) fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    pub(super) fn has_cause(
        &self,
        test: impl Fn(&kube::core::response::StatusCause) -> bool,
    ) -> bool {
        let details = self.status().and_then(|status| status.details.as_ref());
        details.is_some_and(|details| details.causes.iter().any(test))
    }

    /// The named object does not exist. Never true for a missing kind, subresource or namespace.
    pub fn is_not_found(&self) -> bool {
        let Self::Refused { call, status } = self else {
            return false;
        };
        status.code == 404
            && status.details.as_ref().is_some_and(|missing| {
                call.name.as_ref() == Some(&missing.name)
                    && (missing.kind != "namespaces" || call.namespace.is_none())
            })
    }

    /// The server does not serve the kind. Never true for an outage.
    pub fn is_no_such_kind(&self) -> bool {
        matches!(self, Self::NoSuchKind { .. })
    }

    /// A resourceVersion, a precondition or another field manager stood in the way.
    pub fn is_conflict(&self) -> bool {
        self.status().is_some_and(Status::is_conflict)
    }

    /// An object of that name exists.
    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(Status::is_already_exists)
    }

    /// Authorization or admission refused.
    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// The object or the options failed validation.
    pub fn is_invalid(&self) -> bool {
        self.has_code(422)
    }

    /// The resourceVersion or page token is too old: list again from the start.
    pub fn is_expired(&self) -> bool {
        self.has_code(410)
    }

    /// The server has not reached the resourceVersion that was asked for.
    #[doc(hidden)]
    pub fn is_version_too_large(&self) -> bool {
        self.has_cause(|cause| cause.reason == "ResourceVersionTooLarge")
    }

    /// The kind does not have this verb.
    pub fn is_method_not_allowed(&self) -> bool {
        self.has_code(405)
    }

    /// The server, or its etcd, cannot start a watch of this kind with initial events: list instead.
    #[doc(hidden)]
    pub fn is_streaming_unsupported(&self) -> bool {
        self.status().is_some_and(|status| match status.code {
            422 => self.has_cause(|cause| {
                matches!(&*cause.field, "sendInitialEvents" | "resourceVersionMatch")
            }),
            500 => status.message.contains("RequestWatchProgress"),
            _ => false,
        })
    }

    /// The server asks for fewer requests.
    pub fn is_throttled(&self) -> bool {
        self.has_code(429)
    }

    /// See [`Error::FormatChanged`].
    #[doc(hidden)]
    pub fn is_format_changed(&self) -> bool {
        matches!(self, Self::FormatChanged { .. })
    }

    /// See [`Error::Fenced`].
    pub fn is_fenced(&self) -> bool {
        matches!(self, Self::Fenced { .. })
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.status()?.details.as_ref()?.retry_after_seconds;
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }

    /// A write may have been applied, by any of its attempts, whatever the last one says.
    pub fn is_outcome_unknown(&self) -> bool {
        self.call().is_some_and(|call| call.outcome_unknown)
    }
}

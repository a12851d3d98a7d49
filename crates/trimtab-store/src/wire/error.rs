use std::fmt;

use trimtab_query::ReadError;

/// Why an object could not be read. It never quotes a value, which may be a Secret's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The protobuf holds a field that the table lacks, or has with another type.
    #[error("the protobuf table does not know field {number} of {message}: fetch the kind as JSON")]
    UnknownField {
        /// The message that holds the field, such as `core.v1.PodSpec`.
        message: &'static str,
        /// The field's number.
        number: u64,
    },
    /// The bytes are damaged, or nested too deep to follow.
    #[error("cannot read {}: {problem}", place(path))]
    Malformed {
        /// Where, such as `spec.containers[0]`; empty for the object as a whole.
        path: String,
        /// What is wrong there.
        problem: String,
    },
    /// The object is sound, but the Rust type cannot hold it.
    #[error("{} does not fit the Rust type: {problem}", place(path))]
    Mismatch {
        /// Where, such as `spec.replicas`; empty for the object as a whole.
        path: String,
        /// What the type expected there.
        problem: String,
    },
}

fn place(path: &str) -> &str {
    if path.is_empty() { "the object" } else { path }
}

impl Error {
    pub(super) fn malformed(problem: impl Into<String>) -> Self {
        Self::Malformed {
            path: String::new(),
            problem: problem.into(),
        }
    }

    /// Keeps only what serde's message says of the type: the rest quotes the input.
    pub(super) fn mismatch(message: &str) -> Self {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
        let problem = if starts(&["missing field `", "duplicate field `"]) {
            message.to_owned()
        } else if starts(&[
            "invalid type",
            "invalid value",
            "invalid length",
            "unknown ",
        ]) && !message.ends_with("there are no variants")
            && let Some((_, expected)) = message.rsplit_once(", expected ")
        {
            format!("expected {expected}")
        } else {
            "the type refused the value".to_owned()
        };
        Self::Mismatch {
            path: String::new(),
            problem,
        }
    }

    /// Puts one more step in front of the path.
    pub(super) fn under(mut self, step: Step<'_>) -> Self {
        if let Self::Malformed { path, .. } | Self::Mismatch { path, .. } = &mut self {
            let joined = path.is_empty() || path.starts_with('[');
            *path = format!("{step}{}{path}", if joined { "" } else { "." });
        }
        self
    }
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// One step of the path to a fault.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a [u8]),
    Index(usize),
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Key(key) if !key.is_empty() && key.iter().all(u8::is_ascii_alphanumeric) => {
                write!(f, "{}", key.escape_ascii())
            }
            Self::Key(key) => write!(f, "['{}']", key.escape_ascii()),
        }
    }
}

/// An [`Error`] on its way up through serde, boxed so that results stay small.
#[derive(Debug)]
pub(super) struct Fault(Box<Cause>);

#[derive(Debug)]
struct Cause {
    error: Error,
    /// What serde said. It may quote a value, so it ends with the `Fault`. Until then it carries a
    /// serializer's failure through a transcoding.
    verbatim: Option<String>,
}

impl Fault {
    #[cold]
    pub(super) fn malformed(problem: &'static str) -> Self {
        Error::malformed(problem).into()
    }

    #[cold]
    pub(super) fn new(error: Error, verbatim: String) -> Self {
        let verbatim = Some(verbatim);
        Self(Box::new(Cause { error, verbatim }))
    }

    #[cold]
    pub(super) fn under(mut self, step: Step<'_>) -> Self {
        self.0.error = self.0.error.under(step);
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.verbatim {
            Some(message) => f.write_str(message),
            None => self.0.error.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}

impl serde::de::Error for Fault {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        Self::new(Error::mismatch(&message), message)
    }
}

impl From<Error> for Fault {
    #[cold]
    fn from(error: Error) -> Self {
        let verbatim = None;
        Self(Box::new(Cause { error, verbatim }))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.0.error
    }
}

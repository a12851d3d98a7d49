//! What a term reads from an object.

use std::fmt;
use std::sync::Arc;

use smallvec::smallvec;

use crate::extract::Route;
use crate::{Document, Path, ReadError, Step, Value, Values, syntax};

const NAME: [&str; 2] = ["metadata", "name"];
const NAMESPACE: [&str; 2] = ["metadata", "namespace"];
const SOURCE: [&str; 2] = ["source", "component"];
const REPORTER: [&str; 1] = ["reportingComponent"];

/// The source of a term's values. Aliases are resolved, so equal keys can share an index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// `metadata.name`.
    Name,
    /// `metadata.namespace`.
    Namespace,
    /// One label.
    Label(Arc<str>),
    /// Any other path.
    Path(Path),
    /// A named index function, which only its owner can run.
    Index(Arc<str>),
    /// A core Event's `source.component`, or its `reportingComponent` where that is empty.
    EventSource,
    /// A text that is the same for every object of the kind: its `apiVersion` or `kind`.
    Constant(Arc<str>),
}

impl Key {
    /// Reads this key's values. A named index gives none.
    ///
    /// A path with `[]` or `[key=value]` gives one value for each element that it reaches, and so
    /// none for a missing list. Every other key gives exactly one.
    pub fn extract(&self, document: &impl Document) -> Result<Values, ReadError> {
        let fields = |names: &[&str]| Route::fields(names).read(document);
        match self {
            Self::Name => fields(&NAME),
            Self::Namespace => fields(&NAMESPACE),
            Self::Label(key) => fields(&["metadata", "labels", key]),
            Self::Path(path) => Route::path(path).read(document),
            Self::Index(_) => Ok(Values::new()),
            Self::EventSource => {
                let source = fields(&SOURCE)?;
                match source.first() {
                    Some(Value::Text(text)) if !text.is_empty() => Ok(source),
                    _ => fields(&REPORTER),
                }
            }
            Self::Constant(text) => Ok(smallvec![Value::Text((**text).into())]),
        }
    }

    /// The paths that [`extract`](Self::extract) reads.
    pub fn paths(&self) -> Vec<Path> {
        match self {
            Self::Name => vec![Path::of_fields(NAME)],
            Self::Namespace => vec![Path::of_fields(NAMESPACE)],
            Self::Label(key) => vec![Path::of_fields(["metadata", "labels", key])],
            Self::Path(path) => vec![path.clone()],
            Self::EventSource => vec![Path::of_fields(SOURCE), Path::of_fields(REPORTER)],
            Self::Index(_) | Self::Constant(_) => Vec::new(),
        }
    }

    /// Whether an object's metadata is enough to read this key.
    pub fn is_metadata(&self) -> bool {
        match self {
            Self::Name | Self::Namespace | Self::Label(_) | Self::Constant(_) => true,
            Self::Path(path) => path.is_metadata(),
            Self::Index(_) | Self::EventSource => false,
        }
    }

    /// Whether every object has exactly one value for this key.
    pub(crate) fn is_single(&self) -> bool {
        match self {
            Self::Path(path) => !path.steps().iter().any(Step::fans_out),
            Self::Index(_) => false,
            _ => true,
        }
    }
}

/// Prints the key as a field selector would name it.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name | Self::Namespace | Self::Label(_) | Self::Path(_) => {
                self.paths().iter().try_for_each(|path| path.fmt(f))
            }
            Self::Index(name) => f.write_str(&syntax::fields::print_name(name)),
            Self::EventSource => f.write_str("source"),
            Self::Constant(text) => write!(f, "{text:?}"),
        }
    }
}

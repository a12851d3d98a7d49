//! Kubernetes label and field selectors: parse, print and match.

mod kind;
mod path;
mod value;

pub use kind::Kind;
pub use path::{Path, Step};
pub use value::{Document, ReadError, Value, Values, Zero};

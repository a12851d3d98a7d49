//! Kubernetes label and field selectors: parse, print and match. No I/O.
//!
//! Start with [`Query`], which says what is wanted of any kind. [`Query::resolve`] checks it
//! against one kind's [`Dialect`] and gives a [`Filter`], which matches objects and splits into
//! what the server can do and what it cannot. `docs/queries.md` describes the language.
//!
//! ```
//! # use trimtab_query::Query;
//! let active = Query::new()
//!     .field_eq("spec.nodeName", "node-7")
//!     .fields("status.phase notin (Succeeded,Failed)")?
//!     .labels("app=web")?;
//! # Ok::<(), trimtab_query::Error>(())
//! ```

mod dialect;
mod error;
mod extract;
mod filter;
mod key;
mod kind;
pub mod limits;
mod order;
mod path;
mod predicate;
mod query;
mod schema;
mod server_labels;
mod syntax;
mod value;

pub use dialect::Dialect;
pub use error::{Error, SyntaxError};
pub use filter::{Clause, Filter, ServerSelectors, Term};
pub use key::Key;
pub use kind::Kind;
pub use order::{SortKey, magnitude, sort_key};
pub use path::{Path, Step};
pub use query::{Query, SelectorStrings};
pub use schema::Schema;
pub use value::{Document, ReadError, Value, Values, Zero};

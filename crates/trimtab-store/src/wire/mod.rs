//! The two formats in which an API server sends objects, behind one interface.
//!
//! Each format is one serde `Deserializer`, and the one for protobuf presents what the server's
//! JSON would hold. Typed views, path extraction and JSON output are written once, above both.
//! Start at [`Encoded`].

mod encoded;
mod error;
mod header;
mod json;
mod protobuf;
mod text;
mod view;

pub use encoded::{Encoded, Format};
pub use error::Error;
pub use header::Header;
pub use protobuf::{Message, Payload, Record, Table};
pub use view::{ManagedFields, View};

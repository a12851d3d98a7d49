//! Reads Kubernetes' protobuf, guided by a table of its messages.

mod check;
mod collections;
mod header;
mod message;
mod node;
mod records;
mod scalars;
mod table;

pub(super) use header::header;
pub use message::Message;
pub(super) use node::Node;
pub use records::{Payload, Record};
pub use table::Table;

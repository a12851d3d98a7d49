//! Cutting a stream of chunks into objects and events, with no I/O.
//!
//! A framer moves a [`Window`] forward and says when it holds a whole piece. It keeps its place
//! between chunks, so no byte is scanned twice.

mod events;
mod json_list;
mod protobuf_list;
#[cfg(test)]
mod tests;
mod window;

use serde::Deserialize;

pub(super) use self::{
    events::{Event, EventFramer, EventType},
    window::Window,
};
use self::{json_list::JsonList, protobuf_list::ProtobufList};

/// Far above the 1.5 MiB that etcd stores by default, even with every byte escaped in JSON.
const MAX_PIECE: usize = 64 << 20;

/// Completes "the server's reply ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("was cut short")]
    Cut,
    #[error("holds an object larger than {} MiB", MAX_PIECE >> 20)]
    TooLarge,
    #[error("is not a well-formed list")]
    NotAList,
    #[error("is not a well-formed watch event")]
    NotAnEvent,
}

/// What a page says of itself.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageEnd {
    pub(super) resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    pub(super) token: String,
}

/// Finds the items of one page.
pub(super) enum ListFramer {
    Json(JsonList),
    Protobuf(ProtobufList),
}

impl ListFramer {
    pub(super) fn new(protobuf: bool) -> Self {
        match protobuf {
            true => Self::Protobuf(ProtobufList::default()),
            false => Self::Json(JsonList::default()),
        }
    }

    /// Gives `true` when the window's piece is the next item, and `false` when the chunk is used up.
    pub(super) fn advance(&mut self, window: &mut Window) -> Result<bool, Fault> {
        match self {
            Self::Json(list) => list.advance(window),
            Self::Protobuf(list) => list.advance(window),
        }
    }

    /// Call at the end of the body. Fails unless the list was whole.
    pub(super) fn finish(&mut self) -> Result<PageEnd, Fault> {
        match self {
            Self::Json(list) => list.finish(),
            Self::Protobuf(list) => list.finish(),
        }
    }
}

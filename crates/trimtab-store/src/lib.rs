//! A compact, indexed store of Kubernetes objects, with no network and no async.
//!
//! A [`Packer`] turns [`wire`] bytes into [`Object`]s: compressed, with a small header, decoded
//! on demand within a [`DecodeBudget`]. A [`Store`] holds the objects of one kind and answers
//! any filter of `trimtab-query`, from indexes where it has them.
//!
//! Controllers use it through the `trimtab` crate, which keeps stores in step with a server.

mod error;
mod index;
mod object;
mod order;
mod paging;
mod planner;
mod revision;
mod store;
pub mod wire;

pub use crate::{
    error::Error,
    index::{BuiltIndexes, IndexBuild, IndexFn, IndexFns, MAX_INDEXES, Probe},
    object::{DecodeBudget, DecodeStats, Decoded, Expanded, Kept, Metadata, Object, Packer, View},
    paging::{Cursor, Page, Window},
    planner::Plan,
    revision::Revision,
    store::Store,
};

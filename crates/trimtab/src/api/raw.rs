//! Requests, lists and watches beneath the cache, for the `trimtab` command and for tests.
//!
//! These, and the hidden methods of [`Api`](super::Api), may change in any release.

pub use super::{
    list::{ListFrom, Listing},
    observe::RequestCount,
    request::{Reply, Request, Verb},
    rows::{Column, Row, RowObject, RowPages, Rows},
    selection::Selection,
    watch::{Watch, WatchEvent, WatchFrom},
};

//! The query language, from text or builder to matched objects.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod fields;
mod labels;
mod limits;
mod properties;
mod schema;
mod server;
mod split;
mod support;
mod values;

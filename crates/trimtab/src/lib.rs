//! A runtime for Kubernetes controllers whose cache answers any query.
//!
//! A [`Client`] reads through the cache and writes to the server. Nothing needs declaring: the
//! cache watches what is read, and indexes what is asked for.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::Pod;
//! use trimtab::{Client, Query};
//!
//! # async fn example(client: Client) -> trimtab::Result<()> {
//! let active = Query::new()
//!     .field_eq("spec.nodeName", "node-7")
//!     .fields("status.phase notin (Succeeded,Failed)")?;
//! for pod in client.list::<Pod>(&active).await? {
//!     println!("{} runs {:?}", pod.name(), pod.decode()?.spec);
//! }
//! # Ok(()) }
//! ```

pub mod api;
pub mod cache;
pub mod client;
pub mod controller;
mod error;
pub mod manager;
pub mod readiness;
mod rebase;
mod serve;
mod sync;
#[cfg(feature = "testkit")]
pub mod testkit;
mod typed;
#[cfg(feature = "webhooks")]
pub mod webhook;

pub use trimtab_query::{self as query, Kind, Query};
pub use trimtab_store::{Decoded, Error as StoreError, Metadata, Object, View};

pub use crate::{
    cache::Scope,
    client::{Client, Objects},
    controller::{Action, Condition, Context, Controller},
    error::{Error, Result},
    manager::Manager,
    typed::{Typed, kind_of},
};

#[cfg(all(doctest, feature = "webhooks"))]
#[doc = include_str!("../../../docs/webhooks.md")]
mod webhooks_docs {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cache.md")]
mod cache_docs {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/operating.md")]
mod operating_docs {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing.md")]
mod writing_docs {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/controllers.md")]
mod controllers_docs {}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/queries.md")]
mod queries_docs {}

#[cfg(all(doctest, feature = "testkit"))]
#[doc = include_str!("../../../docs/testing.md")]
mod testing_docs {}

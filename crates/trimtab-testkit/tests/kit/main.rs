//! The kit, used as its users do.
#![allow(clippy::unwrap_used, reason = "helpers of tests may fail them")]

mod existing;
mod lifetime;
mod manifests;
mod plane;
mod provision;
mod proxy;
mod waiting;

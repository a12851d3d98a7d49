//! The command, run as its users do, against a real API server.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "helpers of tests may fail them"
)]

mod errors;
mod formats;
mod kubeconfig;
mod local;
mod projects;
mod queries;
mod support;
mod usage;
mod watching;

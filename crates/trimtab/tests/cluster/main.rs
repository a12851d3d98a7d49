//! Tests against a real etcd and kube-apiserver.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "helpers of tests may fail them"
)]

mod api;
mod cache;
mod children;
mod client;
mod collector;
mod controller;
mod limits;
mod manager;
mod operator;
mod replicator;
mod webhook;

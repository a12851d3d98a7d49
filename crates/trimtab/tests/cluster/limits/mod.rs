//! Large queries, odd objects, random selectors and Secrets, against the real server.

mod large_messages;
mod large_queries;
mod odd_objects;
mod random_selectors;
mod secrets;

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use trimtab::{Action, Context, Controller, Kind, Metadata, Object, Query, Result, kind_of};
use trimtab_testkit::eventually;

use crate::cache::{events::*, fixture::*};

async fn next<T>(results: &mut mpsc::UnboundedReceiver<T>) -> T {
    let next = tokio::time::timeout(Duration::from_secs(60), results.recv());
    next.await.unwrap().unwrap()
}

//! Managers as replicas of one operator, each behind its own fault proxy.

mod conversion;
mod fixture;
mod leadership;
mod lifecycle;
mod metrics;
mod probes;
mod signals;
mod webhooks;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimtab::{
    Action, Context, Controller, Error, Manager, Object, Query,
    client::Patch,
    manager::{Namespaces, Options, Started},
};
use trimtab_testkit::{
    Permission, Proxy, consistently, eventually,
    proxy::{Fault, Reply, Request},
};

use self::fixture::*;

/// Long enough for a wrong write or reconcile to show.
const A_WHILE: Duration = Duration::from_millis(500);

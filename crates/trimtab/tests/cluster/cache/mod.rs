//! The cache, through a `Client` and the fault proxy.

pub mod fixture;
mod reading;

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde_json::{Value, json};
use trimtab::{
    Client, Error, Kind, Metadata, Object, Query, Scope,
    cache::{Event, Removal, Subscription, WatchState},
    client::Patch,
    kind_of,
};
use trimtab_testkit::{
    ControlPlane, Permission, consistently, eventually,
    proxy::{Fault, Reply, Request},
};

use self::fixture::*;

//! The cache, through a `Client` and the fault proxy.

mod changing_kinds;
mod convergence;
mod declared;
pub(crate) mod events;
pub(crate) mod fixture;
mod on_demand;
mod ordering;
mod own_writes;
mod reading;
mod reruns;
mod rights;
mod selecting;
mod subscriptions;
mod watching;
mod widening;

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde_json::{Value, json};
use trimtab::{
    Client, Error, Kind, Metadata, Object, Query, Scope,
    cache::{Event, Subscription, WatchState},
    client::Patch,
    kind_of,
};
use trimtab_testkit::{
    ControlPlane, Permission, consistently, eventually,
    proxy::{Fault, Reply, Request},
};

use self::{events::*, fixture::*};

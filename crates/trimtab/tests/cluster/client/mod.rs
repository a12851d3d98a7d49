//! The client's writes, and what the next read shows of them.

mod deleting;
mod subresources;
mod updating;
mod waiting;
mod writing;

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use serde_json::{Value, json};
use trimtab::{
    Error, Kind, Object, Query, Scope,
    client::{DeleteOptions, Deletion, Patch},
    kind_of,
};
use trimtab_testkit::{
    eventually,
    proxy::{Fault, Request},
};

use crate::cache::fixture::*;

const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn pod_spec() -> Value {
    json!({ "containers": [{ "name": "app", "image": "app:1" }] })
}

pub(crate) fn deployment(name: &str) -> Value {
    let labels = json!({ "app": name });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name },
        "spec": { "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": pod_spec() } },
    })
}

impl Fixture {
    /// Applies an object in the test's namespace, past the client.
    pub(crate) async fn install(&self, object: &Value) -> Value {
        self.plane.apply(&self.ns, object).await.unwrap()
    }

    /// The object as the server has it, or null.
    pub(crate) async fn stored(&self, kind: &Kind, name: &str) -> Value {
        let found = self.outside.api(kind, &self.ns).get_opt(name).await;
        serde_json::to_value(found.unwrap()).unwrap()
    }

    /// Merges `patch` into the object, past the client.
    pub(crate) async fn tamper(&self, kind: &Kind, name: &str, patch: Value) {
        let (api, patch) = (
            self.outside.api(kind, &self.ns),
            kube::api::Patch::Merge(patch),
        );
        api.patch(name, &Default::default(), &patch).await.unwrap();
    }

    pub(crate) fn writes(&self) -> usize {
        self.proxy.count(Request::is_write)
    }

    /// Caches the namespace's objects of a kind, and lets no later event through.
    async fn freeze(&self, kind: Kind) {
        self.client.dynamic(kind).list(&self.here()).await.unwrap();
        self.hold_watches(1).await;
    }
}

fn pod(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Pod", "spec": pod_spec(),
        "metadata": { "name": name, "labels": { "name": name } } })
}

fn set(map: &mut ConfigMap, key: &str, value: &str) {
    map.data
        .get_or_insert_default()
        .insert(key.into(), value.into());
}

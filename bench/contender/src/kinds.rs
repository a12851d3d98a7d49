//! The types that a user would write. `peers/go/widget.go` has the same Widget.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::{Deserialize, Serialize};

/// The few fields of a Pod that a typical controller reads.
#[derive(Clone, Debug, Serialize, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
pub struct SlimPod {
    metadata: ObjectMeta,
    spec: Option<SlimSpec>,
    status: Option<SlimStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SlimSpec {
    node_name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SlimStatus {
    phase: Option<String>,
    #[serde(rename = "podIP")]
    pod_ip: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, kube::CustomResource)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget")]
#[kube(namespaced, status = "WidgetStatus", schema = "disabled")]
#[kube(doc = "The benchmark's custom resource.", attr = "allow(missing_docs)")]
pub struct WidgetSpec {
    image: String,
    replicas: i32,
    settings: BTreeMap<String, String>,
    endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Endpoint {
    name: String,
    host: String,
    port: i32,
    tls: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WidgetStatus {
    phase: String,
    conditions: Vec<Condition>,
}

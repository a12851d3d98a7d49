//! The AdmissionReviews that are sent, and the answers that they should get.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::fleet::Pods;

const PODS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub(super) enum Webhook {
    Defaulting,
    Validating,
}

impl Webhook {
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Defaulting => "/mutate--v1-pod",
            Self::Validating => "/validate--v1-pod",
        }
    }
}

/// Each Pod with its review. Request numbers go round them.
pub(super) struct Reviews(Vec<(Value, Bytes)>);

impl Reviews {
    pub(super) async fn new(cluster: &Cluster) -> Result<Self> {
        let pods = Pods::new(cluster, PODS).await?;
        let reviews = (0..PODS).map(|number| {
            let mut pod: Value = serde_json::from_str(&pods.stored(number, 0).1)?;
            pod["status"] = json!({});
            let managers = pod["metadata"]["managedFields"].as_array_mut();
            managers
                .context("a Pod has no managedFields")?
                .retain(|entry| entry["subresource"].is_null());
            if is_invalid(number) {
                pod["metadata"]["labels"]
                    .as_object_mut()
                    .context("a Pod has no labels")?
                    .remove("team");
            }
            let body = review(number, &pod).to_string().into();
            Ok((pod, body))
        });
        reviews.collect::<Result<_>>().map(Self)
    }

    pub(super) fn body(&self, number: usize) -> Bytes {
        self.0[number % PODS].1.clone()
    }

    pub(super) fn mean_bytes(&self) -> f64 {
        self.0.iter().map(|(_, body)| body.len()).sum::<usize>() as f64 / PODS as f64
    }

    pub(super) fn check(&self, webhook: Webhook, number: usize, reply: &[u8]) -> Result<()> {
        let number = number % PODS;
        let response = &serde_json::from_slice::<Value>(reply)?["response"];
        let is_right = match webhook {
            Webhook::Validating if is_invalid(number) => {
                response["allowed"] == false
                    && response["status"]["details"]["causes"][0]["field"]
                        == "metadata.labels[team]"
            }
            Webhook::Validating => response["allowed"] == true,
            Webhook::Defaulting => {
                let patch =
                    BASE64_STANDARD.decode(response["patch"].as_str().unwrap_or_default())?;
                let patch: json_patch::Patch = serde_json::from_slice(&patch)
                    .with_context(|| format!("no patch in {response}"))?;
                let mut patched = self.0[number].0.clone();
                json_patch::patch(&mut patched, &patch)?;
                response["allowed"] == true && patched == defaulted(self.0[number].0.clone())
            }
        };
        ensure!(
            is_right && response["uid"] == uid(number),
            "the {webhook:?} webhook answered review {number} wrongly: {response}"
        );
        Ok(())
    }
}

fn is_invalid(number: usize) -> bool {
    number.is_multiple_of(10)
}

fn uid(number: usize) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

fn review(number: usize, pod: &Value) -> Value {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": uid(number),
            "kind": kind,
            "resource": resource,
            "requestKind": kind,
            "requestResource": resource,
            "name": pod["metadata"]["name"],
            "namespace": pod["metadata"]["namespace"],
            "operation": "CREATE",
            "userInfo": {
                "username": "system:serviceaccount:kube-system:replicaset-controller",
                "groups": ["system:serviceaccounts", "system:authenticated"],
            },
            "object": pod,
            "oldObject": null,
            "dryRun": false,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
        },
    })
}

fn defaulted(mut pod: Value) -> Value {
    pod["metadata"]["labels"]["example.com/defaulted"] = "true".into();
    for container in pod["spec"]["containers"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        let mut env = container["env"].as_array().cloned().unwrap_or_default();
        env.push(json!({"name": "CLUSTER", "value": "bench"}));
        container["env"] = env.into();
    }
    pod
}

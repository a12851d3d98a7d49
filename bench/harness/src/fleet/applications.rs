//! Applications with 20 components each, and unrelated Secrets beside them.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use serde_json::{Value, json};

use super::stencil::{Prototype, Stencil, hole};
use super::{PAYLOAD_BYTES, Pods, Stored, create_namespace, namespace, text};
use crate::cluster::{Cluster, Etcd};

const PER_NAMESPACE: usize = 5;
const PODS: usize = 8;
pub(crate) const UNRELATED_SECRETS: usize = 6;
const INSTANCE: &str = "app.kubernetes.io/instance";
const STAND_IN: &str = "cGF5bG9hZA==";

/// One Application, and the status that it should get.
pub(crate) struct Product {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) components: Vec<Value>,
    uid: String,
}

/// A kind other than Pod, all of whose objects are ready.
struct Part {
    group: &'static str,
    kind: &'static str,
    etcd_folder: &'static str,
    each: usize,
    stencil: Stencil,
}

/// Loads everything but the Applications themselves.
pub(crate) async fn load(cluster: &Cluster, count: usize) -> Result<Vec<Product>> {
    let etcd = Etcd::of(cluster.plane()?);
    let pods = Pods::new(cluster, count * PODS).await?;
    let parts = parts(cluster).await?;
    let mut rng = Rng::with_seed(4);
    let mut products = Vec::new();
    for number in 0..count {
        let mut product = Product {
            namespace: namespace(number / PER_NAMESPACE),
            name: format!("{}-{number}", text::words(&mut rng, 2, "-")),
            components: Vec::new(),
            uid: text::uid(&mut rng),
        };
        if number % PER_NAMESPACE == 0 {
            create_namespace(cluster, &product.namespace).await?;
        }
        let mut stored = Vec::new();
        for pod in 0..PODS {
            stored.push(product.add_pod(pod, &pods.stored(number * PODS + pod, 0).1)?);
        }
        for part in &parts {
            for copy in 0..part.each {
                let name = format!("{}-{copy}", product.name);
                stored.push(part.stored(&product.namespace, &name, &product.name, 512, &mut rng));
                product.expect(part.group, part.kind, &name, true);
            }
        }
        let secret = parts.last().context("no parts")?;
        for copy in 0..UNRELATED_SECRETS {
            let name = format!("unrelated-{number}-{copy}");
            stored.push(secret.stored(&product.namespace, &name, "none", PAYLOAD_BYTES, &mut rng));
        }
        etcd.put(stored).await?;
        products.push(product);
    }
    // A consistent list waits for the server's watch cache.
    for path in parts.iter().map(Part::path).chain(["/api/v1/pods".into()]) {
        cluster
            .get(&format!("{path}?fieldSelector=metadata.name=-"))
            .await?;
    }
    Ok(products)
}

impl Product {
    /// The Application as etcd holds it, without a status.
    pub(crate) fn stored(&self) -> Stored {
        let Self {
            namespace,
            name,
            uid,
            ..
        } = self;
        let kind = |it: &Value| json!({ "group": it["group"].as_str().unwrap_or("v1"), "kind": it["kind"] });
        let mut kinds: Vec<_> = self.components.iter().map(kind).collect();
        kinds.dedup();
        let object = json!({
            "apiVersion": "app.k8s.io/v1beta1", "kind": "Application",
            "metadata": {
                "namespace": namespace, "name": name, "uid": uid, "generation": 1,
                "creationTimestamp": "2026-01-01T00:00:00Z", "labels": { INSTANCE: name },
            },
            "spec": {
                "componentKinds": kinds,
                "selector": { "matchExpressions": [{ "key": INSTANCE, "operator": "In", "values": [name] }] },
                "descriptor": { "type": "shop", "version": "1.0", "notes": "Read the manual. ".repeat(100) },
            },
        });
        (
            format!("/registry/app.k8s.io/applications/{namespace}/{name}"),
            object.to_string(),
        )
    }

    fn add_pod(&mut self, number: usize, json: &str) -> Result<Stored> {
        let mut pod: Value = serde_json::from_str(json)?;
        let (namespace, name) = (self.namespace.clone(), format!("{}-{number}", self.name));
        let metadata =
            json!({ "namespace": namespace, "name": name, "labels": { INSTANCE: self.name } });
        json_patch::merge(&mut pod, &json!({ "metadata": metadata }));
        let is_ready = matches!(
            pod["status"]["phase"].as_str(),
            Some("Running" | "Succeeded")
        );
        self.expect("", "Pod", &name, is_ready);
        Ok((
            format!("/registry/pods/{namespace}/{name}"),
            pod.to_string(),
        ))
    }

    fn expect(&mut self, group: &str, kind: &str, name: &str, is_ready: bool) {
        let status = if is_ready { "Ready" } else { "InProgress" };
        let mut component = json!({ "kind": kind, "name": name, "status": status });
        if !group.is_empty() {
            component["group"] = group.into();
        }
        self.components.push(component);
    }
}

impl Part {
    fn path(&self) -> String {
        let plural = self.etcd_folder.trim_end_matches("/specs");
        format!("{}/{plural}", api_of(self.group))
    }

    fn stored(
        &self,
        namespace: &str,
        name: &str,
        instance: &str,
        bytes: usize,
        rng: &mut Rng,
    ) -> Stored {
        let mut payload = vec![0; bytes];
        rng.fill(&mut payload);
        let (payload, created) = (BASE64_STANDARD.encode(payload), text::moment(rng));
        let json = self.stencil.fill(|hole| match hole {
            "name" => name.into(),
            "namespace" => namespace.into(),
            "instance" => instance.into(),
            "uid" => text::uid(rng),
            "time" => text::time_after(rng, created),
            _ => payload.clone(),
        });
        (
            format!("/registry/{}/{namespace}/{name}", self.etcd_folder),
            json,
        )
    }
}

fn api_of(group: &str) -> &'static str {
    if group.is_empty() {
        "/api/v1"
    } else {
        "/apis/apps/v1"
    }
}

/// Each as `kubectl apply` leaves it, with a copy of itself in an annotation. Secrets come last.
async fn parts(cluster: &Cluster) -> Result<Vec<Part>> {
    let labels = json!({
        INSTANCE: hole("instance"), "app.kubernetes.io/name": hole("name"),
        "app.kubernetes.io/version": "1.0.0", "app.kubernetes.io/managed-by": "kustomize",
    });
    let pods = json!({ "app": hole("name") });
    let deployment = json!({ "spec": { "replicas": 4, "selector": { "matchLabels": pods }, "template": {
        "metadata": { "labels": pods },
        "spec": { "containers": [{ "name": "app", "image": "registry.example.com/shop:1.0.0" }] },
    } } });
    let rolled_out = json!({
        "observedGeneration": 1, "replicas": 4, "updatedReplicas": 4, "readyReplicas": 4, "availableReplicas": 4,
        "conditions": [
            { "type": "Available", "status": "True", "reason": "MinimumReplicasAvailable" },
            { "type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable" },
        ],
    });
    let service =
        json!({ "spec": { "clusterIP": "None", "selector": pods, "ports": [{ "port": 80 }] } });
    let claim = json!({ "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } } });
    let (data, bound) = (
        json!({ "data": { "payload": STAND_IN } }),
        json!({ "phase": "Bound" }),
    );
    let mut parts = Vec::new();
    for (group, kind, etcd_folder, each, mut object, status) in [
        (
            "apps",
            "Deployment",
            "deployments",
            2,
            deployment,
            Some(rolled_out),
        ),
        ("", "Service", "services/specs", 2, service, None),
        (
            "",
            "PersistentVolumeClaim",
            "persistentvolumeclaims",
            1,
            claim,
            Some(bound),
        ),
        ("", "ConfigMap", "configmaps", 3, data.clone(), None),
        ("", "Secret", "secrets", 4, data, None),
    ] {
        object["metadata"] = json!({ "name": hole("name"), "labels": labels });
        object["metadata"]["annotations"] =
            json!({ "kubectl.kubernetes.io/last-applied-configuration": object.to_string() });
        let prototype = Prototype {
            api: api_of(group),
            plural: etcd_folder.trim_end_matches("/specs"),
            object,
            manager: "kubectl-client-side-apply",
            status: status.map(|status| (status, "kube-controller-manager")),
        };
        let stencil = Stencil::cut(&prototype.admit(cluster).await?, &[(STAND_IN, "payload")]);
        parts.push(Part {
            group,
            kind,
            etcd_folder,
            each,
            stencil,
        });
    }
    Ok(parts)
}

//! The objects that the demo works on.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Node, Pod},
};
use serde_json::{Value, json};
use trimtab::{Client, Kind, client::Patch};
use trimtab_testkit::ControlPlane;

use crate::terminal::say;

pub(super) const NAMESPACE: &str = "default";
pub(super) const NODES: usize = 5;
const PODS: usize = 300;
const IMAGES: [&str; 4] = ["nginx:1.29", "nginx:1.28", "postgres:18", "redis:8"];
const DEPLOYMENTS: [(&str, &str); 4] = [
    ("admin", "web"),
    ("orders", "api"),
    ("postgres", "db"),
    ("shop", "web"),
];
const WIDGETS: [(&str, &str); 3] = [("blue-1", "blue"), ("blue-2", "blue"), ("red-1", "red")];

const WIDGET_DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

pub(super) fn widget_kind() -> Kind {
    Kind::new("example.com", "v1", "Widget")
}

pub(super) async fn fill(plane: &ControlPlane, client: &Client) -> Result<()> {
    plane.apply_yaml(NAMESPACE, WIDGET_DEFINITION).await?;
    for (name, team) in WIDGETS {
        put_widget(client, name, team).await?;
    }
    for (name, tier) in DEPLOYMENTS {
        put_deployment(client, name, tier).await?;
    }
    for number in 0..NODES {
        let node = json!({ "metadata": { "name": format!("node-{number}") } });
        client
            .create::<Node>(&serde_json::from_value(node)?)
            .await?;
    }
    let pods = stream::iter(0..PODS).map(async |number| {
        let (name, node) = (format!("pod-{number}"), format!("node-{}", number % NODES));
        add_pod(client, &name, &node, IMAGES[number % IMAGES.len()]).await?;
        match number % 13 {
            0 => set_phase(client, &name, "Succeeded").await,
            1 => set_phase(client, &name, "Failed").await,
            _ => Ok(()),
        }
    });
    pods.buffer_unordered(16).try_collect::<()>().await?;
    say(format_args!(
        "Loaded {PODS} Pods on {NODES} Nodes, {} Deployments and {} Widgets, a custom resource.",
        DEPLOYMENTS.len(),
        WIDGETS.len()
    ))
}

pub(super) async fn add_pod(client: &Client, name: &str, node: &str, image: &str) -> Result<()> {
    let pod = json!({
        "metadata": { "name": name },
        "spec": { "nodeName": node, "containers": containers(image) },
    });
    client.create::<Pod>(&serde_json::from_value(pod)?).await?;
    Ok(())
}

/// There is no kubelet to do it.
pub(super) async fn set_phase(client: &Client, pod: &str, phase: &str) -> Result<()> {
    let patch = Patch::Merge(json!({ "status": { "phase": phase } }));
    client.of::<Pod>().patch_status(pod, &patch).await?;
    Ok(())
}

pub(super) async fn put_widget(client: &Client, name: &str, team: &str) -> Result<()> {
    let widget = json!({ "metadata": { "name": name, "labels": { "team": team } } });
    client.dynamic(widget_kind()).apply(&widget).await?;
    Ok(())
}

pub(super) async fn put_deployment(client: &Client, name: &str, tier: &str) -> Result<()> {
    let labels = json!({ "app": name });
    let deployment = json!({
        "metadata": { "name": name, "labels": { "tier": tier } },
        "spec": {
            "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": { "containers": containers(name) } },
        },
    });
    client.of::<Deployment>().apply(&deployment).await?;
    Ok(())
}

fn containers(image: &str) -> Value {
    json!([{ "name": "app", "image": image }])
}

//! An operator that runs each WebApp as a Deployment, a Service and a ConfigMap.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use trimtab::controller::Predicate;
use trimtab::{Action, Condition, Context, Controller, Decoded, Manager, readiness};

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema, kube::CustomResource)]
#[kube(group = "example.com", version = "v1", kind = "WebApp")]
#[kube(namespaced, status = "WebAppStatus")]
struct WebAppSpec {
    image: String,
    replicas: i32,
    secret: String,
    #[serde(default)]
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
struct WebAppStatus {
    #[serde(default)]
    conditions: Vec<meta::Condition>,
}

#[tokio::main]
async fn main() -> trimtab::Result<()> {
    // `owns` is optional. With many children, one watch of a kind is cheaper than fetching each.
    let webapps = Controller::of::<WebApp>("webapp")
        .filter(Predicate::generation())
        .owns::<ConfigMap>()
        .owns::<Service>()
        .owns::<Deployment>()
        .finalizer("example.com/webapp", clean_up)
        .reconcile(reconcile);
    Manager::from_args().await?.add(webapps).run().await
}

async fn reconcile(app: Decoded<WebApp>, ctx: Context) -> Result<Action> {
    // Reading it is all that it takes to run again when it appears or changes.
    let Some(secret) = ctx.get::<Secret>(&app.spec.secret).await? else {
        ctx.warning("SecretMissing", &app.spec.secret);
        return report(&ctx, false, "SecretMissing").await;
    };
    let [config_map, service, deployment] = children(app.name(), &app.spec, &secret);
    ctx.apply_owned(&config_map).await?;
    ctx.apply_owned(&service).await?;
    let deployment = ctx.apply_owned(&deployment).await?;
    if deployment.was_changed() {
        ctx.event("Deployed", &app.spec.image);
    }
    match readiness::grade(&deployment).is_ready() {
        true => report(&ctx, true, "Available").await,
        false => report(&ctx, false, "RollingOut").await,
    }
}

async fn report(ctx: &Context, is_ready: bool, reason: &str) -> Result<Action> {
    let ready = Condition::new("Ready", is_ready, reason);
    ctx.set_condition(ready).await?;
    Ok(Action::Done)
}

/// The garbage collector deletes the children. Anything outside the cluster is released here.
async fn clean_up(app: Decoded<WebApp>, ctx: Context) -> Result<Action> {
    ctx.event("Retired", &app.spec.image);
    Ok(Action::Done)
}

fn children(name: &str, spec: &WebAppSpec, secret: &Secret) -> [Value; 3] {
    // Pods read their environment once, so a new checksum rolls them.
    let digest = Sha256::digest(json!([spec.settings, secret.data]).to_string());
    let checksum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let (metadata, labels) = (json!({ "name": name }), json!({ "app": name }));
    let config_map = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": spec.settings,
    });
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": metadata,
        "spec": { "selector": labels, "ports": [{ "port": 80, "targetPort": 8080 }] },
    });
    let env = json!([{ "configMapRef": metadata }, { "secretRef": { "name": spec.secret } }]);
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": { "replicas": spec.replicas, "selector": { "matchLabels": labels }, "template": {
            "metadata": { "labels": labels, "annotations": { "example.com/checksum": checksum } },
            "spec": { "containers": [{ "name": "app", "image": spec.image, "envFrom": env }] },
        } },
    });
    [config_map, service, deployment]
}

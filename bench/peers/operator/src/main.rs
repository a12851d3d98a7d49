//! `examples/webapp` in kube-rs, after its guides to reconcilers, streams and optimization: every
//! read comes from a reflector, lists are streamed, and `managedFields` is stripped.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, StreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::{Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt, Result};
use kube_runtime::controller::{Action, Config, Controller};
use kube_runtime::events::{Event, EventType, Recorder};
use kube_runtime::reflector::{self, ObjectRef, Store};
use kube_runtime::{Predicate, WatchStreamExt, finalizer, predicates, watcher};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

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
    conditions: Vec<Condition>,
}

struct Context {
    client: Client,
    recorder: Recorder,
    secrets: Store<Secret>,
    config_maps: Store<ConfigMap>,
    services: Store<Service>,
    deployments: Store<Deployment>,
    synced: Shared<BoxFuture<'static, ()>>,
}

type Error = finalizer::Error<kube::Error>;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let kubeconfig = std::env::args().nth(1).unwrap_or_default();
    let client = Client::try_from(kube::config::Kubeconfig::read_from(kubeconfig)?)?;
    let (apps, app_changes) = reflect::<WebApp>(&client);
    let (secrets, secret_changes) = reflect::<Secret>(&client);
    let (config_maps, config_map_changes) = reflect(&client);
    let (services, service_changes) = reflect(&client);
    let (deployments, deployment_changes) = reflect(&client);
    // The controller waits only for the store of its own kind.
    let synced = futures::future::join4(
        until_synced(secrets.clone()),
        until_synced(config_maps.clone()),
        until_synced(services.clone()),
        until_synced(deployments.clone()),
    );
    let context = Context {
        recorder: Recorder::new(client.clone(), "webapp".into()),
        client,
        secrets,
        config_maps,
        services,
        deployments,
        synced: synced.map(drop).boxed().shared(),
    };
    let matters = predicates::generation.combine(predicates::finalizers);
    let app_changes = app_changes.predicate_filter(matters, Default::default());
    Controller::for_stream(app_changes, apps.clone())
        .owns_stream(config_map_changes)
        .owns_stream(service_changes)
        .owns_stream(deployment_changes)
        .watches_stream(secret_changes, move |Secret { metadata, .. }| {
            let users = apps.state_filter(|app| {
                Some(&app.spec.secret) == metadata.name.as_ref()
                    && app.metadata.namespace == metadata.namespace
            });
            users.into_iter().map(|app| ObjectRef::from_obj(&*app))
        })
        .with_config(Config::default().concurrency(8))
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(context))
        .for_each(|_| ready(()))
        .await;
    Ok(())
}

fn reflect<K>(client: &Client) -> (Store<K>, impl Stream<Item = watcher::Result<K>> + use<K>)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let (store, writer) = reflector::store();
    let config = watcher::Config::default().streaming_lists();
    let changes = watcher(Api::<K>::all(client.clone()), config)
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
        .reflect(writer);
    (store, changes.touched_objects())
}

async fn until_synced<K: Resource<DynamicType = ()> + Clone>(store: Store<K>) {
    store.wait_until_ready().await.ok();
}

fn retry(_: Arc<WebApp>, error: &Error, _: Arc<Context>) -> Action {
    tracing::warn!(%error, "reconcile failed");
    Action::requeue(Duration::from_secs(1))
}

async fn reconcile(app: Arc<WebApp>, ctx: Arc<Context>) -> Result<Action, Error> {
    ctx.synced.clone().await;
    let namespace = app.namespace().unwrap_or_default();
    let apps = Api::namespaced(ctx.client.clone(), &namespace);
    finalizer(&apps, "example.com/webapp", app, |event| async {
        match event {
            finalizer::Event::Apply(app) => {
                let reason = deploy(&app, &namespace, &ctx).await?;
                report(&apps, &app, reason).await?;
            }
            finalizer::Event::Cleanup(app) => {
                record(&ctx, &app, EventType::Normal, "Retired", &app.spec.image);
            }
        }
        Ok(Action::await_change())
    })
    .await
}

async fn deploy(app: &WebApp, namespace: &str, ctx: &Context) -> Result<&'static str> {
    let (name, spec) = (app.name_any(), &app.spec);
    let secret = ObjectRef::new(&spec.secret).within(namespace);
    let Some(secret) = ctx.secrets.get(&secret) else {
        record(ctx, app, EventType::Warning, "SecretMissing", &spec.secret);
        return Ok("SecretMissing");
    };
    let [config_map, service, deployment] = children(&name, spec, &secret);
    apply(ctx, app, &ctx.config_maps, config_map).await?;
    apply(ctx, app, &ctx.services, service).await?;
    let Some(unchanged) = apply(ctx, app, &ctx.deployments, deployment).await? else {
        record(ctx, app, EventType::Normal, "Deployed", &spec.image);
        return Ok("RollingOut");
    };
    let is_ready = unchanged.status.as_ref().is_some_and(|it| {
        let counts = [it.replicas, it.updated_replicas, it.available_replicas];
        it.observed_generation == unchanged.metadata.generation
            && counts.map(Option::unwrap_or_default) == [spec.replicas; 3]
    });
    Ok(if is_ready { "Available" } else { "RollingOut" })
}

/// Returns the cached child if it needed no write.
async fn apply<K>(
    ctx: &Context,
    app: &WebApp,
    store: &Store<K>,
    mut child: Value,
) -> Result<Option<Arc<K>>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    let (name, namespace) = (app.name_any(), app.namespace().unwrap_or_default());
    child["metadata"]["ownerReferences"] = json!([app.controller_owner_ref(&())]);
    if let Some(cached) = store.get(&ObjectRef::new(&name).within(&namespace)) {
        let live = json!(cached);
        if contains(&live, &child) && contains(&child["data"], &live["data"]) {
            return Ok(Some(cached));
        }
    }
    let api = Api::<K>::namespaced(ctx.client.clone(), &namespace);
    let params = PatchParams::apply("webapp").force();
    api.patch(&name, &params, &Patch::Apply(child)).await?;
    Ok(None)
}

/// The server adds defaults, so equality would never hold.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, it)| contains(&whole[key], it)),
        Value::Array(items) => (0..items.len()).all(|at| contains(&whole[at], &items[at])),
        _ => part.is_null() || whole == part,
    }
}

async fn report(apps: &Api<WebApp>, app: &WebApp, reason: &str) -> Result<()> {
    let mut conditions = app.status.clone().map_or(vec![], |it| it.conditions);
    let old = conditions.extract_if(.., |it| it.type_ == "Ready").next();
    let is_ready = reason == "Available";
    let status = if is_ready { "True" } else { "False" };
    let since = match &old {
        Some(old) if old.status == status => old.last_transition_time.clone(),
        _ => Time(jiff::Timestamp::now()),
    };
    let new = Condition {
        type_: "Ready".into(),
        status: status.into(),
        reason: reason.into(),
        message: String::new(),
        observed_generation: app.metadata.generation,
        last_transition_time: since,
    };
    if old.as_ref() != Some(&new) {
        conditions.push(new);
        let patch = Patch::Merge(json!({ "status": { "conditions": conditions } }));
        apps.patch_status(&app.name_any(), &PatchParams::default(), &patch)
            .await?;
    }
    Ok(())
}

/// As in the other two, an event neither holds up nor fails the reconcile.
fn record(ctx: &Context, app: &WebApp, type_: EventType, reason: &str, note: &str) {
    let event = Event {
        type_,
        reason: reason.into(),
        note: Some(note.into()),
        action: "Reconcile".into(),
        secondary: None,
    };
    let (recorder, about) = (ctx.recorder.clone(), app.object_ref(&()));
    tokio::spawn(async move { recorder.publish(&event, &about).await });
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

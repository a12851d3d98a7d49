//! A whole operator, which copies labelled Secrets into the namespaces that a selector picks.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use serde_json::{Value, json};
use trimtab::{Action, Client, Context, Controller, Decoded, Query, controller::Running, kind_of};
use trimtab_testkit::eventually;

use crate::{cache::fixture::*, collector::fixture};

const REPLICATE: &str = "trimtab.test/replicate";
/// The annotation with the selector.
const COPY_TO: &str = "trimtab.test/copy-to";

async fn reconcile(source: Decoded<Secret>, ctx: Context) -> trimtab::Result<Action> {
    let targets = match source.annotations().get(COPY_TO) {
        Some(selector) => Query::new().labels(selector)?,
        None => Query::nothing(),
    };
    let targets = targets
        .field_absent("metadata.deletionTimestamp")
        .field_ne("metadata.name", source.namespace());
    let namespaces = ctx.list::<Namespace>(&targets).await?;

    // By name, so that a copy which cannot be updated just now is still wanted.
    let wanted = namespaces.iter().map(|it| (it.name(), source.name()));
    ctx.prune::<Secret>(wanted.collect::<Vec<_>>()).await?;

    let mut outcome = Ok(Action::Done);
    for namespace in &namespaces {
        let copy = json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": { "name": source.name(), "namespace": namespace.name() },
            "type": source.type_, "data": source.data,
        });
        if let Err(error) = ctx.apply_owned(&copy).await {
            outcome = Err(error);
        }
    }
    outcome
}

/// A source, and two namespaces that it can be copied to. All have the test's own names.
struct Scene {
    f: Fixture,
    targets: [String; 2],
}

impl Scene {
    async fn new() -> Self {
        let f = fixture().await;
        let new = async || f.plane.namespace().await.unwrap();
        let targets = [new().await, new().await];
        let scene = Self { f, targets };
        for target in 0..2 {
            scene.pick(target, true).await;
        }
        scene.put_source("one", true).await;
        scene
    }

    fn start(&self) -> Running {
        Controller::of::<Secret>("replicator")
            .matching(self.f.here().label_exists(REPLICATE))
            .owns_by_label::<Secret>()
            .clean_up_on_leaving()
            .reconcile(reconcile)
            .start(&Client::new(self.f.proxy.config()).unwrap())
    }

    async fn pick(&self, target: usize, is_picked: bool) {
        let metadata = json!({ "name": self.targets[target], "labels": { &self.f.ns: is_picked.to_string() } });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        self.f.install(&namespace).await;
    }

    async fn put_source(&self, value: &str, is_labelled: bool) {
        let label = if is_labelled { REPLICATE } else { "other" };
        let selector = format!("{}=true", self.f.ns);
        let metadata = json!({ "labels": { label: "" }, "annotations": { COPY_TO: selector } });
        self.put(&self.f.ns, value, metadata).await;
    }

    async fn put(&self, namespace: &str, value: &str, metadata: Value) {
        let body = json!({ "metadata": metadata, "stringData": { "v": value } });
        let (kind, key) = (kind_of::<Secret>(), (namespace, "token"));
        self.f.outside.put(&kind, key, body).await;
    }

    /// What the Secret in each target holds on the server, or `-`.
    async fn until_copies(&self, expected: [&str; 2]) {
        let read = async |namespace: &str| {
            let api = kube::Api::<Secret>::namespaced(self.f.plane.client(), namespace);
            let data = api.get_opt("token").await.unwrap().and_then(|it| it.data);
            data.map_or("-".into(), |it| {
                String::from_utf8(it["v"].0.clone()).unwrap()
            })
        };
        let both = || async { [read(&self.targets[0]).await, read(&self.targets[1]).await] };
        eventually(&format!("they are {expected:?}"), both, |it| {
            *it == expected
        })
        .await;
    }

    async fn until_source(&self, claim: &str, accept: impl Fn(&Value) -> bool) {
        let kind = kind_of::<Secret>();
        eventually(claim, || self.f.stored(&kind, "token"), accept).await;
    }

    async fn delete_copy(&self, target: usize) {
        let key = (&*self.targets[target], "token");
        self.f.outside.remove(&kind_of::<Secret>(), key).await;
    }
}

#[tokio::test]
async fn copies_follow_the_source_and_the_namespaces_and_go_with_the_sources_namespace() {
    let scene = Scene::new().await;
    let running = scene.start();
    scene.until_copies(["one", "one"]).await;
    scene.put_source("two", true).await;
    scene.until_copies(["two", "two"]).await;
    scene.delete_copy(0).await;
    scene.until_copies(["two", "two"]).await;
    scene.pick(1, false).await;
    scene.until_copies(["two", "-"]).await;

    running.stop().await;
    scene.pick(0, false).await;
    scene.pick(1, true).await;
    let _running = scene.start();
    scene.until_copies(["-", "two"]).await;

    let client = &scene.f.client;
    client.delete::<Namespace>(&scene.f.ns).await.unwrap();
    scene.until_copies(["-", "-"]).await;
    scene.until_source("it is gone", Value::is_null).await;
}

#[tokio::test]
async fn a_source_that_loses_its_label_loses_its_copies_even_while_the_operator_is_down() {
    let scene = Scene::new().await;
    let mut running = scene.start();
    for is_down in [false, true] {
        scene.put_source("one", true).await;
        scene.until_copies(["one", "one"]).await;
        if is_down {
            running.stop().await;
        }
        scene.put_source("one", false).await;
        if is_down {
            running = scene.start();
        }
        scene.until_copies(["-", "-"]).await;
        let is_as_before = |source: &Value| {
            let annotations = source["metadata"]["annotations"].as_object().unwrap();
            source["metadata"]["finalizers"].is_null() && annotations.keys().eq([COPY_TO])
        };
        scene.until_source("it is let go", is_as_before).await;
    }
}

#[tokio::test]
async fn someone_elses_secret_with_the_same_name_is_neither_changed_nor_deleted() {
    let scene = Scene::new().await;
    scene.put(&scene.targets[0], "theirs", json!({})).await;
    let running = scene.start();
    scene.until_copies(["theirs", "one"]).await;
    let error = || async { running.status().last_error.unwrap_or_default() };
    eventually("it is reported", error, |it| it.contains("already exists")).await;

    let (client, source) = (&scene.f.client, (&scene.f.ns, "token"));
    client.delete::<Secret>(source).await.unwrap();
    scene.until_source("it is gone", Value::is_null).await;
    scene.until_copies(["theirs", "-"]).await;
}

//! `trimtab::api`, through the fault proxy.

mod credentials;
mod discovery;
mod formats;
mod lists;
mod requests;
mod retries;
mod watches;

use std::{
    io::{Read, Seek},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use trimtab::api::{
    Api, Backoff, Options, Resource, Result, Selectors,
    raw::{ListFrom, Request, Selection, Verb, Watch, WatchEvent, WatchFrom},
};
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, Format, ManagedFields};
use trimtab_testkit::{ControlPlane, Proxy};

const JSON: &str = "application/json";

/// A namespace of the test's own, and an `Api` that reaches it through a proxy.
struct Fixture {
    plane: &'static ControlPlane,
    proxy: Proxy,
    api: Api,
    namespace: String,
}

fn quick_options() -> Options {
    let mut options = Options::default();
    options.backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(10));
    options.discovery_interval = Duration::from_millis(20);
    options
}

fn core(kind: &str) -> Kind {
    Kind::new("", "v1", kind)
}

/// A custom kind `Gadget`, served as `v1` and `v1beta1`, with no subresources.
async fn install_gadgets(plane: &ControlPlane, group: &str) -> Kind {
    let version = |name, storage| {
        json!({ "name": name, "served": true, "storage": storage, "schema": { "openAPIV3Schema":
            { "type": "object", "x-kubernetes-preserve-unknown-fields": true } } })
    };
    let definition = json!({
        "metadata": { "name": format!("gadgets.{group}") },
        "spec": { "group": group, "scope": "Namespaced",
            "names": { "kind": "Gadget", "plural": "gadgets", "singular": "gadget" },
            "versions": [version("v1beta1", false), version("v1", true)] },
    });
    plane
        .install_crd(&serde_json::from_value(definition).unwrap())
        .await
        .unwrap();
    Kind::new(group, "v1", "Gadget")
}

impl Fixture {
    async fn new() -> Self {
        Self::with(|_| {}).await
    }

    async fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let plane = ControlPlane::shared().await;
        let proxy = Proxy::start(&plane.config()).await.unwrap();
        let mut options = quick_options();
        adjust(&mut options);
        let api = Api::with_options(proxy.config(), options).unwrap();
        Self {
            plane,
            proxy,
            api,
            namespace: plane.namespace().await.unwrap(),
        }
    }

    async fn resource(&self, kind: &Kind) -> Arc<Resource> {
        self.api.resource(kind).await.unwrap()
    }

    /// A kind that comes as protobuf and one that comes as JSON.
    async fn both_kinds(&self) -> [Kind; 2] {
        [
            core("ConfigMap"),
            install_gadgets(self.plane, "api.trimtab.test").await,
        ]
    }

    /// Applies an object labelled `pick=PICK`, past the proxy.
    async fn put(&self, kind: &Kind, name: &str, pick: &str) -> Value {
        let object = json!({ "apiVersion": kind.api_version(), "kind": kind.kind,
            "metadata": { "name": name, "labels": { "pick": pick } },
            "data": { "text": "}\"{\\\n".repeat(5000) } });
        self.plane.apply(&self.namespace, &object).await.unwrap()
    }

    /// The objects labelled `pick=yes`.
    async fn picked(&self, kind: &Kind) -> Selection {
        let selectors = Selectors {
            namespace: Some(self.namespace.clone()),
            labels: "pick in (yes)".to_owned(),
            fields: "metadata.name!=excluded".to_owned(),
        };
        Selection::new(&self.resource(kind).await, selectors)
    }

    async fn request(&self, verb: Verb, kind: &Kind, name: &str) -> Request {
        Request::new(verb, &self.resource(kind).await)
            .namespace(Some(&self.namespace))
            .name(name)
    }

    async fn create(&self, name: &str) -> Request {
        let body = json!({ "metadata": { "name": name } }).to_string();
        self.request(Verb::Create, &core("ConfigMap"), name)
            .await
            .body(JSON, body.into())
    }

    async fn watch_from_now(&self, selection: &Selection) -> Watch {
        let version = self.api.current_version(selection).await.unwrap();
        self.api
            .watch(selection, WatchFrom::After(version))
            .await
            .unwrap()
    }
}

fn decode(object: Encoded<'_>, kind: &Kind) -> Value {
    object.decode(kind, ManagedFields::Keep).unwrap()
}

/// Each object's name, and whether it came as JSON.
async fn list(api: &Api, selection: &Selection) -> Result<Vec<(String, bool)>> {
    let mut listing = api.list(selection, ListFrom::Now).await?;
    let mut found = Vec::new();
    while let Some(object) = listing.next().await? {
        found.push((
            object.header().unwrap().name.into_owned(),
            object.format == Format::Json,
        ));
    }
    Ok(found)
}

/// The next event but for periodic bookmarks, as `added NAME`, `synced` or `end`.
async fn next(watch: &mut Watch) -> Result<String> {
    loop {
        let event = tokio::time::timeout(Duration::from_secs(30), watch.next())
            .await
            .unwrap();
        let (what, object) = match event? {
            Some(WatchEvent::Added(object)) => ("added", object),
            Some(WatchEvent::Modified(object)) => ("modified", object),
            Some(WatchEvent::Deleted(object)) => ("deleted", object),
            Some(WatchEvent::Bookmark {
                initial_events_end: true,
                ..
            }) => return Ok("synced".to_owned()),
            Some(WatchEvent::Bookmark { .. }) => continue,
            None => return Ok("end".to_owned()),
        };
        return Ok(format!("{what} {}", object.header().unwrap().name));
    }
}

/// What this thread logs.
pub(crate) struct Log {
    file: std::fs::File,
    _guard: tracing::subscriber::DefaultGuard,
    /// While there is only one subscriber, tracing lets another test's thread disable a log statement for all.
    _second: tracing::Dispatch,
}

impl Log {
    pub(crate) fn capture() -> Self {
        Self::capture_at(tracing::Level::INFO)
    }

    pub(crate) fn capture_at(level: tracing::Level) -> Self {
        let file = tempfile::tempfile().unwrap();
        let second = tracing::Dispatch::new(tracing_subscriber::registry());
        let subscriber = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_max_level(level)
            .with_writer(file.try_clone().unwrap())
            .finish();
        Self {
            file,
            _guard: tracing::subscriber::set_default(subscriber),
            _second: second,
        }
    }

    pub(crate) fn count(self, text: &str) -> usize {
        self.text().matches(text).count()
    }

    pub(crate) fn text(mut self) -> String {
        let mut all = String::new();
        self.file.rewind().unwrap();
        self.file.read_to_string(&mut all).unwrap();
        all
    }
}

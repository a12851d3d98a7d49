//! A client behind a proxy, and a way to change objects behind its back.

use std::time::Instant;

use kube::{
    api::{ApiResource, DeleteParams, DynamicObject, PatchParams},
    core::GroupVersionKind,
};
use trimtab::{api::Backoff, client::Options};
use trimtab_testkit::{Proxy, User, proxy::Rule};

use super::*;

/// Long enough for a wrong event or request to show.
pub(crate) const A_WHILE: Duration = Duration::from_millis(300);

pub(crate) struct Fixture<P = &'static ControlPlane> {
    pub(crate) plane: P,
    pub(crate) proxy: Proxy,
    pub(crate) client: Client,
    pub(crate) ns: String,
    pub(crate) outside: Outside,
}

/// Writes as the administrator, past the proxy and the cache.
#[derive(Clone)]
pub(crate) struct Outside(pub(super) kube::Client);

pub(crate) async fn plane() -> &'static ControlPlane {
    ControlPlane::shared().await
}

pub(crate) async fn namespace() -> String {
    plane().await.namespace().await.unwrap()
}

pub(crate) fn quick_options() -> Options {
    let mut options = Options::default();
    options.api.backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(10));
    options.api.discovery_interval = Duration::from_millis(20);
    options.cache.backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(100));
    options.cache.sync_timeout = Duration::from_secs(30);
    options
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub(crate) async fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let plane = ControlPlane::shared().await;
        Self::on(plane, &plane.config(), adjust).await
    }

    /// The client is a user with no rights yet.
    pub(crate) async fn as_user(name: &str) -> (Self, User) {
        let plane = ControlPlane::shared().await;
        let user = plane.user(name).unwrap();
        let poll_often = |it: &mut Options| it.cache.poll_interval = Duration::from_millis(100);
        (Self::on(plane, &user.config(), poll_often).await, user)
    }
}

impl<'a> Fixture<&'a ControlPlane> {
    pub(crate) async fn on(
        plane: &'a ControlPlane,
        config: &kube::Config,
        adjust: impl FnOnce(&mut Options),
    ) -> Self {
        let proxy = Proxy::start(config).await.unwrap();
        let mut options = quick_options();
        adjust(&mut options);
        Self {
            client: Client::with_options(proxy.config(), options).unwrap(),
            ns: plane.namespace().await.unwrap(),
            outside: Outside(plane.client()),
            plane,
            proxy,
        }
    }

    /// Everything in the test's namespace.
    pub(crate) fn here(&self) -> Query {
        Query::new().namespace(&self.ns)
    }

    pub(crate) fn declare(&self, scope: Scope) {
        self.client.cache().declare::<ConfigMap>(scope).unwrap();
    }

    /// Applies the ConfigMap from outside, with the label `v` and the datum `v`.
    pub(crate) async fn put(&self, name: &str, value: &str) -> Value {
        self.put_in(&self.ns, name, value).await
    }

    pub(crate) async fn put_in(&self, namespace: &str, name: &str, value: &str) -> Value {
        let key = (namespace, name);
        self.outside.put(&maps(), key, valued(value)).await
    }

    /// Puts `m000`, `m001` and so on.
    pub(crate) async fn put_many(&self, count: usize, value: &str) -> Vec<String> {
        let names: Vec<_> = (0..count).map(|n| format!("m{n:03}")).collect();
        for some in names.chunks(16) {
            futures::future::join_all(some.iter().map(|name| self.put(name, value))).await;
        }
        names
    }

    /// A Pod on a node, in a phase.
    pub(crate) async fn put_pod(&self, name: &str, node: &str, phase: &str) {
        let (kind, key) = (kind_of::<Pod>(), (&*self.ns, name));
        let spec = json!({ "nodeName": node, "containers": [{ "name": "app", "image": "app" }] });
        self.outside.put(&kind, key, json!({ "spec": spec })).await;
        let status = kube::api::Patch::Merge(json!({ "status": { "phase": phase } }));
        let (api, params) = (self.outside.api(&kind, &self.ns), PatchParams::default());
        api.patch_status(name, &params, &status).await.unwrap();
    }

    pub(crate) async fn remove(&self, name: &str) {
        self.outside.remove(&maps(), (&self.ns, name)).await;
    }

    /// As [`put`](Self::put), through the client.
    pub(crate) async fn write(
        &self,
        name: &str,
        value: &str,
    ) -> trimtab::Result<Object<ConfigMap>> {
        let objects = self.client.of::<ConfigMap>();
        objects.force_apply(&self.map(name, value)).await
    }

    pub(crate) fn map(&self, name: &str, value: &str) -> ConfigMap {
        serde_json::from_value(named(&maps(), (&self.ns, name), valued(value))).unwrap()
    }

    /// The datum of a ConfigMap, as the client reads it.
    pub(crate) async fn value(&self, name: &str) -> Option<String> {
        let found = self.client.get::<ConfigMap>((&self.ns, name)).await;
        Some(found.unwrap()?.data.as_ref()?["v"].clone())
    }

    pub(crate) async fn names(&self, query: &Query) -> Vec<String> {
        names(&self.client.list::<ConfigMap>(query).await.unwrap())
    }

    pub(crate) async fn until_value(&self, name: &str, value: Option<&str>) {
        let claim = format!("{name} is {value:?}");
        eventually(&claim, || self.value(name), |it| it.as_deref() == value).await;
    }

    pub(crate) async fn until_names(&self, query: &Query, expected: &[&str]) {
        let claim = format!("the answer is {expected:?}");
        eventually(&claim, || self.names(query), |it| it == expected).await;
    }

    /// A subscription to ConfigMaps that is past its replay.
    pub(crate) async fn follow(&self, query: &Query) -> Subscription<ConfigMap> {
        let mut events = self.client.of::<ConfigMap>().subscribe(query);
        replay(&mut events).await;
        events
    }

    pub(crate) fn status(&self, kind: &Kind) -> trimtab::cache::KindStatus {
        let mut all = self.client.cache().status().into_iter();
        all.find(|status| status.kind == *kind).unwrap()
    }

    /// Waits until exactly this many watches are open and answered.
    pub(crate) async fn until_watches(&self, count: usize) -> Vec<Request> {
        eventually(
            &format!("{count} watches are open"),
            || async { self.proxy.open_watches() },
            |open| open.len() == count && open.iter().all(|watch| watch.status == Some(200)),
        )
        .await
    }

    /// Holds back the events of the `count` open watches. Later watches run freely.
    pub(crate) async fn hold_watches(&self, count: usize) -> Rule {
        self.until_watches(count).await;
        let now = Instant::now();
        let is_open = move |request: &Request| request.is_watch() && request.received <= now;
        self.proxy.rule(is_open, Fault::Hold)
    }

    /// Makes changes that the only watch misses, so that a relist has to find them.
    pub(crate) async fn unseen(&self, changes: impl Future<Output = ()>) {
        self.hold_watches(1).await;
        changes.await;
        self.force_relist();
    }

    /// Breaks the only watch, and answers its resumption with a 410.
    pub(crate) fn force_relist(&self) {
        self.proxy.rule_times(1, is_resumption, Fault::Expire);
        self.proxy.cut(Request::is_watch);
    }

    pub(crate) async fn grant(&self, user: &User, namespace: &str, verbs: &[&str]) {
        let right = Permission::new(verbs, &["configmaps"]).in_namespace(namespace);
        self.plane.grant(user, &right).await.unwrap();
    }
}

impl Outside {
    pub(crate) fn api(&self, kind: &Kind, namespace: &str) -> kube::Api<DynamicObject> {
        let kind = GroupVersionKind::gvk(&kind.group, &kind.version, &kind.kind);
        kube::Api::namespaced_with(self.0.clone(), namespace, &ApiResource::from_gvk(&kind))
    }

    pub(crate) async fn put(&self, kind: &Kind, key: (&str, &str), body: Value) -> Value {
        let patch = kube::api::Patch::Apply(named(kind, key, body));
        let (api, params) = (self.api(kind, key.0), PatchParams::apply("outside").force());
        serde_json::to_value(api.patch(key.1, &params, &patch).await.unwrap()).unwrap()
    }

    pub(crate) async fn remove(&self, kind: &Kind, (namespace, name): (&str, &str)) {
        let api = self.api(kind, namespace);
        api.delete(name, &DeleteParams::default()).await.unwrap();
    }
}

pub(crate) fn maps() -> Kind {
    kind_of::<ConfigMap>()
}

pub(crate) fn valued(value: &str) -> Value {
    json!({ "metadata": { "labels": { "v": value } }, "data": { "v": value } })
}

pub(crate) fn named(kind: &Kind, (namespace, name): (&str, &str), mut body: Value) -> Value {
    body["apiVersion"] = kind.api_version().into();
    body["kind"] = kind.kind.as_str().into();
    body["metadata"]["namespace"] = namespace.into();
    body["metadata"]["name"] = name.into();
    body
}

pub(crate) fn names<K>(objects: &[Object<K>]) -> Vec<String> {
    objects.iter().map(|it| it.name().to_owned()).collect()
}

/// A watch that goes on from a resourceVersion, as opposed to a streaming list.
pub(crate) fn is_resumption(request: &Request) -> bool {
    request.is_watch() && request.param("sendInitialEvents").is_none()
}

/// A list or a streaming list that loads objects, as opposed to asking for the current version.
pub(crate) fn is_load(request: &Request) -> bool {
    let is_list = request.verb == "list" && request.param("limit") != Some("1");
    is_list || request.param("sendInitialEvents").is_some()
}

/// The definition of a kind `Widget`, served as `v1` and `v2`, whose `spec` has this schema.
pub(crate) fn widget_definition(group: &str, spec: &Value) -> Value {
    let version = |name| {
        json!({ "name": name, "served": true, "storage": name == "v1", "schema": {
            "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } } })
    };
    json!({
        "metadata": { "name": format!("widgets.{group}") },
        "spec": { "group": group, "scope": "Namespaced",
            "names": { "kind": "Widget", "plural": "widgets", "singular": "widget" },
            "versions": [version("v1"), version("v2")] },
    })
}

pub(crate) fn any_spec() -> Value {
    json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

pub(crate) async fn install_widgets(plane: &ControlPlane, group: &str, spec: &Value) -> Kind {
    let definition = serde_json::from_value(widget_definition(group, spec)).unwrap();
    plane.install_crd(&definition).await.unwrap();
    Kind::new(group, "v1", "Widget")
}

/// Widgets with any `spec`, for the tests that leave the definition alone.
pub(crate) async fn widgets(plane: &ControlPlane) -> Kind {
    install_widgets(plane, "cache.trimtab.test", &any_spec()).await
}

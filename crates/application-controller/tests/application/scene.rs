//! One namespace, the objects in it, and a controller that sees only them.

use tokio::{process::Command, sync::OnceCell};
use trimtab::{Client, Kind, Objects, client::Patch};
use trimtab_testkit::{ControlPlane, Proxy, User};

use super::{process::Process, *};

/// A group, a version and a kind.
pub(crate) type Type<'a> = (&'a str, &'a str, &'a str);

pub(crate) const APP: Type = ("app.k8s.io", "v1beta1", "Application");
pub(crate) const CLAIM: Type = ("", "v1", "PersistentVolumeClaim");
pub(crate) const DEPLOYMENT: Type = ("apps", "v1", "Deployment");
pub(crate) const MAP: Type = ("", "v1", "ConfigMap");
pub(crate) const SECRET: Type = ("", "v1", "Secret");

pub(crate) struct Scene {
    pub(crate) plane: &'static ControlPlane,
    pub(crate) ns: String,
    /// Between the controller and the server.
    pub(crate) proxy: Proxy,
    admin: Client,
}

async fn plane() -> &'static ControlPlane {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let plane = ControlPlane::shared_with_garbage_collector().await;
    let install = || async {
        plane
            .apply_path("default", "../../deploy/crd")
            .await
            .unwrap();
        plane.restart_garbage_collector().await.unwrap();
    };
    INSTALLED.get_or_init(install).await;
    plane
}

impl Scene {
    pub(crate) async fn new() -> Self {
        Self::acting_as(&plane().await.config()).await
    }

    /// The controller may follow Applications in the namespace and write their status, no more.
    pub(crate) async fn with_few_rights(name: &str) -> (Self, User) {
        let user = plane().await.user(name).unwrap();
        let scene = Self::acting_as(&user.config()).await;
        scene
            .grant(&user, &["get", "list", "watch"], "applications.app.k8s.io")
            .await;
        scene
            .grant(&user, &["patch"], "applications.app.k8s.io/status")
            .await;
        (scene, user)
    }

    async fn acting_as(config: &kube::Config) -> Self {
        let plane = plane().await;
        Self {
            plane,
            ns: plane.namespace().await.unwrap(),
            proxy: Proxy::start(config).await.unwrap(),
            admin: Client::new(plane.config()).unwrap().live(),
        }
    }

    pub(crate) async fn grant(&self, user: &User, verbs: &[&str], resource: &str) {
        let permission = Permission::new(verbs, &[resource]).in_namespace(&self.ns);
        self.plane.grant(user, &permission).await.unwrap();
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = process::command(self.proxy.kubeconfig_path());
        command
            .args(["-metrics-addr", "0", "-namespace", &self.ns])
            .args(arguments);
        command
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    pub(crate) fn objects(&self, (group, version, kind): Type) -> Objects<Value> {
        let client = self.admin.default_namespace(self.ns.as_str());
        client.dynamic(Kind::new(group, version, kind)).view()
    }

    /// Creates a valid object with the label `app: web`, changed by a merge patch.
    pub(crate) async fn put(&self, kind: Type<'_>, name: &str, patch: Value) -> Value {
        let spec = match kind {
            DEPLOYMENT => json!({ "selector": { "matchLabels": { "a": "b" } }, "template": {
                "metadata": { "labels": { "a": "b" } },
                "spec": { "containers": [{ "name": "a", "image": "a" }] },
            } }),
            CLAIM => {
                json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1" } } })
            }
            _ => Value::Null,
        };
        let mut object = json!({ "metadata": { "name": name, "labels": { "app": "web" } } });
        json_patch::merge(&mut object, &json!({ "spec": spec }));
        json_patch::merge(&mut object, &patch);
        self.objects(kind)
            .create(&object)
            .await
            .unwrap()
            .decode_whole()
            .unwrap()
    }

    pub(crate) async fn put_all(&self, kind: Type<'_>, names: &[&str]) {
        for name in names {
            self.put(kind, name, json!({})).await;
        }
    }

    /// Creates an Application that selects and adopts `app: web`, its spec changed by a merge patch.
    pub(crate) async fn app(&self, name: &str, kinds: &[Type<'_>], patch: Value) -> Value {
        let selector = json!({ "matchLabels": { "app": "web" } });
        let mut spec =
            json!({ "componentKinds": entries(kinds), "selector": selector, "addOwnerRef": true });
        json_patch::merge(&mut spec, &patch);
        self.put(APP, name, json!({ "spec": spec })).await
    }

    pub(crate) async fn patch(&self, kind: Type<'_>, name: &str, patch: Value) {
        self.objects(kind)
            .patch(name, &Patch::Merge(patch))
            .await
            .unwrap();
    }

    pub(crate) async fn set_status(&self, kind: Type<'_>, name: &str, status: Value) {
        let patch = Patch::Merge(json!({ "status": status }));
        self.objects(kind).patch_status(name, &patch).await.unwrap();
    }

    pub(crate) async fn respec(&self, name: &str, spec: Value) {
        self.patch(APP, name, json!({ "spec": spec })).await;
    }

    pub(crate) async fn delete(&self, kind: Type<'_>, name: &str) {
        self.objects(kind).delete(name).await.unwrap();
    }

    /// `null` if it does not exist.
    pub(crate) async fn get(&self, kind: Type<'_>, name: &str) -> Value {
        let found = self.objects(kind).get(name).await.unwrap();
        found.as_deref().cloned().unwrap_or_default()
    }

    /// The names of the objects that pass.
    async fn names(&self, kind: Type<'_>, query: trimtab::Query) -> Vec<String> {
        let found = self
            .objects(kind)
            .list(&query.namespace(&self.ns))
            .await
            .unwrap();
        found
            .iter()
            .map(|object| object.name().to_owned())
            .collect()
    }

    pub(crate) async fn owned(&self, kind: Type<'_>, app: &Value) -> Vec<String> {
        let uid = app["metadata"]["uid"].as_str().unwrap();
        self.names(kind, trimtab::Query::new().owned_by(uid)).await
    }

    pub(crate) async fn until_owned(&self, kind: Type<'_>, app: &Value, expected: &[&str]) {
        let claim = format!("it owns {expected:?}");
        eventually(&claim, || self.owned(kind, app), |names| names == expected).await;
    }

    /// Waits for the garbage collector to leave these, and sees that it goes no further.
    pub(crate) async fn until_left(&self, kind: Type<'_>, expected: &[&str]) {
        let (claim, names) = (format!("{expected:?} are left"), || {
            self.names(kind, trimtab::Query::new())
        });
        eventually(&claim, names, |names| names == expected).await;
        consistently(A_WHILE, &claim, names, |names| names == expected).await;
    }

    /// Waits for a status of the latest spec, written after any adoption, that passes.
    pub(crate) async fn until(
        &self,
        name: &str,
        claim: &str,
        accept: impl Fn(&Value) -> bool,
    ) -> Value {
        let is_wanted = |app: &Value| {
            app["status"]["observedGeneration"] == app["metadata"]["generation"]
                && condition(&app["status"], "Adopted")["reason"] != "Adopting"
                && accept(&app["status"])
        };
        eventually(claim, || self.get(APP, name), is_wanted).await["status"].take()
    }

    pub(crate) async fn until_count(&self, name: &str, count: &str) -> Value {
        self.until(name, count, |status| status["componentsReady"] == count)
            .await
    }

    /// Returns the condition's message.
    pub(crate) async fn until_reason(&self, name: &str, of: &str, reason: &str) -> String {
        let status = self
            .until(name, reason, |status| {
                condition(status, of)["reason"] == reason
            })
            .await;
        message(&status, of).to_owned()
    }

    pub(crate) fn patches(&self, resource: &str) -> usize {
        self.proxy.count(|request| request.is("patch", resource))
    }
}

pub(crate) fn entries(kinds: &[Type]) -> Value {
    kinds
        .iter()
        .map(|(group, _, kind)| json!({ "group": group, "kind": kind }))
        .collect()
}

/// `null` if there is none.
pub(crate) fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|it| it["type"] == name)
        .unwrap_or(&Value::Null)
}

pub(crate) fn message<'a>(status: &'a Value, name: &str) -> &'a str {
    condition(status, name)["message"]
        .as_str()
        .unwrap_or_default()
}

pub(crate) fn labelled(app: &str) -> Value {
    json!({ "metadata": { "labels": { "app": app } } })
}

/// A reference as upstream writes it, changed by a merge patch.
pub(crate) fn reference(owner: &Value, patch: Value) -> Value {
    let mut reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"], "controller": false, "blockOwnerDeletion": true,
    });
    json_patch::merge(&mut reference, &patch);
    reference
}

pub(crate) fn owned_by(references: &[Value]) -> Value {
    json!({ "metadata": { "ownerReferences": references } })
}

//! A control plane of one test's own, since the controller runs on all of it.

use std::fs;

use serde_json::{Value, json};
use tokio::process::Command;
use trimtab::{Client, Kind};
use trimtab_testkit::{ControlPlane, eventually};

use crate::process;

pub(crate) const SYSTEM: &str = "application-system";
pub(crate) const LOCK: &str = "controller-leader-election-helper";

pub(crate) struct Cluster {
    pub(crate) plane: ControlPlane,
    admin: Client,
}

pub(crate) fn pod_spec(installed: &[Value]) -> &Value {
    let deployment = installed
        .iter()
        .find(|object| object["kind"] == "Deployment");
    &deployment.unwrap()["spec"]["template"]["spec"]
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        let plane = ControlPlane::start().await.unwrap();
        let admin = Client::new(plane.config()).unwrap().live();
        Self { plane, admin }
    }

    pub(crate) fn kubectl(&self, arguments: &[&str]) -> String {
        let output = self.plane.kubectl().args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The program with the token and the namespace that its Pod would have, and the Pod's arguments.
    pub(crate) async fn as_deployed(&self, installed: &[Value]) -> (Command, Vec<String>) {
        let pod = pod_spec(installed);
        let name = pod["serviceAccountName"].as_str().unwrap_or("default");
        let account =
            json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } });
        self.plane.apply(SYSTEM, &account).await.unwrap();
        let token = self.kubectl(&["create", "token", name, "--namespace", SYSTEM]);
        let mut config = crate::read(self.plane.kubeconfig_path());
        config["users"][0]["user"] = json!({ "token": token.trim() });
        config["contexts"][0]["context"]["namespace"] = SYSTEM.into();
        let kubeconfig = self.plane.dir().join("kubeconfig-pod");
        fs::write(&kubeconfig, config.to_string()).unwrap();

        let mut containers = pod["containers"].as_array().unwrap().iter();
        let container = containers.find(|it| it["command"] == json!(["/kube-app-manager"]));
        let arguments = serde_json::from_value(container.unwrap()["args"].clone()).unwrap();
        (process::command(&kubeconfig), arguments)
    }

    /// Namespaces that each have an Application, a ConfigMap that it selects and one that it does not.
    pub(crate) async fn open_shops(&self, count: usize) -> Vec<String> {
        let manifest = "
apiVersion: app.k8s.io/v1beta1
kind: Application
metadata: {name: shop}
spec:
  addOwnerRef: true
  componentKinds: [{group: v1, kind: ConfigMap}, {group: example.com, kind: Widget}]
  selector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ours, labels: {app: shop}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, labels: {app: bank}}}
";
        let mut shops = Vec::new();
        for _ in 0..count {
            let namespace = shops.push_mut(self.plane.namespace().await.unwrap());
            self.plane.apply_yaml(namespace, manifest).await.unwrap();
        }
        shops
    }

    pub(crate) async fn until_served(&self, shops: &[String]) {
        for shop in shops {
            let is_served = |app: &Value| {
                let status = &app["status"];
                status["componentsReady"] == "1/1"
                    && status["observedGeneration"] == app["metadata"]["generation"]
                    && status["conditions"]
                        .to_string()
                        .contains("ComponentsAdopted")
            };
            let app = eventually("it has adopted", || self.application(shop), is_served).await;
            let owners =
                async |name| self.map(shop, name).await["metadata"]["ownerReferences"].take();
            let (ours, theirs) = (owners("ours").await, owners("theirs").await);
            assert_eq!(
                (&ours[0]["uid"], ours.get(1)),
                (&app["metadata"]["uid"], None)
            );
            assert_eq!(theirs, Value::Null);
        }
    }

    pub(crate) async fn until_a_later_kind_is_found(&self, shop: &str) {
        let manifest = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, labels: {app: shop}}}
";
        self.plane.apply_yaml(shop, manifest).await.unwrap();
        let counts_it = |app: &Value| app["status"]["componentsReady"] == "2/2";
        eventually("the Widget counts", || self.application(shop), counts_it).await;
    }

    pub(crate) async fn application(&self, shop: &str) -> Value {
        self.get(
            Kind::new("app.k8s.io", "v1beta1", "Application"),
            shop,
            "shop",
        )
        .await
    }

    pub(crate) async fn lock(&self) -> String {
        self.map(SYSTEM, LOCK).await["metadata"]["annotations"][crate::LEADER].to_string()
    }

    async fn map(&self, namespace: &str, name: &str) -> Value {
        self.get(Kind::new("", "v1", "ConfigMap"), namespace, name)
            .await
    }

    async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Value {
        let objects = self.admin.dynamic(kind).view::<Value>();
        Value::clone(&objects.require((namespace, name)).await.unwrap())
    }
}

//! The control plane, and what its administrator does.

use std::{fmt::Debug, sync::Arc, time::Duration};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Permission, Proxy, User, eventually_within};

use crate::{
    ledger::Ledger,
    operator::HOME,
    world::{ANCHOR, COLOURS, GROUP, NAMESPACES, SIZES, Sort},
};

/// Long enough for a machine that is busy with much else.
pub(crate) const PATIENCE: Duration = Duration::from_secs(240);

pub(crate) struct Cluster {
    pub(crate) plane: ControlPlane,
    pub(crate) ledger: Ledger,
    /// Every process acts as this user.
    pub(crate) user: User,
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        let builder = ControlPlane::builder()
            // The ledger reads what is stored.
            .api_server_flag("--storage-media-type=application/json")
            // etcd keeps every write since its last snapshot, in memory and on disk.
            .etcd_flag("--snapshot-count=5000");
        let start = || builder.clone().start();
        let plane = insist("a start", start).await;
        let cluster = Self {
            ledger: Ledger::follow(&plane.etcd_url()).await,
            user: plane.user("chaos").unwrap(),
            plane,
        };
        for name in NAMESPACES.into_iter().chain([HOME]) {
            let namespace =
                json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
            cluster.apply("", &namespace).await;
        }
        let widgets = format!("widgets.{GROUP}");
        let lasting = ["configmaps", &widgets, "leases.coordination.k8s.io"];
        cluster.grant(&Permission::new(&["*"], &lasting)).await;
        let verbs = ["get", "list", "watch", "create", "patch", "delete"];
        cluster.grant(&Permission::new(&verbs, &["secrets"])).await;
        cluster.define_widgets(0).await;
        for key in Sort::ALL.into_iter().flat_map(Sort::keys) {
            if key.name == ANCHOR {
                let anchor = key.body(COLOURS[0], SIZES[0], "none");
                cluster.apply(key.namespace, &anchor).await;
            }
        }
        cluster.ledger.catch_up().await;
        cluster
    }

    pub(crate) async fn proxy(&self) -> Arc<Proxy> {
        Arc::new(Proxy::start(&self.user.config()).await.unwrap())
    }

    pub(crate) async fn apply(&self, namespace: &str, object: &Value) -> Value {
        insist("an apply", || self.plane.apply(namespace, object)).await
    }

    pub(crate) async fn grant(&self, permission: &Permission) {
        insist("a grant", || self.plane.grant(&self.user, permission)).await;
    }

    /// Each edition has another schema, so the server ends the kind's watches.
    pub(crate) async fn define_widgets(&self, edition: u32) {
        let text = json!({ "type": "string" });
        let data = json!({ "size": text, "token": text, format!("extra{edition}"): text });
        let schema = json!({ "data": { "type": "object", "properties": data } });
        let definition = json!({
            "metadata": { "name": format!("widgets.{GROUP}") },
            "spec": { "group": GROUP, "scope": "Namespaced",
                "names": { "kind": "Widget", "plural": "widgets" },
                "versions": [{ "name": "v1", "served": true, "storage": true,
                    "schema": { "openAPIV3Schema": { "type": "object", "properties": schema } } }] },
        });
        let definition = serde_json::from_value(definition).unwrap();
        insist("an install", || self.plane.install_crd(&definition)).await;
    }

    pub(crate) async fn remove_widgets(&self) {
        let definitions = kube::Api::<CustomResourceDefinition>::all(self.plane.client());
        until_deleted(&definitions, &format!("widgets.{GROUP}")).await;
    }
}

async fn until_deleted(api: &kube::Api<CustomResourceDefinition>, name: &str) {
    let delete = || async { api.delete(name, &Default::default()).await.map(drop) };
    let is_gone = |reply: &_| matches!(reply, Err(kube::Error::Api(status)) if status.code == 404);
    let _ = eventually_within(PATIENCE, "the definition is gone", delete, is_gone).await;
}

/// A server that has just started, or is starved, fails now and then.
pub(crate) async fn insist<T: Debug, E: Debug, F: Future<Output = Result<T, E>>>(
    what: &str,
    attempt: impl FnMut() -> F,
) -> T {
    let claim = format!("{what} succeeds");
    let outcome = eventually_within(2 * PATIENCE, &claim, attempt, Result::is_ok);
    outcome.await.unwrap()
}

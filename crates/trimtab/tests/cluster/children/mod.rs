//! What a reconcile writes: children, status, conditions and events.

mod applying;
mod events;
mod operator;
mod owning;
mod pruning;
mod status;

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::CustomResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};
use trimtab::{
    Action, Client, Condition, Context, Controller, Error, Kind, Object, Scope,
    controller::{Builder, Of, Running},
    kind_of,
};
use trimtab_testkit::{
    consistently, eventually,
    proxy::{Fault, Reply, Request},
};

use crate::{cache::fixture::*, client::deployment};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, kube::CustomResource)]
#[kube(
    group = "children.trimtab.test",
    version = "v1",
    kind = "Shop",
    namespaced,
    status = "ShopStatus"
)]
struct ShopSpec {
    size: u32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ShopStatus {
    open: Option<bool>,
    sign: Option<String>,
    observed_generation: Option<i64>,
    #[serde(default)]
    conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
}

/// A run of the controller, which lasts until this is dropped.
struct Run {
    ctx: Context,
    _end: oneshot::Sender<()>,
}

impl std::ops::Deref for Run {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.ctx
    }
}

/// A controller that hands each of its runs to the test.
struct Puppet {
    running: Running,
    runs: Mutex<mpsc::UnboundedReceiver<Run>>,
}

impl Puppet {
    fn start<K: trimtab::View>(builder: Builder<Of<K>>, client: &Client) -> Self {
        let (sender, runs) = mpsc::unbounded_channel();
        let hand_over = move |_: Object<K>, ctx: Context| {
            let (_end, ended) = oneshot::channel();
            drop(sender.send(Run { ctx, _end }));
            async move {
                let _ = ended.await;
                Ok::<_, Error>(Action::Done)
            }
        };
        Self {
            running: builder.reconcile(hand_over).start(client),
            runs: Mutex::new(runs),
        }
    }

    async fn run_within(&self, limit: Duration) -> Option<Run> {
        let next = async { self.runs.lock().await.recv().await };
        tokio::time::timeout(limit, next).await.ok()?
    }

    async fn run(&self) -> Run {
        self.run_within(Duration::from_secs(30)).await.unwrap()
    }

    async fn assert_no_run(&self) {
        let run = self.run_within(A_WHILE).await;
        assert!(run.is_none(), "{:?}", run.unwrap().triggers());
    }
}

impl Fixture {
    /// With the Shop `a`.
    async fn with_shop() -> Self {
        let f = Self::new().await;
        f.plane.install_crd(&Shop::crd()).await.unwrap();
        f.shop("a", 1).await;
        f
    }

    async fn shop(&self, name: &str, size: u32) -> Value {
        self.install(&json!(Shop::new(name, ShopSpec { size })))
            .await
    }

    fn shops(&self, controller: &str, shop: &str) -> Builder<Of<Shop>> {
        Controller::of::<Shop>(controller).matching(self.here().named(shop))
    }

    /// The controller of one Shop, with an empty cache, as after a restart.
    fn puppet(&self, shop: &str) -> Puppet {
        let client = Client::with_options(self.proxy.config(), quick_options());
        Puppet::start(self.shops("shops", shop), &client.unwrap())
    }
}

fn child(name: &str, value: &str) -> Value {
    named(&maps(), ("", name), valued(value))
}

//! An operator's manifests, and testing it under their roles.

mod manifests;
mod rights;
mod tenants;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::{Value, json};
use trimtab::{Action, Condition, Context, Controller, Decoded, Manager};

#[derive(
    kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[kube(
    group = "operator.example.com",
    version = "v1",
    kind = "Kiosk",
    namespaced,
    status = "KioskStatus"
)]
pub(crate) struct KioskSpec {
    pub(crate) map: String,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct KioskStatus {
    #[serde(default)]
    pub(crate) conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
}

type Builder = trimtab::controller::Builder<trimtab::controller::Of<Kiosk>>;

/// A manager whose controller declares all that it does, but for reading Secrets.
fn kiosks(manager: Manager, declare: impl FnOnce(Builder) -> Builder) -> Manager {
    let cleanup = async |_: Decoded<Kiosk>, _: Context| trimtab::Result::<_>::Ok(Action::Done);
    let builder = Controller::of::<Kiosk>("kiosk")
        .finalizer("operator.example.com/kiosk", cleanup)
        .applies::<ConfigMap>()
        .prunes::<ConfigMap>()
        .writes_status()
        .records_events();
    manager
        .crd::<Kiosk>()
        .add(declare(builder).reconcile(reconcile))
}

async fn reconcile(kiosk: Decoded<Kiosk>, ctx: Context) -> trimtab::Result<Action> {
    let is_locked = ctx.get::<Secret>("lock").await?.is_some();
    let map =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": kiosk.spec.map } });
    let map = ctx.apply_owned(&map).await?;
    ctx.prune::<ConfigMap>([&map]).await?;
    ctx.event("Opened", "");
    ctx.set_condition(Condition::new("Locked", is_locked, "Seen"))
        .await?;
    Ok(Action::Done)
}

fn kiosk(map: &str) -> Value {
    json!(Kiosk::new("kiosk", KioskSpec { map: map.into() }))
}

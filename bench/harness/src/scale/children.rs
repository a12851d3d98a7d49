//! One reconcile that applies many children.

use anyhow::{Context as _, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use serde_json::json;
use tokio::sync::mpsc;
use trimtab::{Action, Context, Controller, Object, Query};

use super::meter::Stopwatch;
use super::{Figures, Meter, per};
use crate::cluster::Cluster;

const USUAL: usize = 100;
const UNCHANGED_PASSES: usize = 10;

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let (client, namespace) = (meter.client()?, cluster.plane()?.namespace().await?);
    let (sender, mut receiver) = mpsc::channel(1);
    let reconcile = move |owner: Object<Namespace>, ctx: Context| {
        let sender = sender.clone();
        async move {
            let figures = measure(&ctx, owner.name(), times * USUAL).await;
            let _ = sender.send(figures).await;
            // A second run would find its work done.
            std::future::pending::<Result<Action>>().await
        }
    };
    let controller = Controller::of::<Namespace>("children")
        .matching(Query::new().named(namespace))
        .reconcile(reconcile);
    let (_running, _) = meter
        .run(async move { Ok(controller.start(&client)) })
        .await?;
    receiver.recv().await.context("the controller ended")?
}

async fn measure(ctx: &Context, namespace: &str, count: usize) -> Result<Figures> {
    // One watch for all, as `owns` would give.
    let everything = Query::new().namespace(namespace);
    ctx.untracked().list::<ConfigMap>(&everything).await?;
    let mut figures = Vec::new();
    for (name, release, passes) in [
        ("created", "1", 1),
        ("unchanged", "1", UNCHANGED_PASSES),
        ("changed", "2", 1),
    ] {
        let stopwatch = Stopwatch::start()?;
        for number in (0..passes).flat_map(|_| 0..count) {
            let child = json!({
                "apiVersion": "v1", "kind": "ConfigMap",
                "metadata": { "namespace": namespace, "name": format!("child-{number}") },
                "data": { "release": release, "shard": number.to_string() },
            });
            let was_changed = ctx.apply_owned(&child).await?.was_changed();
            ensure!(was_changed == (passes == 1), "a child was not {name}");
        }
        let name = format!("100 children: `apply_owned`, per child {name}");
        figures.push(per(&name, stopwatch.read()?.cpu, passes * count));
    }
    Ok(figures)
}

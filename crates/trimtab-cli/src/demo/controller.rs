//! A controller that keeps a report of each Node's active Pods.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::api::ObjectMeta;
use serde_json::json;
use trimtab::{Action, Context, Controller, Object, Query, client::Patch};

use super::{Stage, cluster, patiently};
use crate::terminal::say;

const ACTIVE: &str = "status.phase notin (Succeeded,Failed)";

async fn reconcile(node: Object<Node>, ctx: Context) -> trimtab::Result<Action> {
    let active = Query::new()
        .field_eq("spec.nodeName", node.name())
        .fields(ACTIVE)?;
    let pods = ctx.list::<Pod>(&active).await?;
    ctx.apply_owned(&report(node.name(), pods.len())).await?;
    Ok(Action::Done)
}

fn report(node: &str, active: usize) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(node.to_owned()),
            namespace: Some(cluster::NAMESPACE.to_owned()),
            ..ObjectMeta::default()
        },
        data: Some([("active".to_owned(), active.to_string())].into()),
        ..ConfigMap::default()
    }
}

pub(super) async fn node_load(stage: &Stage) -> Result<()> {
    say(
        "\nA controller keeps each Node's count of active Pods in a ConfigMap.\n\
         It declares no watch on Pods and no mapping: a change to what it read runs it again.",
    )?;
    stage.proxy.clear();
    let running = Controller::of::<Node>("node-load")
        .reconcile(reconcile)
        .start(&stage.client);
    let show = async |change: &str| {
        let expected = truth(stage).await?;
        patiently(
            "the reports",
            async || Ok(reports(stage).await? == expected),
        )
        .await?;
        running.idle().await;
        let counts = expected.join(" ");
        let writes = stage.proxy.count(|request| request.is_write());
        stage.proxy.clear();
        say(format_args!(
            "   {change:34} active: {counts}   writes: {writes}"
        ))
    };
    show("At the start").await?;
    cluster::add_pod(&stage.other, "newcomer", "node-0", "nginx:1.29").await?;
    show("A Pod arrives on the first Node").await?;
    cluster::set_phase(&stage.other, "pod-4", "Succeeded").await?;
    show("A Pod finishes on the last Node").await?;
    let edit = Patch::Merge(json!({ "data": { "active": "0" } }));
    stage.other.patch::<ConfigMap>("node-2", &edit).await?;
    show("Someone sets a count to 0").await?;

    let runs = || running.history("node-3").len();
    let (before, label) = (
        runs(),
        json!({ "metadata": { "labels": { "canary": "yes" } } }),
    );
    stage
        .other
        .patch::<Pod>("pod-3", &Patch::Merge(label))
        .await?;
    patiently("another run", async || Ok(runs() > before)).await?;
    show("A Pod only gets a label").await?;
    running.stop().await;
    Ok(())
}

/// What the controller wrote, by Node.
async fn reports(stage: &Stage) -> Result<Vec<String>> {
    let query = Query::new().namespace(cluster::NAMESPACE);
    let mut counts = Vec::new();
    for report in stage.other.list::<ConfigMap>(&query).await? {
        counts.extend(
            report
                .decode()?
                .data
                .iter()
                .filter_map(|data| data.get("active").cloned()),
        );
    }
    Ok(counts)
}

/// What the server counts, by Node.
async fn truth(stage: &Stage) -> Result<Vec<String>> {
    let mut counts = Vec::new();
    for number in 0..cluster::NODES {
        let active = Query::new()
            .field_eq("spec.nodeName", format!("node-{number}"))
            .fields(ACTIVE)?;
        counts.push(stage.other.of::<Pod>().count(&active).await?.to_string());
    }
    Ok(counts)
}

//! Checks that an operator does the whole job, so that none is faster or shorter for doing less.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::apps::{APPS, CORE, WORKLOADS, secret, web_app};
use crate::cluster::Cluster;

const LIMIT: Duration = Duration::from_secs(60);

/// Takes one more WebApp through its life.
pub(super) async fn check(cluster: &Cluster) -> Result<()> {
    let all = |api, plural| format!("{api}/namespaces/default/{plural}");
    let one = |api, plural| all(api, plural) + "/probe";
    let (apps, app) = (all(APPS, "webapps"), one(APPS, "webapps"));
    let (config_map, deployment) = (one(CORE, "configmaps"), one(WORKLOADS, "deployments"));
    let has_reason = async |reason: &str| {
        let holds = |app: &Value| app["status"]["conditions"][0]["reason"] == reason;
        until(cluster, reason, &app, holds).await
    };

    cluster
        .write(Method::POST, &apps, &web_app("probe"))
        .await?;
    has_reason("SecretMissing").await?;
    cluster
        .write(Method::POST, &all(CORE, "secrets"), &secret("probe"))
        .await?;
    has_reason("RollingOut").await?;
    let rolled_out = json!({ "status": {
        "observedGeneration": 1,
        "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
        "conditions": [
            { "type": "Available", "status": "True" },
            { "type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable" },
        ],
    } });
    cluster
        .merge(&format!("{deployment}/status"), &rolled_out)
        .await?;
    has_reason("Available").await?;

    let rotated = json!({ "stringData": { "TOKEN": "new" } });
    cluster.merge(&one(CORE, "secrets"), &rotated).await?;
    let is_rolled = |it: &Value| it["metadata"]["generation"] != 1;
    until(cluster, "a new Secret rolls", &deployment, is_rolled).await?;

    cluster
        .merge(&config_map, &json!({ "data": { "SITE": "drift" } }))
        .await?;
    let is_repaired = |it: &Value| it["data"]["SITE"] == "probe";
    until(cluster, "drift is repaired", &config_map, is_repaired).await?;
    cluster
        .merge(&app, &json!({ "spec": { "settings": { "SITE": null } } }))
        .await?;
    let is_dropped = |it: &Value| it["data"]["SITE"].is_null();
    until(cluster, "a setting is dropped", &config_map, is_dropped).await?;

    cluster.write(Method::DELETE, &app, &json!({})).await?;
    until(cluster, "the finalizer goes", &apps, |it| {
        it["items"] == json!([])
    })
    .await?;
    for reason in ["SecretMissing", "Deployed", "Retired"] {
        let events = format!("{}?fieldSelector=reason={reason}", all(CORE, "events"));
        until(cluster, reason, &events, |it| it["items"][0].is_object()).await?;
    }
    Ok(())
}

async fn until(
    cluster: &Cluster,
    claim: &str,
    path: &str,
    holds: impl Fn(&Value) -> bool,
) -> Result<()> {
    let started = Instant::now();
    loop {
        let seen = cluster.read(path).await?;
        if holds(&seen) {
            return Ok(());
        }
        ensure!(
            started.elapsed() < LIMIT,
            "expected {claim:?}, but {path} is {seen}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

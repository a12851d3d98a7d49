//! Runs the operator's program against a real API server.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;
use trimtab::{Client, Kind, Query, client::Patch};
use trimtab_testkit::{ControlPlane, eventually};

#[tokio::test]
async fn a_webapp_is_deployed_rolled_repaired_and_retired() -> Result<()> {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await?;
    plane.apply_path(&namespace, "crd.yaml").await?;
    let _operator = Command::new(env!("CARGO_BIN_EXE_webapp"))
        .arg("--health-probe-bind-address=0")
        .arg("--kubeconfig")
        .arg(plane.kubeconfig_path())
        .kill_on_drop(true)
        .spawn()?;

    let client = Client::new(plane.config())?.live();
    let client = client.default_namespace(namespace.as_str());
    let of = |version, kind| {
        let objects = client.dynamic(Kind::from_api_version(version, kind));
        objects.view::<Value>()
    };
    let (apps, deployments) = (of("example.com/v1", "WebApp"), of("apps/v1", "Deployment"));
    let (config_maps, services) = (of("v1", "ConfigMap"), of("v1", "Service"));
    let read = async |objects: &trimtab::Objects<Value>, pointer: &str| {
        let found = objects.get("shop").await.ok()??;
        found.pointer(pointer).cloned()
    };
    let expect = async |objects: &trimtab::Objects<Value>, pointer: &str, wanted: Value| {
        let is_wanted = |found: &Option<Value>| found.as_ref() == Some(&wanted);
        eventually(pointer, || read(objects, pointer), is_wanted).await;
    };
    let set_token = async |token: &str| {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "shop-keys" },
            "stringData": { "TOKEN": token },
        });
        plane.apply(&namespace, &secret).await
    };
    const REASON: &str = "/status/conditions/0/reason";

    plane.apply_path(&namespace, "shop.yaml").await?;
    expect(&apps, REASON, json!("SecretMissing")).await;
    expect(&apps, "/metadata/finalizers", json!(["example.com/webapp"])).await;

    set_token("one").await?;
    expect(&apps, REASON, json!("RollingOut")).await;
    expect(&services, "/spec/selector/app", json!("shop")).await;
    let rolled_out = json!({ "status": {
        "observedGeneration": 1,
        "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
        "conditions": [
            { "type": "Available", "status": "True" },
            { "type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable" },
        ],
    } });
    let rolled_out = Patch::Merge(rolled_out);
    deployments.patch_status("shop", &rolled_out).await?;
    expect(&apps, REASON, json!("Available")).await;

    let before = read(&deployments, "/spec/template").await;
    set_token("two").await?;
    expect(&apps, REASON, json!("RollingOut")).await;
    assert_ne!(read(&deployments, "/spec/template").await, before);

    config_maps.delete("shop").await?;
    expect(&config_maps, "/data", json!({ "GREETING": "hello" })).await;

    apps.delete("shop").await?;
    let app = || apps.find("shop");
    eventually("the WebApp is gone", app, |it| matches!(it, Ok(None))).await?;
    let events = of("events.k8s.io/v1", "Event");
    for reason in ["SecretMissing", "Deployed", "Retired"] {
        let query = Query::new().field_eq("reason", reason);
        let count = || events.count(&query);
        eventually(reason, count, |it| matches!(it, Ok(1..))).await?;
    }
    Ok(())
}

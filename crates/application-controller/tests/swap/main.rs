//! The controller under upstream's manifests, and under ours. `.ci/checks/application-swap` runs it.

#![allow(clippy::unwrap_used, reason = "helpers fail the test by panicking")]

mod cluster;
#[path = "../application/process.rs"]
mod process;

use std::{env, fs, net::TcpListener, path::PathBuf, time::Duration};

use serde_json::{Value, json};
use trimtab_testkit::{consistently, eventually};

use self::cluster::{Cluster, LOCK, SYSTEM};

const METRICS: &str = "127.0.0.1:8080";
const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

fn upstream(file: &str) -> PathBuf {
    PathBuf::from(env::var_os("UPSTREAM_MANIFESTS").unwrap()).join(file)
}

fn read(path: impl AsRef<std::path::Path>) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// A field that is itself called `description` has a schema, not a string, and stays.
fn drop_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !(name == "description" && field.is_string()));
            fields.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

#[test]
fn our_crd_differs_from_upstreams_only_in_its_descriptions() {
    let essence = |mut crd: Value| {
        drop_descriptions(&mut crd);
        // The server fills this in the same way.
        crd["spec"]["names"]
            .as_object_mut()
            .unwrap()
            .entry("listKind")
            .or_insert("ApplicationList".into());
        let approval = &crd["metadata"]["annotations"]["api-approved.kubernetes.io"];
        json!([
            crd["apiVersion"],
            crd["metadata"]["name"],
            approval,
            crd["spec"]
        ])
    };
    let ours = essence(read("../../deploy/crd/applications.yaml"));
    let theirs = essence(read(upstream("upstream-crd.yaml")));
    assert_eq!(json!(json_patch::diff(&ours, &theirs)), json!([]));
}

#[tokio::test]
async fn it_takes_over_from_upstream_under_its_crd_account_and_arguments() {
    let cluster = Cluster::start().await;
    let installed = cluster
        .plane
        .apply_path(SYSTEM, upstream("upstream-install.yaml"))
        .await
        .unwrap();
    let (mut command, arguments) = cluster.as_deployed(&installed).await;
    assert_eq!(
        arguments,
        ["--metrics-addr=127.0.0.1:8080", "--enable-leader-election"]
    );
    drop(TcpListener::bind(METRICS).expect("upstream's metrics port must be free"));
    let hold_lock = async |seconds: u32| {
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let record = json!({ "holderIdentity": "upstream", "leaseDurationSeconds": seconds, "acquireTime": now, "renewTime": now });
        let metadata = json!({ "name": LOCK, "annotations": { LEADER: record.to_string() } });
        let lock = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata });
        cluster.plane.apply(SYSTEM, &lock).await.unwrap();
    };
    hold_lock(3600).await;
    let shops = cluster.open_shops(8).await;
    let running = process::Process::spawn(command.args(arguments));
    let metrics = || process::fetch(METRICS, "/metrics");
    eventually("it serves metrics", metrics, Result::is_ok)
        .await
        .unwrap();
    let status = || async { cluster.application(&shops[0]).await["status"].take() };
    consistently(
        Duration::from_secs(3),
        "it waits for the lock",
        status,
        Value::is_null,
    )
    .await;

    hold_lock(1).await;
    cluster.until_served(&shops).await;
    assert!(!cluster.lock().await.contains("upstream"));
    let reconciles = r#"controller_runtime_reconcile_total{controller="application""#;
    assert!(process::total(&metrics().await.unwrap(), reconciles) >= 8.0);
    cluster.until_a_later_kind_is_found(&shops[0]).await;
    assert!(!running.log().contains("ERROR"));
    running.kill().await;
}

#[tokio::test]
async fn our_manifests_are_valid_and_grant_enough_even_for_a_crd_without_a_status_subresource() {
    let cluster = Cluster::start().await;
    let restricted =
        json!({ "name": SYSTEM, "labels": { "pod-security.kubernetes.io/enforce": "restricted" } });
    let mut installed = Vec::new();
    for folder in ["../../deploy/crd", "../../deploy/controller"] {
        let manifest = cluster.kubectl(&["kustomize", folder]);
        installed.extend(cluster.plane.apply_yaml(SYSTEM, &manifest).await.unwrap());
    }
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": restricted });
    cluster.plane.apply(SYSTEM, &namespace).await.unwrap();
    let template = cluster::pod_spec(&installed);
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "restricted" }, "spec": template });
    cluster.plane.apply(SYSTEM, &pod).await.unwrap();

    // A later flag wins, which moves both listeners to free ports on loopback.
    let (mut command, arguments) = cluster.as_deployed(&installed).await;
    let probes = process::free_address();
    command
        .args(arguments)
        .args(["--metrics-addr=0", "--health-probe-addr", &probes]);
    let shops = cluster.open_shops(1).await;
    let running = process::Process::spawn(&mut command);
    cluster.until_served(&shops).await;
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = template["containers"][0][probe]["httpGet"]["path"]
            .as_str()
            .unwrap();
        eventually(probe, || process::fetch(&probes, path), Result::is_ok)
            .await
            .unwrap();
    }
    assert!(!running.log().contains("ERROR") && !running.log().contains("WARN"));

    for has_subresource in [false, true] {
        let subresources = if has_subresource {
            json!({ "status": {} })
        } else {
            json!({})
        };
        let patch = json!([{ "op": "add", "path": "/spec/versions/0/subresources", "value": subresources }]);
        cluster.kubectl(&[
            "patch",
            "crd",
            "applications.app.k8s.io",
            "--type=json",
            "-p",
            &patch.to_string(),
        ]);
        let served = || async { cluster.kubectl(&["get", "--raw", "/apis/app.k8s.io/v1beta1"]) };
        let has_changed = |it: &String| it.contains("applications/status") == has_subresource;
        eventually("the CRD has changed", served, has_changed).await;
        let shops = cluster.open_shops(1).await;
        cluster.until_served(&shops).await;
        let settled = cluster.application(&shops[0]).await;
        let application = || cluster.application(&shops[0]);
        consistently(
            Duration::from_secs(1),
            "it is not written again",
            application,
            |it| *it == settled,
        )
        .await;
    }
}

#[test]
fn the_image_has_upstreams_path_and_user_and_our_rust_version() {
    let dockerfile = fs::read_to_string("../../Dockerfile").unwrap();
    let toolchain = concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-");
    let build = "--workspace --bin kube-app-manager";
    for expected in [
        toolchain,
        build,
        "kube-app-manager /kube-app-manager\n",
        "\nUSER 65534:65534\n",
    ] {
        assert!(dockerfile.contains(expected), "{expected}");
    }
}

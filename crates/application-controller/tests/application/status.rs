//! What the status says, and when it is written.

use super::*;

#[tokio::test]
async fn the_status_follows_components_by_watch_and_keeps_other_conditions() {
    let s = Scene::new().await;
    s.app("web", &[DEPLOYMENT], json!({ "addOwnerRef": false }))
        .await;
    let theirs = json!({ "type": "Licensed", "status": "True" });
    s.set_status(APP, "web", json!({ "conditions": [theirs] }))
        .await;
    let _running = s.start(&["--sync-period", "0"]);
    assert_eq!(s.until_count("web", "0/0").await.get("components"), None);

    s.put_all(DEPLOYMENT, &["web"]).await;
    assert_eq!(
        s.until_reason("web", "Ready", "ComponentsNotReady").await,
        "1 components not ready"
    );
    let progressing = |status: &str, reason: &str| json!({ "type": "Progressing", "status": status, "reason": reason });
    let stuck = [progressing("False", "ProgressDeadlineExceeded")];
    s.set_status(DEPLOYMENT, "web", json!({ "conditions": stuck }))
        .await;
    let why = s.until_reason("web", "Stalled", "ComponentsFailed").await;
    assert_eq!(why, "Deployment.apps/web: ProgressDeadlineExceeded");

    let up = json!({
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [progressing("True", "NewReplicaSetAvailable"), { "type": "Available", "status": "True" }],
    });
    s.set_status(DEPLOYMENT, "web", up).await;
    let status = s.until_count("web", "1/1").await;
    let conditions = status["conditions"].as_array().unwrap();
    let types: Vec<_> = conditions.iter().map(|it| &it["type"]).collect();
    assert_eq!(
        (json!(types), &conditions[0]),
        (json!(["Licensed", "Ready", "Error"]), &theirs)
    );
    let time = conditions[1]["lastTransitionTime"].as_str().unwrap();
    assert!(
        time.len() == 20 && time.parse::<jiff::Timestamp>().is_ok(),
        "{time}"
    );

    s.set_status(APP, "web", json!({ "componentsReady": "9/9" }))
        .await;
    s.until_count("web", "1/1").await;
    s.delete(DEPLOYMENT, "web").await;
    assert_eq!(s.until_count("web", "0/0").await.get("components"), None);
}

#[tokio::test]
async fn no_status_is_written_before_every_kind_has_loaded() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    s.app("web", &[MAP, SECRET], json!({})).await;
    let stall = s.proxy.rule(|it| it.resource == "secrets", Fault::Stall);
    let _running = s.start(&[]);
    eventually(
        "the Secrets are asked for",
        || async { stall.hits() },
        |&hits| hits > 0,
    )
    .await;
    let writes = || async { s.proxy.count(Request::is_write) };
    // Longer than a reconcile waits.
    consistently(
        Duration::from_millis(3500),
        "nothing is written",
        writes,
        |&count| count == 0,
    )
    .await;
    stall.remove();
    s.until_count("web", "1/1").await;
}

#[tokio::test]
async fn an_idle_cluster_causes_no_write_and_no_log_line_across_resyncs() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    s.put_all(DEPLOYMENT, &["b"]).await;
    s.app(
        "web",
        &[MAP, DEPLOYMENT, ("example.com", "", "Absent")],
        json!({}),
    )
    .await;
    s.app(
        "invalid",
        &[MAP],
        json!({ "selector": { "matchLabels": { "a b": "" } } }),
    )
    .await;
    let address = process::free_address();
    let running = s.start(&["--sync-period=1", "--metrics-addr", &address]);
    s.until_count("web", "1/2").await;
    s.until_count("invalid", "0/0").await;
    let reconciles = || async {
        let metrics = process::fetch(&address, "/metrics").await.unwrap();
        process::total(
            &metrics,
            r#"controller_runtime_reconcile_total{controller="application""#,
        )
    };
    let (before, log) = (reconciles().await, running.log());
    s.proxy.clear();
    eventually("both were checked twice more", reconciles, |&count| {
        count >= before + 4.0
    })
    .await;
    assert_eq!((s.proxy.count(Request::is_write), running.log()), (0, log));
}

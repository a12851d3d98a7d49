//! What is released, and so outlives its Application.

use super::*;

#[tokio::test]
async fn whatever_stops_matching_is_released_and_outlives_the_application() {
    let s = Scene::new().await;
    s.put_all(MAP, &["narrowed", "relabelled", "stays"]).await;
    s.patch(
        MAP,
        "narrowed",
        json!({ "metadata": { "labels": { "old": "" } } }),
    )
    .await;
    s.put_all(SECRET, &["dropped"]).await;
    let app = s.app("web", &[MAP, SECRET], json!({})).await;
    let _running = s.start(&[]);
    s.until_count("web", "4/4").await;

    s.patch(MAP, "relabelled", labelled("other")).await;
    s.until_owned(MAP, &app, &["narrowed", "stays"]).await;
    let terms = json!([{ "key": "old", "operator": "DoesNotExist" }]);
    s.respec("web", json!({ "selector": { "matchExpressions": terms } }))
        .await;
    s.until_owned(MAP, &app, &["stays"]).await;
    s.respec("web", json!({ "componentKinds": entries(&[MAP]) }))
        .await;
    s.until_owned(SECRET, &app, &[]).await;
    s.respec("web", json!({ "addOwnerRef": false })).await;
    s.until_owned(MAP, &app, &[]).await;
    s.respec("web", json!({ "addOwnerRef": true })).await;
    s.until_owned(MAP, &app, &["stays"]).await;

    s.delete(APP, "web").await;
    s.until_left(MAP, &["narrowed", "relabelled"]).await;
    s.until_left(SECRET, &["dropped"]).await;
}

#[tokio::test]
async fn what_changed_while_no_controller_ran_is_released_too() {
    let s = Scene::new().await;
    s.put_all(MAP, &["relabelled", "stays"]).await;
    s.put_all(SECRET, &["dropped"]).await;
    let app = s.app("web", &[MAP, SECRET], json!({})).await;
    let running = s.start(&[]);
    s.until_count("web", "3/3").await;
    running.kill().await;

    s.patch(MAP, "relabelled", labelled("other")).await;
    s.respec("web", json!({ "componentKinds": entries(&[MAP]) }))
        .await;
    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;
    assert_eq!(s.owned(MAP, &app).await, ["stays"]);
    assert!(s.owned(SECRET, &app).await.is_empty());
}

#[tokio::test]
async fn upstreams_over_adoption_is_repaired_and_other_writers_references_stay() {
    let s = Scene::new().await;
    let app = s.app("web", &[MAP], json!({})).await;
    let bystander = reference(&s.put(SECRET, "bystander", json!({})).await, json!({}));
    let ours = reference(&app, json!({}));
    for name in ["by-deployer", "by-kubectl", "by-upstream"] {
        s.put(MAP, name, labelled("other")).await;
    }
    s.patch(
        MAP,
        "by-upstream",
        owned_by(&[ours.clone(), bystander.clone()]),
    )
    .await;
    s.patch(
        MAP,
        "by-deployer",
        owned_by(&[reference(&app, json!({ "controller": null }))]),
    )
    .await;
    let by_hand = [
        "-n",
        &s.ns,
        "patch",
        "configmap",
        "by-kubectl",
        "-p",
        &owned_by(&[ours]).to_string(),
    ];
    assert!(
        s.plane
            .kubectl()
            .args(by_hand)
            .output()
            .unwrap()
            .status
            .success()
    );

    let _running = s.start(&[]);
    let status = s.until_count("web", "0/0").await;
    assert_eq!(s.owned(MAP, &app).await, ["by-deployer", "by-kubectl"]);
    assert_eq!(
        s.get(MAP, "by-upstream").await["metadata"]["ownerReferences"],
        json!([bystander])
    );
    assert_eq!(condition(&status, "ReleasePending"), &Value::Null);
}

#[tokio::test]
async fn an_invalid_selector_is_an_error_that_neither_adopts_nor_releases_nor_forgets() {
    let s = Scene::new().await;
    s.put_all(MAP, &["owned"]).await;
    s.put(MAP, "other", labelled("other")).await;
    let app = s.app("web", &[MAP], json!({})).await;
    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;
    for (selector, culprit) in [
        (
            json!({ "matchLabels": { "app": "1.0+build" } }),
            "1.0+build",
        ),
        (json!({ "matchLabels": { "app": "$(name)" } }), "$(name)"),
        (
            json!({ "matchLabels": null, "matchExpressions": [{ "key": "app", "operator": "Like" }] }),
            "Like",
        ),
    ] {
        s.respec("web", json!({ "selector": selector })).await;
        let status = s.until_count("web", "0/0").await;
        assert!(message(&status, "Error").contains(culprit), "{status}");
        assert_eq!(condition(&status, "Ready")["status"], "Unknown");
    }
    assert_eq!(s.patches("configmaps"), 1);

    let repaired = json!({ "matchLabels": { "app": "web" }, "matchExpressions": null });
    s.respec("web", json!({ "selector": repaired, "componentKinds": [] }))
        .await;
    s.until_owned(MAP, &app, &[]).await;
}

#[tokio::test]
async fn a_failed_list_or_discovery_releases_nothing_and_a_dropped_kind_waits_for_it() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    s.put_all(DEPLOYMENT, &["b"]).await;
    let app = s.app("web", &[MAP, DEPLOYMENT], json!({})).await;
    let running = s.start(&[]);
    s.until_count("web", "1/2").await;
    running.kill().await;

    let is_broken = |it: &Request| it.resource == "configmaps" || it.path == "/apis";
    let outage = s.proxy.rule(is_broken, Fault::Fail(Reply::status(403)));
    s.proxy.clear();
    let _running = s.start(&[]);
    let errors = s.until_reason("web", "Error", "ErrorSeen").await;
    assert!(
        errors.starts_with('[') && errors.contains("configmaps"),
        "{errors}"
    );
    s.respec("web", json!({ "componentKinds": entries(&[DEPLOYMENT]) }))
        .await;
    let pending = s
        .until_reason("web", "ReleasePending", "KindsToCheck")
        .await;
    assert_eq!(pending, "ConfigMap, Deployment.apps");
    assert_eq!(s.patches("configmaps") + s.patches("deployments"), 0);

    outage.remove();
    s.until_owned(MAP, &app, &[]).await;
    s.until("web", "nothing is pending", |it| {
        condition(it, "ReleasePending").is_null()
    })
    .await;
    assert_eq!(
        (s.patches("deployments"), s.owned(DEPLOYMENT, &app).await),
        (0, vec!["b".into()])
    );
}

#[tokio::test]
async fn a_dry_run_prints_adoptions_and_releases_writes_nothing_and_exits() {
    let s = Scene::new().await;
    let app = s.app("web", &[MAP], json!({})).await;
    s.put_all(MAP, &["new", "old", "owned"]).await;
    for name in ["old", "owned"] {
        s.patch(MAP, name, owned_by(&[reference(&app, json!({}))]))
            .await;
    }
    s.patch(MAP, "old", labelled("other")).await;
    let dry_run = || {
        s.command(&["--dry-run", "--enable-leader-election"])
            .output()
    };
    let output = dry_run().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let ns = &s.ns;
    let expected = format!(
        "{ns}/web: adopt ConfigMap/new\n{ns}/web: release ConfigMap/old (not selected)\n\
         1 to adopt, 1 to release; nothing was written\n"
    );
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "");

    s.respec(
        "web",
        json!({ "selector": { "matchLabels": { "app": "a b" } } }),
    )
    .await;
    let output = dry_run().await.unwrap();
    assert!(!output.status.success(), "{output:?}");
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("/web: error: spec.selector is invalid")
    );
    assert_eq!(s.proxy.count(Request::is_write), 0);
}

#[tokio::test]
async fn an_application_that_a_finalizer_holds_still_releases_but_adopts_no_more() {
    let s = Scene::new().await;
    s.put_all(MAP, &["goes", "rescued"]).await;
    let app = s.app("web", &[MAP], json!({})).await;
    let finalizers = |list: Value| json!({ "metadata": { "finalizers": list } });
    s.patch(APP, "web", finalizers(json!(["example.com/hold"])))
        .await;
    let _running = s.start(&[]);
    let status = s.until_count("web", "2/2").await;
    s.delete(APP, "web").await;

    s.put_all(MAP, &["new"]).await;
    s.patch(MAP, "rescued", labelled("other")).await;
    s.until_owned(MAP, &app, &["goes"]).await;
    assert_eq!(s.get(APP, "web").await["status"], status);
    s.patch(APP, "web", finalizers(Value::Null)).await;
    s.until_left(MAP, &["new", "rescued"]).await;
}

//! What is adopted, and so deleted with its Application.

use super::*;

const NAME: &str = "app.kubernetes.io/name";

fn expressions(terms: Value) -> Value {
    json!({ "selector": { "matchLabels": null, "matchExpressions": terms } })
}

#[tokio::test]
async fn an_expression_takes_two_deployments_of_five_and_deletion_removes_only_those() {
    let s = Scene::new().await;
    for name in ["api", "dns", "proxy", "typha", "typha-autoscaler"] {
        s.put(
            DEPLOYMENT,
            name,
            json!({ "metadata": { "labels": { NAME: name } } }),
        )
        .await;
    }
    let terms = json!([{ "key": NAME, "operator": "In", "values": ["typha", "typha-autoscaler"] }]);
    let app = s.app("typha", &[DEPLOYMENT], expressions(terms)).await;
    let _running = s.start(&[]);
    let status = s.until_count("typha", "0/2").await;
    assert_eq!(condition(&status, "Adopted")["status"], "True");
    assert_eq!(
        s.owned(DEPLOYMENT, &app).await,
        ["typha", "typha-autoscaler"]
    );
    let adopted = s.get(DEPLOYMENT, "typha").await;
    assert_eq!(
        adopted["metadata"]["ownerReferences"],
        json!([reference(&app, json!({}))])
    );
    assert_eq!(
        (s.patches("deployments"), &adopted["metadata"]["generation"]),
        (2, &json!(1))
    );

    s.delete(APP, "typha").await;
    s.until_left(DEPLOYMENT, &["api", "dns", "proxy"]).await;
}

#[tokio::test]
async fn labels_and_every_operator_must_all_hold() {
    let s = Scene::new().await;
    for (name, labels) in [
        ("all", json!({ "tier": "a", "team": "x" })),
        ("canary", json!({ "tier": "a", "team": "x", "canary": "" })),
        ("no-label", json!({ "tier": "a", "team": "x", "app": null })),
        ("no-team", json!({ "tier": "a" })),
        ("old", json!({ "tier": "a", "team": "x", "age": "old" })),
        ("other-tier", json!({ "tier": "c", "team": "x" })),
    ] {
        s.put(MAP, name, json!({ "metadata": { "labels": labels } }))
            .await;
    }
    let terms = json!([
        { "key": "tier", "operator": "In", "values": ["a", "b"] },
        { "key": "age", "operator": "NotIn", "values": ["old"] },
        { "key": "team", "operator": "Exists" },
        { "key": "canary", "operator": "DoesNotExist" },
    ]);
    let app = s
        .app(
            "web",
            &[MAP],
            json!({ "selector": { "matchExpressions": terms } }),
        )
        .await;
    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;
    assert_eq!(s.owned(MAP, &app).await, ["all"]);
}

#[tokio::test]
async fn a_selector_without_a_positive_term_reports_but_adopts_nothing_and_an_absent_one_matches_nothing()
 {
    let s = Scene::new().await;
    s.put_all(MAP, &["a", "b"]).await;
    s.app("empty", &[MAP], expressions(Value::Null)).await;
    s.app(
        "negative",
        &[MAP],
        expressions(json!([{ "key": "x", "operator": "DoesNotExist" }])),
    )
    .await;
    s.app("absent", &[MAP], json!({ "selector": null })).await;
    let _running = s.start(&[]);
    for name in ["empty", "negative"] {
        let status = s.until_count(name, "2/2").await;
        assert!(
            message(&status, "Adopted").contains("no matchLabels, In or Exists"),
            "{status}"
        );
    }
    s.until_count("absent", "0/0").await;
    assert_eq!(s.patches("configmaps"), 0);
}

#[tokio::test]
async fn the_group_core_counts_but_adopts_only_after_an_opt_in() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    let app = s.app("web", &[("core", "", "ConfigMap")], json!({})).await;
    let _running = s.start(&[]);
    let status = s.until_count("web", "1/1").await;
    let opt_in = "kube-app-manager/adopt-all-spellings";
    assert!(message(&status, "Adopted").contains(opt_in), "{status}");
    assert_eq!(s.patches("configmaps"), 0);

    s.patch(
        APP,
        "web",
        json!({ "metadata": { "annotations": { opt_in: "true" } } }),
    )
    .await;
    s.until_owned(MAP, &app, &["a"]).await;
}

#[tokio::test]
async fn a_cluster_scoped_object_is_reported_never_adopted_and_loses_an_invalid_reference() {
    let s = Scene::new().await;
    let class = ("networking.k8s.io", "v1", "IngressClass");
    let app = s
        .app(
            "web",
            &[class],
            json!({ "selector": { "matchLabels": { "app": s.ns } } }),
        )
        .await;
    let [clean, marked] = ["clean", "marked"].map(|name| format!("{}-{name}", s.ns));
    for name in [&clean, &marked] {
        let body =
            json!({ "metadata": { "labels": { "app": s.ns } }, "spec": { "controller": "a.b/c" } });
        s.put(class, name, body).await;
    }
    s.patch(
        class,
        &marked,
        owned_by(&[reference(&app, json!({ "controller": null }))]),
    )
    .await;
    let _running = s.start(&[]);
    let status = s.until_count("web", "2/2").await;
    assert!(
        message(&status, "Adopted").contains("cluster-scoped"),
        "{status}"
    );
    for name in [&clean, &marked] {
        assert_eq!(
            s.get(class, name).await["metadata"]["ownerReferences"],
            Value::Null
        );
    }
}

#[tokio::test]
async fn a_matching_object_in_another_namespace_is_neither_counted_nor_adopted() {
    let (s, other) = (Scene::new().await, Scene::new().await);
    s.put_all(MAP, &["ours"]).await;
    other.put_all(MAP, &["theirs"]).await;
    let app = s.app("web", &[MAP], json!({})).await;
    // Only a dry run may look at the whole cluster, which the other tests share.
    let everywhere = s
        .command(&["-namespace=", "-dry-run", "-allowed-kinds=ConfigMap"])
        .output()
        .await
        .unwrap();
    let plan = String::from_utf8(everywhere.stdout).unwrap();
    let prefix = format!("{}/web: ", s.ns);
    let ours: Vec<_> = plan
        .lines()
        .filter_map(|line| line.strip_prefix(&prefix))
        .collect();
    assert_eq!(ours, ["adopt ConfigMap/ours"]);

    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;
    assert!(other.owned(MAP, &app).await.is_empty());
}

#[tokio::test]
async fn a_listed_claim_is_adopted_with_a_warning_unless_it_is_to_be_kept() {
    let s = Scene::new().await;
    let annotated =
        |key: &str, value: &str| json!({ "metadata": { "annotations": { key: value } } });
    s.put_all(CLAIM, &["cache", "late"]).await;
    s.put(CLAIM, "helm", annotated("helm.sh/resource-policy", "keep"))
        .await;
    let app = s.app("web", &[CLAIM], json!({})).await;
    let running = s.start(&[]);
    s.until_owned(CLAIM, &app, &["cache", "late"]).await;

    s.patch(CLAIM, "late", annotated("kube-app-manager/adopt", "false"))
        .await;
    let warns = |status: &Value| message(status, "OwnsVolumes") == "PersistentVolumeClaim/cache";
    s.until("web", "it warns of one claim", warns).await;
    assert_eq!(s.owned(CLAIM, &app).await, ["cache"]);
    assert!(
        running
            .log()
            .contains("deleting the Application deletes it")
    );
}

#[tokio::test]
async fn a_controlled_object_is_counted_but_left_to_its_controller() {
    let s = Scene::new().await;
    let parent = s.put(MAP, "parent", json!({})).await;
    s.put(
        MAP,
        "child",
        owned_by(&[reference(&parent, json!({ "controller": true }))]),
    )
    .await;
    let app = s.app("web", &[MAP], json!({})).await;
    let _running = s.start(&[]);
    s.until_count("web", "2/2").await;
    assert_eq!(s.owned(MAP, &app).await, ["parent"]);
    s.delete(MAP, "parent").await;
    s.until_left(MAP, &[]).await;
}

#[tokio::test]
async fn a_shared_object_lasts_until_both_applications_are_gone() {
    let s = Scene::new().await;
    s.put_all(MAP, &["shared"]).await;
    let apps = [
        s.app("a", &[MAP], json!({})).await,
        s.app("b", &[MAP], json!({})).await,
    ];
    let _running = s.start(&[]);
    for app in &apps {
        s.until_owned(MAP, app, &["shared"]).await;
    }
    s.delete(APP, "a").await;
    s.until_owned(MAP, &apps[0], &[]).await;
    s.until_left(MAP, &["shared"]).await;
    s.delete(APP, "b").await;
    s.until_left(MAP, &[]).await;
}

#[tokio::test]
async fn applications_that_select_themselves_and_each_other_form_no_cycle_and_recover() {
    let s = Scene::new().await;
    let pending = json!({ "assemblyPhase": "Pending" });
    let (a, b) = (
        s.app("a", &[APP], pending).await,
        s.app("b", &[APP], json!({})).await,
    );
    s.patch(APP, "a", owned_by(&[reference(&a, json!({}))]))
        .await;
    let _running = s.start(&[]);
    s.until_count("b", "0/1").await;
    let owned = || async { [s.owned(APP, &a).await, s.owned(APP, &b).await] };
    let is_one_way = |[of_a, of_b]: &[Vec<String>; 2]| {
        (*of_a == ["b"] && of_b.is_empty()) || (*of_b == ["a"] && of_a.is_empty())
    };
    eventually("just one owns the other", owned, is_one_way).await;

    s.respec("a", json!({ "assemblyPhase": "Succeeded" })).await;
    for name in ["a", "b"] {
        s.until_reason(name, "Ready", "ComponentsReady").await;
    }
    consistently(A_WHILE, "just one owns the other", owned, is_one_way).await;
}

#[tokio::test]
async fn an_indirect_owner_of_the_application_is_not_adopted() {
    let s = Scene::new().await;
    let top = s.put(MAP, "top", json!({})).await;
    let middle = s
        .put(SECRET, "middle", owned_by(&[reference(&top, json!({}))]))
        .await;
    s.put_all(MAP, &["part"]).await;
    let app = s.app("web", &[MAP], json!({})).await;
    s.patch(APP, "web", owned_by(&[reference(&middle, json!({}))]))
        .await;
    let _running = s.start(&[]);
    let why = s.until_reason("web", "Adopted", "Withheld").await;
    assert_eq!(why, "ConfigMap/top (an owner of this Application)");
    assert_eq!(s.owned(MAP, &app).await, ["part"]);
}

#[tokio::test]
async fn uninstalling_the_controller_leaves_the_crd_and_so_every_application() {
    let s = Scene::new().await;
    let rendered = s
        .plane
        .kubectl()
        .args(["kustomize", "../../deploy/controller"])
        .output()
        .unwrap();
    let manifest = String::from_utf8(rendered.stdout).unwrap();
    assert!(
        manifest.contains("kind: Deployment") && !manifest.contains("CustomResourceDefinition")
    );
}

#[tokio::test]
async fn the_operator_can_disable_adoption_and_limit_the_kinds() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    s.put_all(SECRET, &["private"]).await;
    let app = s.app("web", &[MAP, SECRET], json!({})).await;
    let running = s.start(&[
        "--disable-adoption",
        "--allowed-kinds",
        "configmap,Deployment.apps",
    ]);
    let status = s.until_count("web", "1/1").await;
    assert!(
        message(&status, "Adopted").contains("--disable-adoption"),
        "{status}"
    );
    assert!(
        message(&status, "ComponentsFound").starts_with("Secret: not among"),
        "{status}"
    );
    assert_eq!(s.patches("configmaps"), 0);
    running.kill().await;

    let _running = s.start(&["--disable-adoption=false", "--allowed-kinds=ConfigMap"]);
    s.until_owned(MAP, &app, &["a"]).await;
    assert_eq!(s.proxy.count(|request| request.resource == "secrets"), 0);
}

#[tokio::test]
async fn a_refused_adoption_is_reported_and_tried_again() {
    let s = Scene::new().await;
    s.put_all(MAP, &["a"]).await;
    let app = s.app("web", &[MAP], json!({})).await;
    let refusal = s.proxy.rule(
        |it| it.is("patch", "configmaps"),
        Fault::Fail(Reply::status(403)),
    );
    let _running = s.start(&[]);
    let why = s.until_reason("web", "Adopted", "WriteFailed").await;
    assert!(
        why.starts_with("ConfigMap/a: ") && why.contains("403"),
        "{why}"
    );
    s.until_reason("web", "Ready", "ComponentsReady").await;
    refusal.remove();
    s.until_reason("web", "Adopted", "ComponentsAdopted").await;
    assert_eq!(s.owned(MAP, &app).await, ["a"]);
}

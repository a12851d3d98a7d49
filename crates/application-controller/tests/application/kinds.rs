//! Which objects the entries of `componentKinds` stand for.

use super::*;

#[tokio::test]
async fn every_spelling_finds_its_kind_once_and_the_rest_are_named_in_status() {
    let s = Scene::new().await;
    s.put_all(MAP, &["b", "a"]).await;
    s.put_all(DEPLOYMENT, &["web"]).await;
    let _running = s.start(&[]);
    let spellings = ["", "v1", "/v1", "core", "core/v1"].map(|group| (group, "", "ConfigMap"));
    let kinds = [
        ("apps/v1beta2", "", "Deployment"),
        ("apps/v1", "", "deployment"),
        ("apps", "", "DeploymentList"),
    ];
    let quiet = || json!({ "addOwnerRef": false });
    for (number, kind) in spellings.iter().chain(&kinds).enumerate() {
        let name = format!("alone-{number}");
        s.app(&name, &[*kind], quiet()).await;
        s.until_count(
            &name,
            if spellings.contains(kind) {
                "2/2"
            } else {
                "0/1"
            },
        )
        .await;
    }

    let unknown = [
        ("v1beta1", "", "Deployment"),
        ("rbac", "", "Role"),
        ("extensions/v1beta1", "", "Ingress"),
        ("v2ray.io", "", "ConfigMap"),
        ("", "", "Binding"),
        SECRET,
    ];
    s.app("all", &[&kinds[..], &unknown, &spellings].concat(), quiet())
        .await;
    let status = s.until_count("all", "2/3").await;
    let components = json!([
        { "group": "apps", "kind": "Deployment", "name": "web", "status": "InProgress" },
        { "kind": "ConfigMap", "name": "a", "status": "Ready" },
        { "kind": "ConfigMap", "name": "b", "status": "Ready" },
    ]);
    assert_eq!(
        (&status["components"], message(&status, "Error")),
        (&components, "No error seen")
    );
    for expected in [
        r#"Deployment.v1beta1: the server has no such kind (did you mean group "apps", kind "Deployment"?)"#,
        r#"did you mean group "rbac.authorization.k8s.io""#,
        r#"did you mean group "networking.k8s.io""#,
        "ConfigMap.v2ray.io: the server has no such kind",
        "Binding: the server cannot list",
        "the selector matches no Secret",
    ] {
        assert!(
            message(&status, "ComponentsFound").contains(expected),
            "{expected}: {status}"
        );
    }
}

#[tokio::test]
async fn a_kind_is_followed_once_installed_and_missed_once_removed() {
    let s = Scene::new().await;
    let widget = ("v2ray.example.com", "v1", "Widget");
    s.app("web", &[widget], json!({})).await;
    let _running = s.start(&["--sync-period=0"]);
    s.until_reason("web", "ComponentsFound", "UnresolvedKinds")
        .await;
    s.until_reason("web", "Ready", "ComponentsReady").await;

    let crd = ("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
    let name = "widgets.v2ray.example.com";
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let definition = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": crd.2, "metadata": { "name": name }, "spec": {
        "group": widget.0, "scope": "Namespaced", "names": { "kind": "Widget", "plural": "widgets" },
        "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
    } });
    s.plane.apply("", &definition).await.unwrap();
    s.put(widget, "odd", json!({ "status": { "conditions": "fine" } }))
        .await;
    s.put(
        widget,
        "plain",
        json!({ "status": { "conditions": [{ "type": "Ready", "status": "True" }] } }),
    )
    .await;
    let status = s.until_count("web", "1/2").await;
    assert_eq!(status["components"][0]["status"], "Unknown");
    assert_eq!(
        message(&status, "Error"),
        "Widget.v2ray.example.com/odd: status.conditions is not a list"
    );
    assert_eq!(
        s.patches("widgets"),
        0,
        "upstream misreads this group, and would adopt nothing"
    );

    s.delete(crd, name).await;
    s.until_reason("web", "ComponentsFound", "UnresolvedKinds")
        .await;
    s.until_reason("web", "Error", "NoError").await;
}

#[tokio::test]
async fn an_object_that_two_groups_serve_counts_once_and_is_adopted_once() {
    let s = Scene::new().await;
    let event = ("", "v1", "Event");
    s.put(
        event,
        "a",
        json!({ "involvedObject": { "namespace": s.ns } }),
    )
    .await;
    let kinds = [("core", "", "Event"), ("events.k8s.io", "", "Event")];
    let app = s.app("web", &kinds, json!({})).await;
    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;
    assert_eq!(s.owned(event, &app).await, ["a"]);
    let patches = || async { s.patches("events") };
    consistently(A_WHILE, "it stays adopted", patches, |&count| count == 1).await;
}

#[tokio::test]
async fn an_allowed_kind_that_the_server_lacks_is_pointed_out() {
    let s = Scene::new().await;
    let arguments = ["--dry-run", "--allowed-kinds=Deployment,Service"];
    let output = s.command(&arguments).output().await.unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        log.contains("no kind Deployment; did you mean Deployment.apps?")
            && !log.contains("no kind Service"),
        "{log}"
    );
}

use std::fs;

use serde_json::{Value, json};
use trimtab_testkit::ControlPlane;

use crate::plane::config_map;

const CLEAN: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    one\n    two\n";

fn names(objects: &[Value]) -> Vec<&str> {
    objects
        .iter()
        .map(|object| object["metadata"]["name"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn manifests_mean_the_same_however_they_were_saved() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let clean = plane.apply_yaml(&namespace, CLEAN).await.unwrap();
    let mut object = config_map("a");
    object["data"] = json!({ "text": "one\ntwo\n" });
    for text in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("# a comment\n---\n---\n{CLEAN}...\n---\n# nothing\n---\n"),
        format!("\u{feff}{object:#}").replace("  ", "\t"),
        json!({ "apiVersion": "v1", "kind": "List", "items": [object] }).to_string(),
    ] {
        assert_eq!(
            plane.apply_yaml(&namespace, &text).await.unwrap(),
            clean,
            "{text:?}"
        );
    }
}

#[tokio::test]
async fn scalars_mean_what_they_mean_to_kubectl() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {day: 2024-01-02, id: '0644', 1: one}}\nspec:\n  \
        hostPID: yes\n  containers: [{name: a, image: a, resources: {limits: {cpu: 0.5}}}]\n  \
        volumes: [{name: a, secret: {secretName: a, defaultMode: 0644}}]\n";
    let pod = plane.apply_yaml(&namespace, pod).await.unwrap().remove(0);
    assert_eq!(
        pod["metadata"]["labels"],
        json!({ "day": "2024-01-02", "id": "0644", "1": "one" })
    );
    assert_eq!(pod["spec"]["hostPID"], true);
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["defaultMode"], 0o644);
}

#[tokio::test]
async fn a_folder_may_hold_objects_before_their_definition() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": "widgets.example.com" },
        "spec": { "group": "example.com", "scope": "Namespaced", "names": { "kind": "Widget", "plural": "widgets" },
            "versions": [{ "name": "v1", "served": true, "storage": true,
                "schema": { "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } } }] },
    });
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            "1.YML",
            "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}",
        ),
        ("2.yaml", CLEAN),
        ("3.json", &definition.to_string()),
        ("kustomization.yaml", "resources: []"),
        ("README.md", "Fixtures"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let applied = plane.apply_path(&namespace, folder.path()).await.unwrap();
    assert_eq!(names(&applied), ["widgets.example.com", "w", "a"]);
    assert_eq!(applied[1]["metadata"]["namespace"], namespace);
    plane
        .install_crd(&serde_json::from_value(definition).unwrap())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_name_reaches_the_server_as_written() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let name = "system:a b?c#d";
    let role = json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": name } });
    assert_eq!(
        names(&[plane.apply(&namespace, &role).await.unwrap()]),
        [name]
    );
}

#[tokio::test]
async fn text_that_yaml_would_refuse_or_fold_is_applied_as_written() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let mut object = config_map("a");
    object["data"] =
        json!({ "text": "\u{7f} \u{85} \u{9f} \u{2028} \u{feff} \u{fffe} é \u{1f600}" });
    let stored = plane.apply(&namespace, &object).await.unwrap();
    assert_eq!(stored["data"], object["data"]);
}

#[tokio::test]
async fn a_bad_manifest_is_refused_with_its_cause() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let utf16: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, cause) in [
        (
            CLEAN.replace("kind", "sort").into_bytes(),
            "kind is missing",
        ),
        (
            CLEAN.replace("ConfigMap", "ConfigMop").into_bytes(),
            "cannot find this kind",
        ),
        (CLEAN.replace("\ndata", "\ndate").into_bytes(), ".date"),
        (
            CLEAN.replace("name: a", "name: a?dryRun=All").into_bytes(),
            "metadata.name: Invalid value",
        ),
        ("password: hunter2\nother: [\n".into(), "line "),
        ("- just\n- words\n".into(), "apiVersion is missing"),
        ("[".repeat(100_000).into_bytes(), "line "),
        (utf16, "UTF-8"),
        ("# nothing\n---\n".into(), "no object"),
        ("kind: list\nitems: []".into(), "write `List`"),
    ] {
        fs::write(&file, content).unwrap();
        let error = plane
            .apply_path(&namespace, &file)
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{cause}: {error}"
        );
    }
}

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::{ListParams, VersionMatch},
};
use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Error, Permission, eventually};

pub(crate) fn config_map(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } })
}

pub(crate) fn code<T>(outcome: kube::Result<T>) -> u16 {
    match outcome {
        Ok(_) => 200,
        Err(kube::Error::Api(status)) => status.code,
        Err(_) => 0,
    }
}

#[tokio::test]
async fn kubectl_sees_a_pod_that_needed_no_service_account() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a" },
        "spec": { "containers": [{ "name": "a", "image": "a" }] } });
    plane.apply(&namespace, &pod).await.unwrap();

    let output = plane
        .kubectl()
        .args(["get", "pods", "-oname", "-n", &namespace])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "pod/a\n",
        "{output:?}"
    );
    assert!(!format!("{plane:?}").contains(plane.token()));
}

#[tokio::test]
async fn grants_and_revocations_are_in_force_on_return() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    let user = plane.user(&format!("reader of {namespace}")).unwrap();
    let here = Api::<ConfigMap>::namespaced(user.client(), &namespace);
    let everywhere = Api::<ConfigMap>::all(user.client());
    let all = ListParams::default();
    assert_eq!(code(here.list(&all).await), 403);

    let local = |verbs| {
        Permission::new(verbs, &["configmaps", "deployments.apps/scale"]).in_namespace(&namespace)
    };
    plane.grant(&user, &local(&["get", "list"])).await.unwrap();
    assert_eq!(
        (
            code(here.list(&all).await),
            code(everywhere.list(&all).await)
        ),
        (200, 403)
    );
    plane.revoke(&user, &local(&["list"])).await.unwrap();
    assert_eq!(
        (code(here.list(&all).await), code(here.get("absent").await)),
        (403, 404)
    );

    let wide = Permission::new(&["*"], &["*.*"]);
    plane.grant(&user, &wide).await.unwrap();
    let listing = plane
        .kubectl()
        .args(["get", "nodes", "--kubeconfig"])
        .arg(user.kubeconfig_path())
        .output()
        .unwrap();
    assert!(listing.status.success(), "{listing:?}");
    plane.revoke(&user, &wide).await.unwrap();
    assert_eq!(code(everywhere.list(&all).await), 403);
}

#[tokio::test]
async fn a_failed_start_shows_the_log() {
    let error = ControlPlane::builder()
        .api_server_flag("--no-such-flag")
        .start()
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("unknown flag: --no-such-flag"),
        "{error}"
    );
    let error = ControlPlane::builder()
        .etcd_flag("--no-such-flag")
        .start()
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("not defined: -no-such-flag"),
        "{error}"
    );
}

#[tokio::test]
async fn history_can_be_compacted_and_restored() {
    let plane = ControlPlane::start().await.unwrap();
    let maps = Api::<ConfigMap>::namespaced(plane.client(), "default");
    let first = plane.apply("default", &config_map("before")).await.unwrap();
    let snapshot = plane.snapshot().await.unwrap();
    plane.apply("default", &config_map("after")).await.unwrap();

    plane.compact().await.unwrap();
    plane.compact().await.unwrap();
    plane.restart_api_server().await.unwrap();
    let version = first["metadata"]["resourceVersion"].as_str().unwrap();
    let old = ListParams::default()
        .at(version)
        .matching(VersionMatch::Exact);
    assert_eq!(code(maps.list(&old).await), 410);

    plane.restore(&snapshot).await.unwrap();
    let names: Vec<_> = maps
        .list(&Default::default())
        .await
        .unwrap()
        .iter()
        .map(ResourceExt::name_any)
        .collect();
    assert_eq!(names, ["before"]);

    let folder = plane.dir().to_owned();
    drop(plane);
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_chosen_folder_starts_again_even_when_its_port_was_taken() {
    let folder = tempfile::tempdir().unwrap();
    let options = ControlPlane::builder().dir(folder.path().join("with space, and comma"));
    let first = options.clone().start().await.unwrap();
    first.apply("default", &config_map("kept")).await.unwrap();
    assert!(matches!(
        options.clone().start().await,
        Err(Error::FolderInUse(_))
    ));
    let (url, token) = (first.url().to_owned(), first.token().to_owned());
    first.stop().await;

    let _squatter = std::net::TcpListener::bind(url.trim_start_matches("https://")).unwrap();
    let second = options.start().await.unwrap();
    assert_ne!(second.url(), url);
    assert!(second.token() == token);
    assert_eq!(
        code(
            Api::<ConfigMap>::namespaced(second.client(), "default")
                .get("kept")
                .await
        ),
        200
    );
}

#[tokio::test]
async fn the_garbage_collector_removes_dependents_and_namespaces() {
    let plane = ControlPlane::shared_with_garbage_collector().await;
    let namespace = plane.namespace().await.unwrap();
    let owner = plane.apply(&namespace, &config_map("owner")).await.unwrap();
    let mut child = config_map("child");
    child["metadata"]["ownerReferences"] = json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"] }]);
    plane.apply(&namespace, &child).await.unwrap();

    let maps = Api::<ConfigMap>::namespaced(plane.client(), &namespace);
    maps.delete("owner", &Default::default()).await.unwrap();
    eventually(
        "the child is gone",
        || async { maps.get_opt("child").await.unwrap() },
        Option::is_none,
    )
    .await;
    let deletion = plane
        .kubectl()
        .args(["delete", "namespace", &namespace, "--timeout=60s"])
        .output()
        .unwrap();
    assert!(deletion.status.success(), "{deletion:?}");
    let again =
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } });
    plane.apply("", &again).await.unwrap();
    plane.apply(&namespace, &config_map("owner")).await.unwrap();
}

#[tokio::test]
async fn a_folder_with_other_files_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("kubeconfig");
    std::fs::write(&own, "mine").unwrap();
    let start = tokio::spawn(ControlPlane::builder().dir(folder.path()).start());
    assert!(matches!(start.await.unwrap(), Err(Error::ForeignFolder(_))));
    assert_eq!(std::fs::read_to_string(own).unwrap(), "mine");
}

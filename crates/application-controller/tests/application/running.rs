//! Rights, memory and the command line.

use super::{process::Process, *};

#[tokio::test]
async fn a_role_and_the_namespace_variable_are_enough_and_a_missing_right_is_reported() {
    let (s, user) = Scene::with_few_rights("kubeflow").await;
    s.grant(&user, &["get", "list", "watch", "patch"], "configmaps")
        .await;
    s.put_all(MAP, &["a"]).await;
    s.put_all(SECRET, &["b"]).await;
    let kinds = [
        MAP,
        SECRET,
        ("core", "", "Namespace"),
        ("example.com", "", "Absent"),
    ];
    let app = s.app("web", &kinds, json!({})).await;
    let mut command = process::command(s.proxy.kubeconfig_path());
    let _running = Process::spawn(command.arg("-metrics-addr=0").env("NAMESPACE", &s.ns));
    let status = s.until_count("web", "1/1").await;
    assert_eq!(condition(&status, "Ready")["status"], "Unknown");
    assert!(message(&status, "Error").contains("secrets"), "{status}");
    assert!(message(&status, "ComponentsFound").contains("Namespace: the controller may not read"));
    s.until_owned(MAP, &app, &["a"]).await;

    s.grant(&user, &["get", "patch", "watch", "list"], "secrets")
        .await;
    s.until_reason("web", "Ready", "ComponentsReady").await;
    s.until_owned(SECRET, &app, &["b"]).await;
    assert_eq!(
        s.proxy
            .count(|it| it.resource == "customresourcedefinitions"),
        0
    );
}

#[tokio::test]
async fn no_data_of_a_secret_or_a_config_map_is_kept_not_even_kubectls_copy() {
    let s = Scene::new().await;
    let mut random = fastrand::Rng::with_seed(1);
    let data: String = (0..50_000).map(|_| random.alphanumeric()).collect();
    let copy =
        json!({ "annotations": { "kubectl.kubernetes.io/last-applied-configuration": data } });
    s.put(
        MAP,
        "a",
        json!({ "metadata": copy, "data": { "key": data } }),
    )
    .await;
    s.put(
        SECRET,
        "b",
        json!({ "metadata": copy, "data": { "key": data } }),
    )
    .await;
    s.app(
        "web",
        &[MAP, SECRET],
        json!({ "descriptor": { "notes": data } }),
    )
    .await;
    let address = process::free_address();
    let _running = s.start(&["--metrics-addr", &address]);
    s.until_count("web", "2/2").await;

    let metrics = process::fetch(&address, "/metrics").await.unwrap();
    let cached = process::total(&metrics, "trimtab_cache_bytes");
    let decoded = process::total(&metrics, "trimtab_cache_decoded_bytes");
    assert!(
        cached > 0.0 && cached + decoded < 20_000.0,
        "{cached} and {decoded} bytes"
    );
    let history = process::fetch(&address, "/debug/reconciles").await;
    assert!(history.unwrap_err().contains("try /metrics"));
    let is_load = |it: &Request| matches!(&*it.verb, "list" | "watch") && it.group.is_empty();
    let loads = s.proxy.matching(is_load);
    assert!(
        loads.len() >= 2
            && loads
                .iter()
                .all(|it| it.accept.contains("PartialObjectMetadata"))
    );
    assert_eq!(s.proxy.count(|it| it.path.starts_with("/openapi")), 0);
}

#[tokio::test]
async fn master_overrides_the_kubeconfigs_server() {
    let s = Scene::new().await;
    let kubeconfig = s.plane.kubeconfig_path().to_str().unwrap();
    let closed = process::free_address();
    for (master, succeeds) in [(s.plane.url(), true), (&closed, false)] {
        let arguments = [
            "-dry-run=true",
            "-kubeconfig",
            kubeconfig,
            "-master",
            master,
        ];
        let output = s.command(&arguments).output().await.unwrap();
        assert_eq!(output.status.success(), succeeds, "{output:?}");
    }
    assert!(s.proxy.requests().is_empty());
}

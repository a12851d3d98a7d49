//! Gives the manifests of generated operators to kubectl and a real server.

use std::{env, path::Path};

use trimtab_testkit::ControlPlane;

#[tokio::test]
async fn generated_manifests_pass_strict_validation() {
    let folder = env::var("MANIFESTS").expect("run .ci/checks/scaffold");
    let plane = ControlPlane::start().await.unwrap();
    let kubectl = |args: &str| {
        let mut command = plane.kubectl();
        command
            .current_dir(Path::new(&folder))
            .args(args.split(' '));
        let output = command.arg("--warnings-as-errors").output().unwrap();
        assert!(output.status.success(), "{args}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let definitions = include_str!("cert-manager.yaml");
    plane.apply_yaml("", definitions).await.unwrap();

    kubectl("create namespace hooked-system");
    kubectl("label namespace hooked-system pod-security.kubernetes.io/warn=restricted");
    // Stored, its webhooks would point at a Service with nothing behind it.
    let applied = kubectl("apply --validate=strict --dry-run=server -f vault.yaml");
    for kind in [
        "mutatingwebhook",
        "validatingwebhook",
        "certificate.",
        "deployment.",
    ] {
        assert!(applied.contains(kind), "{applied}");
    }

    kubectl("apply --validate=strict -f desk.yaml");
    let args = kubectl("get -n desk-operator-system deploy/desk-operator -o jsonpath={..args[*]}");
    assert!(args.ends_with("yes 1e3 a: #b\n\t- c"), "{args}");
}

//! `trimtab new` and `trimtab dev`. `.ci/checks/scaffold` builds and runs what `new` makes.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;
use trimtab_testkit::ControlPlane;

use crate::{
    local::with_servers,
    support::{Live, PROGRAM, assert_has, run, trimtab},
};

fn new(folder: &Path, args: &str) -> Command {
    let mut command = trimtab(&format!("new {args}"));
    command.current_dir(folder);
    command
}

fn for_cargo() -> impl Iterator<Item = (String, String)> {
    let wanted = [
        "PATH",
        "HOME",
        "CARGO_HOME",
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
    ];
    env::vars().filter(move |(name, _)| wanted.contains(&name.as_str()))
}

fn read(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap()
}

fn put(folder: &Path, file: &str, text: &str) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[tokio::test]
async fn a_project_is_named_after_its_folder_and_depends_on_this_source() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    run(&mut new(folder, "work/book-shop-operator")).await.ok();
    let project = folder.join("work/book-shop-operator");
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("trimtab");
    let manifest = read(&project, "Cargo.toml");
    assert_has(&manifest, &[&format!("{{ path = {} }}", json!(library))]);
    assert!(!manifest.contains("webhooks") && !project.join("src/webhooks.rs").exists());
    assert_has(
        &read(&project, "src/api.rs"),
        &["struct BookShopSpec", "[?(@.type=='Ready')]"],
    );
}

#[tokio::test]
async fn cargo_accepts_a_project_inside_a_workspace_as_a_member_or_not() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    put(folder, "Cargo.toml", "[workspace]\nmembers = ['parts/*']");
    for project in ["parts/member", "stranger"] {
        run(new(folder, project).envs(for_cargo())).await.ok();
        for place in [project, "."] {
            let mut cargo = Command::new("cargo");
            cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
            let ran = run(cargo.current_dir(folder.join(place))).await;
            assert_eq!(ran.code, Some(0), "{}", ran.err);
        }
    }
}

#[tokio::test]
async fn bad_names_are_refused_with_their_rule() {
    let folder = tempfile::tempdir().unwrap();
    for (args, rule) in [
        ("Shop", "lower-case letters"),
        ("9lives", "a letter first"),
        ("shop_operator", "digits and `-`"),
        ("type", "try type-operator"),
        ("admin", "try admin-operator"),
        ("shop --group shop", "a domain name"),
        ("shop --group a\".com", "a domain name"),
        ("shop --group shop.k8s.io", "Kubernetes' own"),
        ("shop --kind shop", "a capital first"),
        ("context-operator", "--kind"),
        ("shop --trimtab-path .", "the root of a checkout"),
    ] {
        run(&mut new(folder.path(), args)).await.fails_with(&[rule]);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn one_file_in_the_way_stops_all_writing() {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path(), "shop/src/main.rs", "mine");
    let ran = run(&mut new(folder.path(), "shop")).await;
    ran.fails_with(&["main.rs exists"]);
    assert_eq!(read(folder.path(), "shop/src/main.rs"), "mine");
    assert!(!folder.path().join("shop/Cargo.toml").exists());
}

#[tokio::test]
async fn unpacked_packages_are_patched_in_whatever_their_folder_is_called() {
    let folder = tempfile::tempdir().unwrap();
    let packages = folder
        .path()
        .canonicalize()
        .unwrap()
        .join(r#"a "b" \@name@"#);
    let version = env!("CARGO_PKG_VERSION");
    put(&packages, &format!("trimtab-{version}/Cargo.toml"), "");
    run(new(folder.path(), "shop --trimtab-path").arg(&packages))
        .await
        .ok();
    let store = json!(packages.join(format!("trimtab-store-{version}")));
    assert_has(
        &read(folder.path(), "shop/Cargo.toml"),
        &[
            "[patch.crates-io]",
            &format!("trimtab-store = {{ path = {store} }}"),
        ],
    );
}

#[tokio::test]
async fn a_command_installed_from_git_passes_on_its_revision() {
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = root.path();
    let version = env!("CARGO_PKG_VERSION");
    let origin = format!("trimtab-cli {version} (git+file:///src/trimtab?branch=main#0123abc)");
    put(
        root,
        ".crates2.json",
        &json!({ "installs": { origin: {} } }).to_string(),
    );
    fs::create_dir(root.join("bin")).unwrap();
    // A copy that this process wrote could be held open by another test's fork.
    run(Command::new("cp").arg(PROGRAM).arg(root.join("bin")))
        .await
        .ok();
    let mut installed = Command::new(root.join("bin/trimtab"));
    run(installed.current_dir(root).args(["new", "shop"]))
        .await
        .ok();
    let dependency = r#"{ git = "file:///src/trimtab", rev = "0123abc" }"#;
    assert_has(&read(root, "shop/Cargo.toml"), &[dependency]);
}

#[tokio::test]
async fn dev_builds_the_chosen_program_and_reports_its_end() {
    let project = tempfile::tempdir().unwrap();
    let project = project.path();
    let dev = |args: &str| {
        let mut command = with_servers(&format!("dev {args}"), project);
        command.envs(for_cargo()).current_dir(project);
        command
    };
    run(&mut dev("")).await.fails_with(&["trimtab new"]);

    put(
        project,
        "Cargo.toml",
        "[package]\nname = 'tiny'\nedition = '2024'",
    );
    put(project, "src/bin/other.rs", "fn main() {}");
    let operator = r#"fn main() {
        match std::env::args().last().unwrap().as_str() {
            "manifests" => println!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: a}}}}"),
            last => { eprintln!("ran with {last}"); std::process::exit(3) }
        }
    }"#;
    put(project, "src/main.rs", operator);
    run(&mut dev("")).await.fails_with(&["--bin"]);

    // As an earlier run leaves it: no webhook answers there, so every account is refused.
    let earlier = ControlPlane::builder().dir(project.join("kept"));
    let earlier = earlier.start().await.unwrap();
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["serviceaccounts"], "operations": ["*"],
    });
    let webhooks = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": { "name": "a" },
        "webhooks": [{
            "name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": { "url": earlier.url() }, "rules": [rule],
        }],
    });
    earlier.apply("default", &webhooks).await.unwrap();
    earlier.stop().await;

    let ran = run(&mut dev("--bin tiny --dir kept -- --colour=red")).await;
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.err, &["ran with --colour=red", "exit status: 3"]);
}

#[tokio::test]
async fn dev_passes_sigterm_on_to_the_operator() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let script = r#"#!/bin/sh
        if [ "$1" = manifests ]; then
            exec echo '{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}'
        fi
        trap 'echo told >"$0.log"; exit' TERM
        echo listening
        while :; do sleep 0.1; done"#;
    put(folder, "operator", script);
    let operator = folder.join("operator");
    fs::set_permissions(&operator, fs::Permissions::from_mode(0o700)).unwrap();

    let mut dev = Live::start(with_servers("dev --program", folder).arg(&operator));
    let shown = dev.line().await + &dev.line().await;
    assert_has(&shown, &["listening", "export KUBECONFIG"]);
    assert!(dev.stop_with(Signal::TERM).await.success());
    assert_eq!(read(folder, "operator.log"), "told\n");
}

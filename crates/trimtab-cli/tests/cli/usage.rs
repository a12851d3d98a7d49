//! Help, completions and running under kubectl.

use tokio::process::Command;

use crate::support::{PROGRAM, Place, assert_has, run, trimtab};

#[tokio::test]
async fn every_command_has_help_with_examples() {
    for command in ["", "demo", "dev", "get", "new", "up", "completions"] {
        let help = run(&mut trimtab(&format!("{command} --help"))).await.ok();
        assert_has(&help, &["Examples:", &format!("trimtab {command}")]);
    }
    let version = run(&mut trimtab("--version")).await.ok();
    assert_eq!(version, format!("trimtab {}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&mut trimtab(&format!("completions {shell}"))).await;
        assert_has(&script.ok(), &["field-selector", "garbage-collector"]);
    }
}

#[tokio::test]
async fn kubectl_runs_it_as_a_plug_in() {
    let shop = Place::shop().await;
    let path = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(PROGRAM, path.path().join("kubectl-trimtab")).unwrap();
    let kubectl = async |args: &[&str]| {
        let mut command = Command::from(shop.plane.kubectl());
        command.env("PATH", path.path()).arg("trimtab");
        run(command.args(args)).await.ok()
    };
    assert_eq!(
        kubectl(&["get", "pods", "--count", "-n", &shop.namespace]).await,
        "3\n"
    );
    assert_has(
        &kubectl(&["get", "--help"]).await,
        &["Usage: kubectl trimtab get"],
    );
}

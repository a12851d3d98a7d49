//! The commands that start a control plane of their own.

use std::path::Path;

use tokio::process::Command;
use trimtab_testkit::{Installer, Program};

use crate::support::{Live, run, trimtab};

/// The command with the tests' own servers, and with its temporary files in `temporary`.
fn with_servers(args: &str, temporary: &Path) -> Command {
    let installer = Installer::new(Installer::DEFAULT_VERSION);
    let mut command = trimtab(args);
    command.env("TMPDIR", temporary);
    for (variable, program) in [
        ("TEST_ASSET_ETCD", Program::Etcd),
        ("TEST_ASSET_KUBE_APISERVER", Program::ApiServer),
        ("TEST_ASSET_KUBECTL", Program::Kubectl),
    ] {
        command.env(variable, installer.find(program).unwrap());
    }
    command
}

#[tokio::test]
async fn up_serves_until_ctrl_c_and_its_folder_keeps_the_objects() {
    let temporary = tempfile::tempdir().unwrap();
    let dir = temporary.path().join("it's $mine");
    let mut uids = Vec::new();
    for _ in 0..2 {
        let mut up = Live::start(with_servers("up --dir", temporary.path()).arg(&dir));
        let script = up.line().await + r#"; printf %s "$KUBECONFIG""#;
        let kubeconfig = run(Command::new("/bin/sh").env_clear().args(["-c", &script]))
            .await
            .ok();
        assert!(Path::new(&kubeconfig).starts_with(&dir), "{kubeconfig}");

        let mut get = trimtab("get ns kube-system --no-headers -o custom-columns=UID:metadata.uid");
        get.env("KUBECONFIG", kubeconfig);
        uids.push(run(&mut get).await.ok());
        assert!(up.interrupt().await.success());
        run(&mut get)
            .await
            .fails_with(&["Check that the cluster is running"]);
    }
    assert_eq!(uids[0], uids[1]);
}

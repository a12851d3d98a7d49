//! The commands that start a control plane of their own.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use trimtab_testkit::{Installer, Program, eventually};

use crate::support::{Live, assert_has, run, trimtab};

/// The command with the tests' own servers, and with its temporary files in `temporary`.
pub(crate) fn with_servers(args: &str, temporary: &Path) -> Command {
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

#[tokio::test]
async fn up_fails_when_a_server_ends() {
    let temporary = tempfile::tempdir().unwrap();
    let wrapper = temporary.path().join("api-server");
    let real = Installer::new(Installer::DEFAULT_VERSION).find(Program::ApiServer);
    let real = real.unwrap().display().to_string();
    let script = format!("#!/bin/sh\necho $$ >\"$0.pid\"\nexec '{real}' \"$@\"\n");
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700)).unwrap();
    let mut command = with_servers("up", temporary.path());
    let mut up = Live::start(command.env("TEST_ASSET_KUBE_APISERVER", &wrapper));
    up.line().await;

    let pid = fs::read_to_string(wrapper.with_extension("pid")).unwrap();
    let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    assert_eq!(up.end().await.code(), Some(1));
}

fn assert_empty(folder: &Path) {
    let left: Vec<_> = fs::read_dir(folder).unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

#[tokio::test]
async fn the_demo_shows_real_results_and_cleans_up() {
    let temporary = tempfile::tempdir().unwrap();
    let shown = run(&mut with_servers("demo", temporary.path())).await.ok();
    let words: Vec<_> = shown.split_whitespace().collect();
    assert_has(
        &words.join(" "),
        &[
            "50 of 300 Pods, the same as the server's answer. Requests to the server: 0.",
            "150 untyped Pods and the same 150 typed ones. Requests to the server: 0.",
            "Now cached: blue-1, blue-2, blue-3.",
            "3 of 4 Deployments: admin, orders, shop.",
            "deleted apps/v1 Deployment redis",
            "At the start active: 51 50 51 51 50 writes: 5",
            "on the first Node active: 52 50 51 51 50 writes: 1",
            "on the last Node active: 52 50 51 51 49 writes: 1",
            "a count to 0 active: 52 50 51 51 49 writes: 1",
            "gets a label active: 52 50 51 51 49 writes: 0",
        ],
    );
    assert_empty(temporary.path());
}

#[tokio::test]
async fn an_interrupted_demo_cleans_up() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = Live::start(&mut with_servers("demo", temporary.path()));
    let has_started = || async {
        let mut folders = fs::read_dir(temporary.path()).unwrap();
        folders.any(|folder| folder.unwrap().path().join("kube-apiserver.log").exists())
    };
    eventually("the servers start", has_started, |it| *it).await;
    assert_has(&demo.line().await, &["Starting"]);
    assert_eq!(demo.interrupt().await.code(), Some(1));
    assert_empty(temporary.path());
}

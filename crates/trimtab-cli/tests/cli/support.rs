//! Running trimtab and kubectl apart from any cluster of the machine's own.

use std::{
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    sync::OnceCell,
    time::timeout,
};
use trimtab_testkit::ControlPlane;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_trimtab");
const PATIENCE: Duration = Duration::from_secs(180);

/// The command with no cluster. Without any `HOME` it would look up the account's real one.
pub(crate) fn trimtab(args: &str) -> Command {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-home");
    let mut command = Command::new(PROGRAM);
    command.env_clear().env("HOME", home).kill_on_drop(true);
    command.args(args.split_whitespace());
    command
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    let output = timeout(PATIENCE, command.output()).await.unwrap().unwrap();
    Ran {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.out
    }

    #[track_caller]
    pub(crate) fn fails_with(&self, phrases: &[&str]) {
        assert!(matches!(self.code, Some(1 | 2)), "{self:#?}");
        assert_eq!(self.out, "", "{self:#?}");
        assert_has(&self.err, phrases);
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

/// A namespace on the shared control plane.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) plane: &'static ControlPlane,
    pub(crate) namespace: String,
    kubeconfig: PathBuf,
}

impl Place {
    pub(crate) async fn empty() -> Self {
        let plane = ControlPlane::shared().await;
        Self {
            plane,
            namespace: plane.namespace().await.unwrap(),
            kubeconfig: plane.kubeconfig_path().to_owned(),
        }
    }

    /// The objects of `shop.yaml`, which tests share and do not change.
    pub(crate) async fn shop() -> &'static Self {
        static SHOP: OnceCell<Place> = OnceCell::const_new();
        SHOP.get_or_init(async || {
            let shop = Self::empty().await;
            let objects = include_str!("shop.yaml");
            let applied = shop.plane.apply_yaml(&shop.namespace, objects).await;
            applied.unwrap();
            shop
        })
        .await
    }

    /// The same namespace, as another user or through a proxy.
    pub(crate) fn through(&self, kubeconfig: &Path) -> Self {
        Self {
            kubeconfig: kubeconfig.to_owned(),
            ..self.clone()
        }
    }

    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = trimtab(&format!("get -n {} {args}", self.namespace));
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub(crate) async fn get(&self, args: &str) -> Ran {
        run(&mut self.command(args)).await
    }

    pub(crate) async fn kubectl(&self, args: &str) -> Ran {
        // kubectl keeps discovery's answers on disk, so the shop's kind must be there first.
        Self::shop().await;
        let mut command = Command::from(self.plane.kubectl());
        command.args(["-n", &self.namespace]);
        run(command.args(args.split_whitespace())).await
    }

    /// Both programs' output, after checking that they end alike.
    pub(crate) async fn both(&self, args: &str) -> (String, String) {
        let get = format!("get {args}");
        let (ours, theirs) = tokio::join!(self.get(args), self.kubectl(&get));
        assert_eq!(ours.code, theirs.code, "{args}: {ours:#?} {theirs:#?}");
        assert_ne!(theirs.out, "", "{args}: {theirs:#?}");
        (ours.out, theirs.out)
    }

    pub(crate) async fn assert_like_kubectl(&self, args: &str) {
        let (ours, theirs) = self.both(args).await;
        assert_eq!(ours, theirs, "{args}");
    }

    pub(crate) async fn put_map(&self, name: &str, data: Value) {
        let map = map(name, data);
        self.plane.apply(&self.namespace, &map).await.unwrap();
    }

    pub(crate) async fn create_map(&self, name: &str, data: Value) {
        self.create("configmaps", &map(name, data)).await;
    }

    /// Quicker than an apply, which looks the kind up each time.
    pub(crate) async fn create(&self, plural: &str, object: &Value) {
        let path = format!("/api/v1/namespaces/{}/{plural}", self.namespace);
        let request =
            kube::core::Request::new(path).create(&Default::default(), object.to_string().into());
        self.plane
            .client()
            .request_text(request.unwrap())
            .await
            .unwrap();
    }
}

fn map(name: &str, data: Value) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": data })
}

/// A command whose output is read while it runs.
pub(crate) struct Live {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Live {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    pub(crate) async fn line(&mut self) -> String {
        let line = timeout(PATIENCE, self.lines.next_line()).await;
        line.unwrap().unwrap().unwrap()
    }

    /// Sends Ctrl-C, and waits for the end.
    pub(crate) async fn interrupt(self) -> ExitStatus {
        self.stop_with(Signal::INT).await
    }

    pub(crate) async fn stop_with(self, signal: Signal) -> ExitStatus {
        let pid = Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap();
        kill_process(pid, signal).unwrap();
        self.end().await
    }

    pub(crate) async fn end(mut self) -> ExitStatus {
        timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap()
    }
}

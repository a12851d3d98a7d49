//! `trimtab dev`.

use std::{
    ffi::OsString,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    pin::pin,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    net::TcpStream,
    process::{Child, Command},
    time::{sleep, timeout},
};
use trimtab_testkit::ControlPlane;

use crate::{signal, up};

const EXAMPLES: &str = "\
Examples:
  trimtab dev --apply sample.yaml
  trimtab dev --dir ~/sandbox --garbage-collector -- --log-level debug";

/// After a signal, the operator gets this long to end by itself.
const GRACE: Duration = Duration::from_secs(2);

/// Run this project's operator on a local control plane until Ctrl-C
///
/// It builds the operator, installs its definitions, roles and webhooks, and runs it under those
/// roles. Your own kubeconfig is neither read nor changed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Apply this file or folder in the namespace `default`; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,
    /// The operator's binary target, if the project has several
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// Run this operator instead of building one
    #[arg(long, value_name = "FILE", conflicts_with = "bin")]
    program: Option<PathBuf>,
    #[command(flatten)]
    plane: up::PlaneArgs,
    /// Further arguments for the operator
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut stop = pin!(signal::stop_requested()?);
    let (plane, mut operator) = tokio::select! {
        biased;
        _ = &mut stop => return Ok(()),
        started = start(&args) => started?,
    };
    let ended = tokio::select! {
        biased;
        signal = stop => {
            pass_on(signal, &operator);
            None
        }
        status = operator.wait() => Some(status?),
    };
    if timeout(GRACE, operator.wait()).await.is_err() {
        operator.kill().await?;
    }
    plane.stop().await;
    match ended {
        Some(status) if !status.success() => bail!("the operator ended with {status}"),
        _ => Ok(()),
    }
}

/// The terminal has sent Ctrl-C to the operator too, and a second signal would cut its shutdown.
fn pass_on(signal: Signal, operator: &Child) {
    let pid = operator.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    if let (Signal::TERM, Some(pid)) = (signal, pid) {
        // It may have just ended.
        let _ = kill_process(pid, signal);
    }
}

async fn start(args: &Args) -> Result<(ControlPlane, Child)> {
    let program = match &args.program {
        Some(program) => std::path::absolute(program)?,
        None => build(args.bin.as_deref()).await?,
    };
    let manifests = manifests(&program, &args.args).await?;
    let account = manifests.iter().find(|it| it["kind"] == "ServiceAccount");
    let account = &account.context("the operator's manifests have no account")?["metadata"];
    let [namespace, name] = ["namespace", "name"].map(|it| account[it].as_str().unwrap_or(""));

    let plane = args.plane.builder().start().await?;
    // Those that an earlier run left in `--dir` refuse everything, since nobody serves them.
    plane.unregister_webhooks_named(name).await?;
    let webhooks = plane.install_for_local_run(&manifests).await?;
    let user = plane.user(&format!("system:serviceaccount:{namespace}:{name}"))?;
    let mut command = Command::new(&program);
    command.arg("--kubeconfig").arg(user.kubeconfig_path());
    command.arg("--health-probe-bind-address=0");
    let port = (!webhooks.is_empty()).then(free_port).transpose()?;
    if let Some(port) = port {
        command.arg(format!("--webhook-bind-address=127.0.0.1:{port}"));
        command.arg("--webhook-shutdown-delay=0");
        command.arg("--webhook-cert-path");
        command.arg(plane.webhook_cert_dir()?);
    }
    let mut operator = command.args(&args.args).kill_on_drop(true).spawn()?;
    if let Some(port) = port {
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .await
            .is_err()
        {
            if let Some(status) = operator.try_wait()? {
                bail!("the operator ended with {status}");
            }
            sleep(Duration::from_millis(50)).await;
        }
        plane.register_webhooks(port, &webhooks).await?;
    }
    plane.restart_garbage_collector().await?;
    for path in &args.apply {
        plane.apply_path("default", path).await?;
    }
    up::announce(&plane)?;
    Ok((plane, operator))
}

async fn build(bin: Option<&str>) -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    cargo.args(bin.map(|name| format!("--bin={name}")));
    let messages = output_of(&mut cargo).await.context(
        "cannot build the operator; run this in its project, or start one with `trimtab new`",
    )?;
    let executable = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    let mut programs = messages.lines().filter_map(executable);
    match (programs.next(), programs.next()) {
        (Some(program), None) => Ok(program),
        (None, _) => bail!("this project has no program to run"),
        _ => bail!("this project has several programs; choose the operator with --bin"),
    }
}

async fn manifests(program: &Path, args: &[OsString]) -> Result<Vec<Value>> {
    let failed = || {
        format!(
            "cannot get the manifests of {}; it must run a trimtab Manager",
            program.display()
        )
    };
    let text = output_of(Command::new(program).args(args).arg("manifests")).await;
    trimtab_testkit::parse_manifests(&text.with_context(failed)?).with_context(failed)
}

/// What a command prints, while its messages go to the user.
async fn output_of(command: &mut Command) -> Result<String> {
    let child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn free_port() -> std::io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}

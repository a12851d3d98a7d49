//! `trimtab up`.

use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::Result;
use tokio::time::timeout;
use trimtab_testkit::{Builder, ControlPlane, Installer};

use crate::{signal, terminal};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

const EXAMPLES: &str = "\
Examples:
  trimtab up
  trimtab up --dir ~/sandbox --garbage-collector";

/// Run a local control plane until Ctrl-C
///
/// It is a real etcd and kube-apiserver on loopback, installed on first use. There is no
/// scheduler or kubelet, so Pods stay Pending.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    plane: PlaneArgs,
}

#[derive(clap::Args)]
pub(crate) struct PlaneArgs {
    /// Keep the objects and the kubeconfig here, for the next start [default: a temporary folder]
    #[arg(long, value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// The Kubernetes release to install
    #[arg(long, value_name = "VERSION", default_value = Installer::DEFAULT_VERSION)]
    kubernetes_version: String,
    /// Also delete the dependents of deleted owners, and the contents of deleted namespaces
    #[arg(long)]
    garbage_collector: bool,
}

impl PlaneArgs {
    pub(crate) fn builder(&self) -> Builder {
        let mut builder = ControlPlane::builder().version(&self.kubernetes_version);
        if let Some(dir) = &self.dir {
            builder = builder.dir(dir);
        }
        if self.garbage_collector {
            builder = builder.garbage_collector();
        }
        builder
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut stop = pin!(signal::stop_requested()?);
    let plane = tokio::select! {
        plane = args.plane.builder().start() => plane?,
        _ = &mut stop => return Ok(()),
    };
    announce(&plane)?;
    let mut health = Ok(());
    while health.is_ok() && timeout(CHECK_INTERVAL, &mut stop).await.is_err() {
        health = plane.check_running().await;
    }
    plane.stop().await;
    Ok(health?)
}

pub(crate) fn announce(plane: &ControlPlane) -> Result<()> {
    terminal::note(format_args!(
        "The control plane runs at {} until Ctrl-C. To point kubectl and trimtab at it:",
        plane.url()
    ));
    let kubeconfig = std::path::absolute(plane.kubeconfig_path())?;
    let quoted = kubeconfig.to_string_lossy().replace('\'', r"'\''");
    terminal::say(format_args!("export KUBECONFIG='{quoted}'"))
}

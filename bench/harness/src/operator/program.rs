//! An operator's process. It speaks no protocol, so it is watched through the API server.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::process::{PATIENCE, Process};

pub(super) const WRITES: &[&str] = &["POST", "PUT", "PATCH", "APPLY", "DELETE"];
/// Longer than any of the operators waits to retry a first failure.
const QUIET: Duration = Duration::from_millis(1200);
const QUIET_CPU_SECONDS: f64 = 0.005;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Program {
    Trimtab,
    GoTuned,
    KubeRsTuned,
    /// Only the requests
    Download,
}

impl Program {
    pub(super) fn contender(self) -> Contender {
        match self {
            Self::Trimtab => Contender::Trimtab,
            Self::GoTuned => Contender::GoTuned,
            Self::KubeRsTuned => Contender::KubeRsTuned,
            Self::Download => Contender::Download,
        }
    }
}

pub(super) struct Operator<'a> {
    cluster: &'a Cluster,
    pub(super) process: Process,
}

impl<'a> Operator<'a> {
    pub(super) fn start(cluster: &'a Cluster, program: Program) -> Result<Self> {
        let (name, args): (_, &[&str]) = match program {
            Program::Trimtab => ("webapp", &["--health-probe-bind-address=0", "--kubeconfig"]),
            Program::GoTuned => ("peer-go-operator", &[]),
            Program::KubeRsTuned => ("peer-operator", &[]),
            Program::Download => ("peer-bare-operator", &[]),
        };
        let mut command = Process::command(&std::env::current_exe()?.with_file_name(name));
        command.args(args).arg(cluster.kubeconfig());
        let process = Process::start(command)?;
        Ok(Self { cluster, process })
    }

    /// Waits for `work`, unless the operator ends first or it takes too long.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = timeout(PATIENCE, work) => done.context("the operator is stuck")?,
            status = self.process.ended() => bail!("the operator ended with {}", status?),
        }
    }

    /// Waits until it watches WebApps, and has then gone quiet.
    pub(super) async fn until_synced(&mut self) -> Result<f64> {
        let cluster = self.cluster;
        self.during(async {
            while cluster.watches("webapps").await? == 0.0 {
                sleep(Duration::from_millis(200)).await;
            }
            Ok(())
        })
        .await?;
        self.until_quiet().await
    }

    /// Waits until it neither computes nor writes, and returns the server's count of writes.
    pub(super) async fn until_quiet(&mut self) -> Result<f64> {
        let mut before = (self.process.cpu()?, self.cluster.requests(WRITES).await?);
        let watch = async {
            loop {
                sleep(QUIET).await;
                let now = (self.process.cpu()?, self.cluster.requests(WRITES).await?);
                if now.0 - before.0 < QUIET_CPU_SECONDS && now.1 == before.1 {
                    return Ok(now.1);
                }
                before = now;
            }
        };
        let outcome = timeout(PATIENCE, watch).await;
        outcome.context("the operator never goes quiet")?
    }
}

//! The contenders, and the harness's side of the protocol.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use trimtab_contender::protocol::{Answer, Kind, Loop, Read, Request, Synced, Timing};

use crate::cluster::{Cluster, Survey};
use crate::process::{PATIENCE, Process};

/// A program with one of its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Contender {
    Trimtab,
    Go,
    GoTuned,
    GoIndexed,
    KubeRs,
    KubeRsTuned,
    /// Only beside the command line.
    #[value(skip)]
    Kubectl,
    Download,
    /// trimtab at a usual size, beside itself at ten times that.
    #[value(skip)]
    Usual,
    #[value(skip)]
    Tenfold,
}

impl Contender {
    /// The program, which lies beside the harness, and its setting.
    fn command(self) -> (&'static str, &'static str) {
        match self {
            Self::Trimtab | Self::Usual | Self::Tenfold => ("peer-trimtab", "default"),
            Self::Go => ("peer-go", "default"),
            Self::GoTuned => ("peer-go", "tuned"),
            Self::GoIndexed => ("peer-go", "indexed"),
            Self::KubeRs => ("peer-kube-rs", "default"),
            Self::KubeRsTuned => ("peer-kube-rs", "tuned"),
            Self::Kubectl => ("kubectl", ""),
            Self::Download => ("peer-download", "default"),
        }
    }

    pub(crate) fn has_cache(self) -> bool {
        self != Self::Download
    }

    pub(crate) fn is_peer(self) -> bool {
        self.has_cache() && self != Self::Trimtab
    }

    /// Starts the contender and waits until it has synced.
    pub(crate) async fn start(self, cluster: &Cluster, kind: Kind) -> Result<Running> {
        let (program, setting) = self.command();
        let program = std::env::current_exe()?.with_file_name(program);
        let kubeconfig = cluster.kubeconfig().as_os_str();
        let args = [kubeconfig, kind.plural().as_ref(), setting.as_ref()];
        let mut process = Process::spawn(&program, &args)?;
        let synced: Result<Synced> = process.hear().await;
        let wall = process.age();
        let Synced { lazy } = synced.with_context(|| format!("{self} did not sync"))?;
        let sync = SyncCost {
            wall,
            cpu: process.cpu()?,
            peak_rss: process.peak_rss()?,
        };
        Ok(Running {
            contender: self,
            process,
            lazy,
            sync,
        })
    }
}

impl std::fmt::Display for Contender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = self.to_possible_value();
        f.write_str(match self {
            Self::Usual => "usual",
            Self::Tenfold => "tenfold",
            _ => value.as_ref().map_or(self.command().0, |it| it.get_name()),
        })
    }
}

/// Seconds and bytes from a process's start until it has synced.
#[derive(Clone, Copy)]
pub(crate) struct SyncCost {
    pub(crate) wall: f64,
    pub(crate) cpu: f64,
    pub(crate) peak_rss: f64,
}

/// A contender that has synced.
pub(crate) struct Running {
    pub(crate) contender: Contender,
    pub(crate) process: Process,
    /// Whether it decodes objects only when asked.
    pub(crate) lazy: bool,
    pub(crate) sync: SyncCost,
}

impl Running {
    async fn ask<T: serde::de::DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        let reply = self.process.ask(&request).await;
        reply.with_context(|| format!("{} failed", self.contender))
    }

    pub(crate) async fn answers(&mut self, reads: &[Read]) -> Result<Vec<Answer>> {
        let reads = reads.to_vec();
        self.ask(Request::Check { reads }).await
    }

    /// Fails unless each read returns exactly the object versions that the server listed.
    pub(crate) async fn verify(&mut self, reads: &[Read], survey: &Survey) -> Result<()> {
        let answers = self.answers(reads).await?;
        let contender = self.contender;
        ensure!(answers.len() == reads.len(), "{contender} skipped reads");
        for (read, got) in reads.iter().zip(answers) {
            let wanted = survey.answer(read);
            ensure!(
                got == wanted,
                "{contender} answered {read:?} with {got:?}, but the server has {wanted:?}: \
                 either its cache is wrong or something else is writing to the cluster"
            );
        }
        Ok(())
    }

    /// Runs a loop, and fails unless it returned as many objects as it should.
    pub(crate) async fn time(&mut self, plan: Loop, survey: &Survey) -> Result<Timing> {
        let pass = plan.reads.len() as u64;
        let wanted: u64 = plan
            .reads
            .iter()
            .map(|read| survey.answer(read).count)
            .sum();
        let timing: Timing = self.ask(Request::Time(plan)).await?;
        ensure!(
            timing.reads > 0 && timing.objects * pass == timing.reads * wanted,
            "{} reported {timing:?}, but a pass of {pass} reads has {wanted} objects",
            self.contender
        );
        Ok(timing)
    }

    /// Waits until the watch has brought the cache to `wanted`.
    pub(crate) async fn catch_up(&mut self, read: &Read, wanted: Answer) -> Result<()> {
        let contender = self.contender;
        let poll = async {
            while self.answers(std::slice::from_ref(read)).await? != [wanted] {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        let outcome = tokio::time::timeout(PATIENCE, poll).await;
        outcome.with_context(|| format!("{contender} never saw the change to {read:?}"))?
    }
}

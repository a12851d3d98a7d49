//! Running one `get` to its end.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use super::Case;
use crate::process::PATIENCE;

/// `/proc` has nothing on a process that has ended, so its parent must report the peak.
const GNU_TIME: &str = "/usr/bin/time";

/// trimtab or kubectl, with a home folder of its own.
pub(super) struct Getter<'a> {
    program: PathBuf,
    kubeconfig: &'a Path,
    node: &'a str,
    home: TempDir,
}

pub(super) struct Outcome {
    pub(super) wall: f64,
    pub(super) cpu: f64,
    pub(super) peak_rss: f64,
    pub(super) names: Vec<String>,
}

impl<'a> Getter<'a> {
    pub(super) fn new(program: PathBuf, kubeconfig: &'a Path, node: &'a str) -> Result<Self> {
        ensure!(program.is_file(), "{} is not built", program.display());
        let home = tempfile::tempdir()?;
        Ok(Self {
            program,
            kubeconfig,
            node,
            home,
        })
    }

    /// The output goes to a file, so that no reader competes for the processors.
    pub(super) async fn run(&self, args: &str, case: &Case) -> Result<Outcome> {
        let [output, usage] = ["output", "usage"].map(|name| self.home.path().join(name));
        let mut command = Command::new(GNU_TIME);
        command.args(["--format=%M %U %S", "--output"]).arg(&usage);
        command
            .arg(&self.program)
            .args(["get", "pods", "-A", "--kubeconfig"])
            .arg(self.kubeconfig);
        command.args(
            args.split_whitespace()
                .map(|arg| arg.replace("{node}", self.node)),
        );
        command.env_clear().env("HOME", self.home.path());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdout(File::create(&output)?).kill_on_drop(true);

        let started = Instant::now();
        let status = tokio::time::timeout(PATIENCE, command.status()).await?;
        let status =
            status.with_context(|| format!("cannot start {GNU_TIME}: install GNU time"))?;
        let wall = started.elapsed().as_secs_f64();
        ensure!(
            status.success(),
            "{} {args} ended with {status}",
            self.program.display()
        );

        let mut names = Vec::new();
        for line in BufReader::new(File::open(&output)?).lines() {
            names.extend(case.name_in(&line?).map(str::to_owned));
        }
        // Or writing it to disk would slow the next command.
        fs::remove_file(output)?;
        if case.has_ties() {
            names.sort();
        }
        let usage = fs::read_to_string(usage)?;
        let numbers = usage.split_whitespace().flat_map(str::parse::<f64>);
        let [kibibytes, user, system] = numbers.collect::<Vec<_>>()[..] else {
            bail!("{GNU_TIME} reported {usage:?}");
        };
        Ok(Outcome {
            wall,
            cpu: user + system,
            peak_rss: kibibytes * 1024.0,
            names,
        })
    }
}

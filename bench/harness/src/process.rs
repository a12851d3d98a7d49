//! A child process, measured from outside through Linux's `/proc`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// How long anything may take before the run is given up.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);
/// The unit of `/proc/PID/stat`.
const TICK_NANOS: u64 = 10_000_000;

/// A process that speaks JSON lines. Dropping it kills it.
pub(crate) struct Process {
    child: Child,
    pid: u32,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    started: Instant,
    thread_nanos: HashMap<std::ffi::OsString, u64>,
}

impl Process {
    pub(crate) fn spawn(program: &Path, args: &[&std::ffi::OsStr]) -> Result<Self> {
        let mut command = Self::command(program);
        command.args(args);
        Self::start(command)
    }

    /// A program without the caller's proxy, allocator or garbage collector settings.
    pub(crate) fn command(program: &Path) -> Command {
        let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
        let mut command = Command::new(program);
        command.env_clear().envs(kept);
        command
    }

    pub(crate) fn start(mut command: Command) -> Result<Self> {
        let started = Instant::now();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| {
                format!("cannot start {}", command.as_std().get_program().display())
            })?;
        Ok(Self {
            pid: child.id().context("the process has no id")?,
            input: child.stdin.take().context("no stdin")?,
            output: BufReader::new(child.stdout.take().context("no stdout")?).lines(),
            child,
            started,
            thread_nanos: HashMap::new(),
        })
    }

    pub(crate) async fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await;
        match line.context("the process did not answer")?? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => anyhow::bail!("the process ended with {}", self.child.wait().await?),
        }
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        let line = serde_json::to_string(request)? + "\n";
        self.input.write_all(line.as_bytes()).await?;
        self.hear().await
    }

    /// Waits for the process to end by itself. What it prints meanwhile is passed on as a log.
    pub(crate) async fn ended(&mut self) -> Result<ExitStatus> {
        while let Some(line) = self.output.next_line().await? {
            eprintln!("{line}");
        }
        Ok(self.child.wait().await?)
    }

    /// Kills the process and waits, so that freeing its memory does not slow the next one.
    pub(crate) async fn stop(mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        let pid = Pid::from_raw(self.pid.try_into()?).context("the process has no id")?;
        Ok(kill_process(pid, signal)?)
    }

    /// Seconds since it was started.
    pub(crate) fn age(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// User and system seconds so far.
    pub(crate) fn cpu(&mut self) -> Result<f64> {
        // Both sources fall short: `schedstat` loses threads that end, and `stat` rounds to ticks.
        for thread in fs::read_dir(format!("/proc/{}/task", self.pid))? {
            let thread = thread?;
            if let Some(nanos) = thread_nanos(&thread.path()) {
                self.thread_nanos.insert(thread.file_name(), nanos);
            }
        }
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid))?;
        let (_, fields) = stat.rsplit_once(')').context("unexpected /proc/PID/stat")?;
        let ticks = number(fields, 11)? + number(fields, 12)?;
        let nanos = (ticks * TICK_NANOS).max(self.thread_nanos.values().sum());
        Ok(nanos as f64 / 1e9)
    }

    /// Resident bytes now.
    pub(crate) fn rss(&self) -> Result<f64> {
        memory(&format!("/proc/{}/status", self.pid), "VmRSS:")
    }

    /// The most resident bytes since it was started.
    pub(crate) fn peak_rss(&self) -> Result<f64> {
        memory(&format!("/proc/{}/status", self.pid), "VmHWM:")
    }
}

/// The CPU time of the thread with this folder in `/proc`, unless it has ended.
pub(crate) fn thread_nanos(thread: &Path) -> Option<u64> {
    number(&fs::read_to_string(thread.join("schedstat")).ok()?, 0).ok()
}

/// The bytes on one line of a file such as `/proc/meminfo`.
pub(crate) fn memory(file: &str, label: &str) -> Result<f64> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let line = text.lines().find_map(|line| line.strip_prefix(label));
    let line = line.with_context(|| format!("{file} has no {label}"))?;
    Ok(number(line, 0)? as f64 * 1024.0)
}

fn number(text: &str, position: usize) -> Result<u64> {
    let word = text.split_whitespace().nth(position);
    Ok(word.context("a /proc file is too short")?.parse()?)
}

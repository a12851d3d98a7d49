use std::io::{Write, stdin, stdout};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Serialize;
use tokio::runtime::Runtime;

use crate::protocol::{Kind, Request, Synced, View};
use crate::{Reader, timing};

/// A contender's command line, `KUBECONFIG KIND SETTING`, and its runtime.
pub struct Session {
    /// The kind to cache.
    pub kind: Kind,
    /// Which of the contender's settings to use, such as `default` or `tuned`.
    pub setting: String,
    /// The cluster to read.
    pub config: kube::Config,
    /// The runtime that `#[tokio::main]` would make.
    pub runtime: Runtime,
}

impl Session {
    /// Reads the command line and the kubeconfig that it names.
    pub fn from_args() -> Result<Self> {
        let args: Vec<String> = std::env::args().skip(1).collect();
        let [kubeconfig, kind, setting] = args.as_slice() else {
            bail!("usage: KUBECONFIG pods|widgets|secrets SETTING");
        };
        let kind = [Kind::Pods, Kind::Widgets, Kind::Secrets]
            .into_iter()
            .find(|known| known.plural() == kind)
            .with_context(|| format!("{kind:?} is not pods, widgets or secrets"))?;
        let runtime = Runtime::new()?;
        Ok(Self {
            kind,
            setting: setting.clone(),
            config: runtime.block_on(Self::read_config(Path::new(kubeconfig)))?,
            runtime,
        })
    }

    /// Reads one kubeconfig file, and nothing from the environment's.
    pub async fn read_config(path: &Path) -> Result<kube::Config> {
        let file = Kubeconfig::read_from(path)?;
        Ok(kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
    }

    /// Reports the sync as done, then answers the harness until it hangs up.
    ///
    /// `slim` reads the same cache as [`SlimPod`](crate::SlimPod). Pass `full` twice where there
    /// is no such view.
    pub fn serve(&self, full: &impl Reader, slim: &impl Reader) -> Result<()> {
        let lazy = full.decodes().is_some();
        say(&Synced { lazy })?;
        for line in stdin().lines() {
            match serde_json::from_str(&line?)? {
                Request::Check { reads } => {
                    say(&self.runtime.block_on(timing::check(full, &reads))?)?;
                }
                Request::Time(plan) if plan.view == View::Slim => {
                    say(&timing::time(&self.runtime, slim, &plan)?)?;
                }
                Request::Time(plan) => say(&timing::time(&self.runtime, full, &plan)?)?,
            }
        }
        Ok(())
    }

    /// Reports the sync as done, then stays alive to be measured. For a contender with no cache.
    pub fn serve_nothing(&self) -> Result<()> {
        say(&Synced { lazy: false })?;
        stdin().read_line(&mut String::new())?;
        Ok(())
    }

    /// Answers each line with the counter's value, until the harness hangs up.
    pub fn serve_counter(&self, counter: &AtomicU64) -> Result<()> {
        stdin().lines().try_for_each(|line| {
            line?;
            say(&counter.load(Ordering::Relaxed))
        })
    }
}

/// Sends the harness one line.
pub fn say(reply: &impl Serialize) -> Result<()> {
    Ok(writeln!(stdout(), "{}", serde_json::to_string(reply)?)?)
}

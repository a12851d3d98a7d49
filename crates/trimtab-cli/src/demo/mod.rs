//! `trimtab demo`. Every figure that it prints is measured, and a wrong one fails it.

mod cache;
mod cluster;
mod controller;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use trimtab::Client;
use trimtab_testkit::{ControlPlane, Proxy};

use crate::{signal, terminal::say};

const PATIENCE: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
Examples:
  trimtab demo";

/// Show the cache and a controller at work on a real API server
///
/// It starts a control plane of its own on loopback, installed on first use, and removes it
/// afterwards. No cluster of yours is touched.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {}

/// What the scenes share.
struct Stage {
    /// Reaches the server through the proxy, which counts its requests.
    client: Client,
    proxy: Proxy,
    /// Somebody else, who changes objects and asks the server for the right answers.
    other: Client,
}

pub(crate) async fn run(_: &Args) -> Result<()> {
    let stop = signal::stop_requested()?;
    // Dropping the control plane ends its servers and removes its folder.
    tokio::select! {
        outcome = perform() => outcome?,
        _ = stop => bail!("interrupted"),
    }
    say("\nThe control plane is gone. For one to keep, run `trimtab up`, then try `trimtab get`.")
}

async fn perform() -> Result<()> {
    say("Starting a real etcd and kube-apiserver on loopback.")?;
    let plane = ControlPlane::start().await?;
    let proxy = Proxy::start(&plane.config()).await?;
    let stage = Stage {
        client: Client::new(proxy.config())?.default_namespace(cluster::NAMESPACE),
        other: Client::new(plane.config())?
            .default_namespace(cluster::NAMESPACE)
            .live(),
        proxy,
    };
    cluster::fill(&plane, &stage.other).await?;
    cache::any_query(&stage).await?;
    cache::one_store(&stage).await?;
    cache::lasting_filter(&stage).await?;
    cache::whole_selector(&stage).await?;
    cache::real_kinds(&stage).await?;
    controller::node_load(&stage).await
}

/// Waits until `has_happened`.
async fn patiently(what: &str, has_happened: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !has_happened().await? {
        ensure!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

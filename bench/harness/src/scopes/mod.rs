//! Whether what a read costs follows what it returns, rather than what the cluster holds.

mod labels;
mod lists;
mod secrets;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::report::Report;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Use a tenth of the objects
    #[arg(long)]
    quick: bool,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let scaled = |count: usize| if options.quick { count / 10 } else { count };
    let cluster = Cluster::start(None).await?;
    let version = cluster.version().await?;
    report.environment.insert("kube-apiserver".into(), version);
    // First, because its contenders cache every Secret.
    labels::run(&cluster, [1000, 10_000, 50_000].map(scaled), report).await?;
    secrets::run(&cluster, scaled(3000), scaled(500), report).await?;
    lists::run(&cluster, scaled(10_000), report).await?;
    cluster.stop().await;
    Ok(())
}

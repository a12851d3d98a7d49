//! The cache's workloads, and the clusters that they run on.

mod churn;
mod footprint;
mod growth;
mod parameters;
mod queries;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use trimtab_contender::protocol::{Filter, Kind, Read};

use crate::cluster::{Cluster, Survey};
use crate::contender::Contender;
use crate::fleet;
use crate::report::Report;
pub(crate) use queries::{once, seconds_per_read};

pub(crate) const EVERYTHING: [Read; 1] = [Read::List(Filter::All)];
const SMALL_FLEET: usize = 200;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// Sync and query the Pods
    Pods,
    /// CPU per watch event, and reads during updates
    Updates,
    /// Peak memory through a relist
    Relist,
    /// Memory after every Pod is rewritten five times (slow)
    Rewrite,
    /// 200 Pods, and the idle process
    Small,
    /// Custom resources
    Widgets,
    /// Incompressible Secrets
    Secrets,
    /// Five times as many Pods (slow)
    Growth,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure [default: all but the slow ones]
    #[arg(long, value_delimiter = ',', conflicts_with = "all")]
    workloads: Vec<Workload>,
    /// Measure every workload, the slow ones too
    #[arg(long)]
    all: bool,
    /// Whom to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// Use small sizes and two rounds, to finish within two minutes
    #[arg(long)]
    quick: bool,
    /// How often each contender runs
    #[arg(long, value_parser = at_least(1), default_value = "5", default_value_if("quick", "true", "2"))]
    rounds: usize,
    /// How many Pods. There are as many custom resources, and 15% as many Secrets
    #[arg(long, value_parser = at_least(200), default_value = "20000", default_value_if("quick", "true", "1000"))]
    pods: usize,
    /// How many updates a round
    #[arg(long, value_parser = at_least(1), default_value = "5000", default_value_if("quick", "true", "200"))]
    updates: usize,
    /// Each measured loop's time box, in milliseconds
    #[arg(long, default_value = "150", default_value_if("quick", "true", "20"))]
    millis: u64,
    /// Keep the loaded control planes' data here, and reuse it
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Run the `pods` workload, which only reads, on a cluster that is already filled
    #[arg(long, value_name = "FILE", conflicts_with_all = ["workloads", "all", "pods", "dir"])]
    kubeconfig: Option<PathBuf>,
}

pub(crate) fn at_least(minimum: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(minimum..)
}

impl Options {
    fn wants(&self, workload: Workload) -> bool {
        let is_slow = matches!(workload, Workload::Rewrite | Workload::Growth);
        let by_default = self.workloads.is_empty() && !is_slow;
        self.all || by_default || self.workloads.contains(&workload)
    }

    fn contenders(&self) -> Vec<Contender> {
        let all = Contender::value_variants().iter().copied();
        all.filter(|who| self.contenders.is_empty() || self.contenders.contains(who))
            .collect()
    }

    /// Every contender once a round. Each round starts with a different one.
    fn turns(&self) -> Vec<Contender> {
        let all = self.contenders();
        let round = |number| all.iter().cycle().skip(number).take(all.len());
        (0..self.rounds).flat_map(round).copied().collect()
    }

    /// A control plane that holds `count` objects of one kind, and none of the others.
    async fn cluster(&self, kind: Kind, count: usize, report: &mut Report) -> Result<Cluster> {
        let cluster = fleet::start(self.dir.as_deref(), kind, count).await?;
        self.describe(&cluster, report).await?;
        Ok(cluster)
    }

    async fn describe(&self, cluster: &Cluster, report: &mut Report) -> Result<()> {
        report.environment.extend([
            ("kube-apiserver".into(), cluster.version().await?),
            ("rounds".into(), self.rounds.to_string()),
        ]);
        Ok(())
    }
}

/// A title that gives a fleet's size.
pub(crate) fn title(survey: &Survey, what: &str) -> Result<String> {
    let count = survey.entries.len();
    ensure!(count > 0, "the cluster has no {what}");
    let kilobytes = survey.json_bytes as f64 / count as f64 / 1000.0;
    Ok(format!("{count} {what}, {kilobytes:.1} kB each as JSON"))
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if let Some(kubeconfig) = &options.kubeconfig {
        let cluster = Cluster::connect(kubeconfig).await?;
        options.describe(&cluster, report).await?;
        return queries::run(options, &cluster, report).await;
    }
    let churns = [Workload::Updates, Workload::Relist, Workload::Rewrite];
    let wants_churn = churns.into_iter().any(|workload| options.wants(workload));
    if wants_churn || options.wants(Workload::Pods) {
        let cluster = options.cluster(Kind::Pods, options.pods, report).await?;
        if options.wants(Workload::Pods) {
            queries::run(options, &cluster, report).await?;
        }
        if wants_churn {
            churn::run(options, &cluster, report).await?;
        }
        cluster.stop().await;
    }
    for (workload, kind, count) in [
        (Workload::Small, Kind::Pods, SMALL_FLEET),
        (Workload::Widgets, Kind::Widgets, options.pods),
        (Workload::Secrets, Kind::Secrets, options.pods * 15 / 100),
    ] {
        if options.wants(workload) {
            let cluster = options.cluster(kind, count, report).await?;
            footprint::run(options, &cluster, kind, report).await?;
            cluster.stop().await;
        }
    }
    if options.wants(Workload::Growth) {
        growth::run(options, report).await?;
    }
    Ok(())
}

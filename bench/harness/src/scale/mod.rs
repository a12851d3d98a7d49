//! Whether any feature's cost grows faster than its job: each at a usual size, and at ten times that.

mod children;
mod discovery;
mod keys;
mod meter;
mod namespaces;
mod queries;
mod startup;
mod subscribers;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use trimtab_contender::protocol::Kind;

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::fleet::{self, Pods};
use crate::process::PATIENCE;
use crate::report::{Measure, Report, Target, Unit};
use meter::Meter;

const SIZES: [(Contender, usize); 2] = [(Contender::Usual, 1), (Contender::Tenfold, 10)];
const USUAL_PODS: usize = 2000;
/// Leaves room for a data set that outgrows the processor's caches. A quadratic cost gives 10.
const MOST_GROWTH: f64 = 3.0;

type Figures = Vec<(Measure, f64)>;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    parts: Vec<Part>,
    /// Keep the Pods' control planes here, and reuse them
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    Queries,
    Subscribers,
    Keys,
    Namespaces,
    Children,
    Startup,
    // Last, because the server goes on digesting the definitions.
    Discovery,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let is_wanted = |part: &&Part| options.parts.is_empty() || options.parts.contains(part);
    let (on_pods, others): (Vec<Part>, _) = (Part::value_variants().iter())
        .filter(is_wanted)
        .partition(|part| matches!(part, Part::Queries | Part::Subscribers));
    let section = report.section("At a usual size, and at ten times that");
    section.note(
        "A row's name has the usual size. Its ratio is the larger size's cost over that one's.",
    );
    let mut measure = async |part, cluster: &Cluster, (column, times): (_, usize)| {
        eprintln!("{part:?}: {column}");
        let meter = Meter::new(cluster).await?;
        let figures = async {
            match part {
                Part::Queries => queries::run(cluster, &meter, times).await,
                Part::Subscribers => subscribers::run(cluster, &meter, times).await,
                Part::Keys => keys::run(cluster, &meter, times).await,
                Part::Namespaces => namespaces::run(cluster, &meter, times).await,
                Part::Children => children::run(cluster, &meter, times).await,
                Part::Startup => startup::run(cluster, times).await,
                Part::Discovery => discovery::run(cluster, &meter, times).await,
            }
        };
        let figures = tokio::time::timeout(PATIENCE, figures).await;
        for (measure, value) in figures.with_context(|| format!("{part:?} did not end"))?? {
            section.record(measure, column, value);
        }
        anyhow::Ok(())
    };
    let mut version = String::new();
    for size @ (_, times) in SIZES.into_iter().filter(|_| !on_pods.is_empty()) {
        let cluster = fleet::start(options.dir.as_deref(), Kind::Pods, times * USUAL_PODS).await?;
        for &part in &on_pods {
            measure(part, &cluster, size).await?;
        }
        version = cluster.version().await?;
        cluster.stop().await;
    }
    if !others.is_empty() {
        let cluster = Cluster::start(None).await?;
        for part in others {
            for size in SIZES {
                measure(part, &cluster, size).await?;
            }
        }
        version = cluster.version().await?;
        cluster.stop().await;
    }
    report.environment.insert("kube-apiserver".into(), version);
    Ok(())
}

/// Seconds for each of `units`, which should be the same at either size.
fn per(name: &str, seconds: f64, units: usize) -> (Measure, f64) {
    let measure = Unit::Seconds.of(name).target(Target::Growth(MOST_GROWTH));
    (measure, seconds / units as f64)
}

/// Seconds that are not judged.
fn plain(name: &str, seconds: f64) -> (Measure, f64) {
    (Unit::Seconds.of(name), seconds)
}

async fn pods(cluster: &Cluster, times: usize) -> Result<Pods> {
    Pods::new(cluster, times * USUAL_PODS).await
}

/// An empty ConfigMap as etcd holds it, with its name as the label `app`.
fn config_map(namespace: &str, name: &str) -> fleet::Stored {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": {
        "namespace": namespace, "name": name, "uid": name, "labels": { "app": name },
    } });
    let key = format!("/registry/configmaps/{namespace}/{name}");
    (key, map.to_string())
}

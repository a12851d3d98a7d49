//! The example operator beside the same one in Go and kube-rs.

mod apps;
mod behaviour;
mod lines;
mod noop;
mod program;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use serde_json::Value;

use self::apps::Apps;
use self::program::{Operator, Program, WRITES};
use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::report::Unit::{Bytes, Count, Seconds};
use crate::report::{Measure, Report, Section, Target, percentile};
use crate::workloads::at_least;

const NO_WORSE: Target = Target::Times(1.0);
const NONE: Target = Target::AtMost(0.0);
const IDLE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each contender runs
    #[arg(long, default_value = "1", value_parser = at_least(1))]
    rounds: usize,
    /// How many custom resources
    #[arg(long, default_value = "2000", value_parser = RangedU64ValueParser::<usize>::new().range(10..=50_000))]
    resources: usize,
    /// How many edits are timed
    #[arg(long, default_value = "300", value_parser = at_least(1))]
    edits: usize,
    /// Whom to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Program>,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let programs = match options.contenders.as_slice() {
        [] => <Program as clap::ValueEnum>::value_variants(),
        chosen => chosen,
    };
    let rounds = options.rounds;
    report
        .environment
        .insert("rounds".into(), rounds.to_string());
    lines::record(report.section("The operator's source"));
    let section = report.section(format!("The operator, {} resources", options.resources));
    let (mut first_children, mut version) = (None, String::new());
    for round in 0..rounds {
        for &program in programs.iter().cycle().skip(round).take(programs.len()) {
            let contender = program.contender();
            eprintln!("round {}: {contender}", round + 1);
            let cluster = Cluster::start(None).await?;
            version = cluster.version().await?;
            let turn = take_turn(options, &cluster, program, section).await;
            if let Some(children) = turn.with_context(|| format!("{contender} failed"))? {
                let first = first_children.get_or_insert((contender, children.clone()));
                compare(first, contender, &children)?;
            }
            noop::run(&cluster, program, options.resources, section).await?;
            cluster.stop().await;
        }
    }
    report.environment.insert("kube-apiserver".into(), version);
    Ok(())
}

/// Returns the children as they were on convergence, if the program is a whole operator.
async fn take_turn(
    options: &Options,
    cluster: &Cluster,
    program: Program,
    section: &mut Section,
) -> Result<Option<Vec<Value>>> {
    let mut record = |measure: Measure, target: Option<Target>, value| {
        section.record(measure.target(target), program.contender(), value);
    };
    let apps = Apps::define(cluster, options.resources).await?;
    let mut operator = Operator::start(cluster, program)?;
    operator.until_synced().await?;
    let idle = operator.process.peak_rss()?;
    operator.process.stop().await?;
    record(Bytes.of("peak RSS of the idle process"), None, idle);

    apps.create().await?;
    let reported = apps.until_all_reported().await?;
    let (writes, gets) = (
        cluster.requests(WRITES).await?,
        cluster.requests(&["GET"]).await?,
    );
    let mut operator = Operator::start(cluster, program)?;
    operator.during(reported).await?;
    record(
        Seconds.of("converge: wall time"),
        None,
        operator.process.age(),
    );
    let written = operator.until_quiet().await?;
    let (cpu, above) = (operator.process.cpu()?, operator.process.peak_rss()? - idle);
    record(Seconds.of("converge: CPU"), Some(Target::Times(2.0)), cpu);
    record(
        Bytes.of("converge: peak RSS above idle"),
        Some(Target::Times(4.0)),
        above,
    );
    record(
        Count.of("converge: writes"),
        Some(NO_WORSE),
        written - writes,
    );
    record(
        Count.of("converge: gets"),
        None,
        cluster.requests(&["GET"]).await? - gets,
    );
    let children = apps.children().await?;
    operator.process.stop().await?;
    if matches!(program, Program::Download) {
        return Ok(None);
    }

    let mut operator = Operator::start(cluster, program)?;
    let rewritten = operator.until_synced().await?;
    record(Seconds.of("restart: CPU"), None, operator.process.cpu()?);
    record(
        Bytes.of("restart: peak RSS above idle"),
        None,
        operator.process.peak_rss()? - idle,
    );
    record(Count.of("restart: writes"), Some(NONE), rewritten - written);
    tokio::time::sleep(IDLE).await;
    record(
        Count.of("idle: writes"),
        Some(NONE),
        cluster.requests(WRITES).await? - rewritten,
    );

    let mut latencies = operator.during(apps.time_edits(options.edits)).await?;
    for (name, percent) in [("median", 50), ("p99", 99)] {
        let measure = Seconds.of(format!("edit to effect: {name}"));
        record(measure, Some(NO_WORSE), percentile(&mut latencies, percent));
    }
    operator.during(behaviour::check(cluster)).await?;
    operator.process.stop().await?;
    Ok(Some(children))
}

fn compare(
    first: &(Contender, Vec<Value>),
    contender: Contender,
    children: &[Value],
) -> Result<()> {
    let (other, wanted) = first;
    for (wanted, made) in wanted.iter().zip(children) {
        ensure!(
            wanted == made,
            "{contender} made {made}, but {other} made {wanted}"
        );
    }
    Ok(())
}

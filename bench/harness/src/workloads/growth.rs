//! How the cost per Pod changes when there are five times as many.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use trimtab_contender::protocol::{Kind, Loop, View};

use super::parameters::Parameters;
use super::queries::{once, seconds_per_read};
use super::{EVERYTHING, Options, footprint, title};
use crate::cluster::Survey;
use crate::contender::Contender;
use crate::process::memory;
use crate::report::Unit::{Factor, Seconds};
use crate::report::{Report, Target};

const GROWTH: usize = 5;
/// The costs that may grow, and by how much.
const LIMITS: [(&str, f64); 4] = [
    ("peak RSS above idle, per Pod", 1.25),
    ("CPU to sync, per Pod", 1.25),
    ("wall time to sync, per Pod", 1.25),
    ("one label with one result", 1.5),
];

/// Each contender's costs in each round, in the order of [`LIMITS`].
type Costs = BTreeMap<Contender, Vec<[f64; 4]>>;

pub(super) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let (few, many) = (options.pods, options.pods * GROWTH);
    let before = measure(options, few, &Costs::new(), report).await?;
    let after = measure(options, many, &before, report).await?;
    let section = report.section(format!("Growth from {few} to {many} Pods"));
    for (contender, rounds) in after {
        for (after, before) in rounds
            .iter()
            .zip(before.get(&contender).into_iter().flatten())
        {
            for (((name, limit), after), before) in LIMITS.into_iter().zip(after).zip(before) {
                let measure = Factor.of(name).target(Target::AtMost(limit));
                section.record(measure, contender, after / before);
            }
        }
    }
    Ok(())
}

async fn measure(
    options: &Options,
    pods: usize,
    known: &Costs,
    report: &mut Report,
) -> Result<Costs> {
    let cluster = options.cluster(Kind::Pods, pods, report).await?;
    let survey = Survey::take(&cluster, Kind::Pods).await?;
    let reads = Parameters::draw(&survey)?.one_result;
    ensure!(!reads.is_empty(), "no label query finds exactly one Pod");
    let section = report.section(format!("Growth: {}", title(&survey, "Pods")?));

    let available = memory("/proc/meminfo", "MemAvailable:")?;
    let mut turns = options.turns();
    for (contender, rounds) in known {
        // The margin is for the API server, which grows while it answers.
        if rounds
            .iter()
            .any(|[per_pod, ..]| per_pod * pods as f64 > available * 0.8)
        {
            section.note(format!(
                "{contender} is left out: it would not fit in memory."
            ));
            turns.retain(|who| who != contender);
        }
    }

    let mut costs = Costs::new();
    for contender in turns {
        eprintln!("growth, {pods} pods: {contender}");
        let idle = footprint::idle_rss(contender, &cluster, Kind::Pods).await?;
        let mut running = contender.start(&cluster, Kind::Pods).await?;
        footprint::record_sync(section, &running, [None; 3]);
        if contender.has_cache() {
            // The check also builds the index.
            running.verify(&reads, &survey).await?;
            let plan = Loop {
                millis: options.millis,
                ..once(&reads, View::Handles)
            };
            let query = seconds_per_read(&running.time(plan, &survey).await?);
            section.record(
                Seconds.of("one label with one result: handles"),
                contender,
                query,
            );
            running.verify(&EVERYTHING, &survey).await?;
            let sync = running.sync;
            let [rss, cpu, wall] =
                [sync.peak_rss - idle, sync.cpu, sync.wall].map(|all| all / pods as f64);
            costs
                .entry(contender)
                .or_default()
                .push([rss, cpu, wall, query]);
        }
        running.process.stop().await?;
    }
    cluster.stop().await;
    Ok(costs)
}

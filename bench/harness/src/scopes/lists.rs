//! The memory that workers take when each lists every Pod at once.

use anyhow::Result;
use trimtab_contender::protocol::{Kind, Loop, View};

use crate::cluster::{Cluster, Survey};
use crate::contender::Contender;
use crate::fleet;
use crate::report::Report;
use crate::report::Unit::Bytes;
use crate::workloads::{EVERYTHING, once, title};

const WORKERS: u32 = 8;

pub(super) async fn run(cluster: &Cluster, pods: usize, report: &mut Report) -> Result<()> {
    fleet::load(cluster, Kind::Pods, pods).await?;
    let survey = Survey::take(cluster, Kind::Pods).await?;
    let section = report.section(format!(
        "{WORKERS} workers each list {}",
        title(&survey, "Pods")?
    ));
    for contender in [
        Contender::Trimtab,
        Contender::Go,
        Contender::GoTuned,
        Contender::KubeRsTuned,
    ] {
        eprintln!("lists: {contender}");
        let mut running = contender.start(cluster, Kind::Pods).await?;
        section.record(
            Bytes.of("peak RSS after sync"),
            contender,
            running.sync.peak_rss,
        );
        for (view, what) in [
            (View::Handles, "the lists"),
            (View::Typed, "lists that decode every Pod"),
        ] {
            // To a peer the two are the same.
            if view == View::Handles || running.lazy {
                let plan = Loop {
                    threads: WORKERS,
                    ..once(&EVERYTHING, view)
                };
                running.time(plan, &survey).await?;
            }
            let measure = Bytes.of(format!("peak RSS after {what}"));
            section.record(measure, contender, running.process.peak_rss()?);
        }
        running.process.stop().await?;
    }
    Ok(())
}

//! What a sync alone costs: of a few Pods, of custom resources and of Secrets.

use anyhow::Result;
use trimtab_contender::protocol::Kind;

use super::{EVERYTHING, Options, title};
use crate::cluster::{Cluster, Survey};
use crate::contender::{Contender, Running};
use crate::fleet::PAYLOAD_BYTES;
use crate::report::Unit::{Bytes, Factor, Seconds};
use crate::report::{Report, Section, Target};

pub(super) async fn run(
    options: &Options,
    cluster: &Cluster,
    kind: Kind,
    report: &mut Report,
) -> Result<()> {
    let survey = Survey::take(cluster, kind).await?;
    let no_worse = Some(Target::Times(1.0));
    let (what, targets) = match kind {
        Kind::Pods => ("Pods", [no_worse, None, no_worse]),
        Kind::Widgets => ("custom resources", [None, Some(Target::Times(2.0)), None]),
        Kind::Secrets => ("Secrets", [None; 3]),
    };
    let section = report.section(title(&survey, what)?);
    // Its indexes are on Pods, so for other kinds it is the tuned setting again.
    let is_distinct = |who: &Contender| *who != Contender::GoIndexed || kind == Kind::Pods;
    for contender in options.turns().into_iter().filter(is_distinct) {
        eprintln!("{}: {contender}", kind.plural());
        let idle = idle_rss(contender, cluster, kind).await?;
        let mut running = contender.start(cluster, kind).await?;
        record_sync(section, &running, targets);
        section.record(Bytes.of("peak RSS of the idle process"), contender, idle);
        if contender.has_cache() {
            let above = running.sync.peak_rss - idle;
            let target = (kind == Kind::Widgets).then_some(Target::Times(8.0));
            section.record(
                Bytes.of("peak RSS above idle").target(target),
                contender,
                above,
            );
            if kind == Kind::Secrets {
                let payload = (survey.entries.len() * PAYLOAD_BYTES) as f64;
                let measure = Factor.of("peak RSS above idle, over the payload");
                section.record(
                    measure.target(Target::AtMost(1.15)),
                    contender,
                    above / payload,
                );
            }
            running.verify(&EVERYTHING, &survey).await?;
        }
        running.process.stop().await?;
    }
    Ok(())
}

/// Records peak RSS, CPU and wall time, with their targets in that order.
pub(super) fn record_sync(section: &mut Section, running: &Running, targets: [Option<Target>; 3]) {
    let rows = [
        (Bytes.of("peak RSS after sync"), running.sync.peak_rss),
        (Seconds.of("CPU to sync"), running.sync.cpu),
        (Seconds.of("wall time to sync"), running.sync.wall),
    ];
    for ((measure, value), target) in rows.into_iter().zip(targets) {
        section.record(measure.target(target), running.contender, value);
    }
}

/// Peak RSS with a synced cache of nothing, on a cluster that holds only the kind `loaded`.
pub(super) async fn idle_rss(contender: Contender, cluster: &Cluster, loaded: Kind) -> Result<f64> {
    let absent = if loaded == Kind::Secrets {
        Kind::Pods
    } else {
        Kind::Secrets
    };
    let running = contender.start(cluster, absent).await?;
    running.process.stop().await?;
    Ok(running.sync.peak_rss)
}

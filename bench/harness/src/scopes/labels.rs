//! A label query with one result, as one namespace fills up.

use anyhow::Result;
use serde_json::json;
use trimtab_contender::protocol::{Filter, Kind, Loop, Read, View};

use crate::cluster::{Cluster, Etcd, Survey};
use crate::contender::Contender;
use crate::report::Unit::{Factor, Seconds};
use crate::report::{Report, Target};
use crate::workloads::{once, seconds_per_read};

const NAMESPACE: &str = "default";
const VALUES: usize = 50;

pub(super) async fn run(cluster: &Cluster, sizes: [usize; 3], report: &mut Report) -> Result<()> {
    let section = report.section("A label with one result, among small Secrets in one namespace");
    let (etcd, mut loaded, mut ours) = (Etcd::of(cluster.plane()?), 0, Vec::new());
    for size in sizes {
        eprintln!("labels: {size} objects");
        let revision = etcd.put((loaded..size).map(stored)).await?;
        cluster
            .wait_for_watch_cache(Kind::Secrets, revision)
            .await?;
        loaded = size;
        let survey = Survey::take(cluster, Kind::Secrets).await?;
        let query = |step| Filter::App {
            namespace: NAMESPACE.into(),
            app: name(step * size / VALUES),
        };
        let reads: Vec<_> = (0..VALUES).map(query).map(Read::List).collect();
        for contender in [Contender::Trimtab, Contender::KubeRsTuned] {
            let mut running = contender.start(cluster, Kind::Secrets).await?;
            // The check also builds the index.
            running.verify(&reads, &survey).await?;
            let plan = Loop {
                millis: 100,
                ..once(&reads, View::Typed)
            };
            let seconds = seconds_per_read(&running.time(plan, &survey).await?);
            section.record(Seconds.of(format!("{size} objects")), contender, seconds);
            ours.extend((contender == Contender::Trimtab).then_some(seconds));
            running.process.stop().await?;
        }
    }
    if let [fewest, .., most] = ours[..] {
        let measure = Factor
            .of("the most over the fewest")
            .target(Target::AtMost(1.5));
        section.record(measure, Contender::Trimtab, most / fewest);
    }
    Ok(())
}

fn name(number: usize) -> String {
    format!("small-{number}")
}

fn stored(number: usize) -> (String, String) {
    let name = name(number);
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": {
        "namespace": NAMESPACE, "name": name, "uid": name, "labels": { "app": name },
    } });
    (
        format!("/registry/secrets/{NAMESPACE}/{name}"),
        secret.to_string(),
    )
}

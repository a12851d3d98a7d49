//! Queries that no equality narrows, and the first query on a path while Pods change.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use trimtab::cache::Subscription;
use trimtab::{Client, Query};

use super::{Figures, Meter, per, plain, pods, subscribers::until_synced};
use crate::cluster::{Cluster, Etcd};
use crate::fleet::Pods;
use crate::report::percentile;

const REPEATS: usize = 300;
const NEWEST: usize = 20;
const COLD_PATHS: [&str; 3] = ["status.podIP", "spec.volumes[].name", "status.startTime"];

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let client = meter.client()?;
    let objects = client.of::<Pod>().view::<Value>();
    let (all, sync) = meter
        .run(async move { Ok(objects.list(&Query::new()).await?) })
        .await?;
    let mut facts = Vec::new();
    for pod in &all {
        facts.push(Facts::of(&*pod.decode()?));
    }
    let mut figures = vec![per("2,000 Pods: sync, per Pod", sync.cpu, all.len())];

    facts.sort_by(|left, right| right.created.cmp(&left.created));
    let Facts {
        created, images, ..
    } = facts.get(NEWEST).context("too few Pods")?;
    let image = images.first().context("a Pod has no container")?;
    let count = |holds: &dyn Fn(&Facts) -> bool| facts.iter().filter(|it| holds(it)).count();
    for (name, fields, expected) in [
        (
            "only negations",
            "status.phase!=Running,metadata.labels.tier!=web".to_owned(),
            count(&|it| !it.is_running && !it.is_web),
        ),
        (
            "a range of times with 20 results",
            format!("metadata.creationTimestamp>{created}"),
            count(&|it| it.created > *created),
        ),
        (
            "a list element by key",
            "status.conditions[type=Ready].status=False".to_owned(),
            count(&|it| it.is_unready),
        ),
    ] {
        let seconds = repeat(meter, &client, Query::new().fields(&fields)?, expected).await?;
        figures.push(per(
            &format!("2,000 Pods: {name}, per result"),
            seconds,
            expected,
        ));
    }
    let query = Query::new().field_eq("spec.containers[].image", image);
    let expected = count(&|it| it.images.contains(image));
    let seconds = repeat(meter, &client, query, expected).await?;
    figures.push(per("2,000 Pods: a rare image in any container", seconds, 1));

    let updates = Updates {
        etcd: Etcd::of(cluster.plane()?),
        pods: pods(cluster, times).await?,
        events: client.of::<Pod>().subscribe(&Query::new()),
    };
    figures.extend(cold_paths(meter, &client, updates, all.len()).await?);
    Ok(figures)
}

/// What the queries ask of a Pod, read without trimtab's matcher.
struct Facts {
    created: String,
    images: Vec<String>,
    is_running: bool,
    is_web: bool,
    is_unready: bool,
}

impl Facts {
    fn of(pod: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        Self {
            created: text(&pod["metadata"]["creationTimestamp"]),
            images: containers.map(|it| text(&it["image"])).collect(),
            is_running: pod["status"]["phase"] == "Running",
            is_web: pod["metadata"]["labels"]["tier"] == "web",
            is_unready: conditions.any(|it| it["type"] == "Ready" && it["status"] == "False"),
        }
    }
}

/// The CPU seconds of one list, once its indexes are built.
async fn repeat(meter: &Meter, client: &Client, query: Query, expected: usize) -> Result<f64> {
    let objects = client.of::<Pod>();
    objects.list(&query).await?;
    let lists = async move {
        for _ in 0..REPEATS {
            let found = objects.list(&query).await?.len();
            ensure!(found == expected, "{query:?} found {found}, not {expected}");
        }
        Ok(())
    };
    Ok(meter.run(lists).await?.1.cpu / REPEATS as f64)
}

struct Updates {
    etcd: Etcd,
    pods: Pods,
    events: Subscription<Pod>,
}

impl Updates {
    /// Writes one Pod after another, and gives the seconds from each write to its event.
    async fn flow(&mut self, goes_on: impl Fn(usize) -> bool) -> Result<Vec<f64>> {
        let mut delays = Vec::new();
        while delays.is_empty() || goes_on(delays.len()) {
            let pod = self.pods.stored(delays.len(), 0);
            let started = Instant::now();
            self.etcd.put([pod]).await?;
            self.events.next().await?;
            delays.push(started.elapsed().as_secs_f64());
        }
        Ok(delays)
    }
}

async fn cold_paths(
    meter: &Meter,
    client: &Client,
    mut updates: Updates,
    pods: usize,
) -> Result<Figures> {
    until_synced(&mut updates.events).await?;
    let objects = client.of::<Pod>();
    let has_ended = Cell::new(false);
    let queries = async {
        let counts = async move {
            for path in COLD_PATHS {
                let found = objects.count(&Query::new().field_exists(path)).await?;
                ensure!(found == pods, "{found} of {pods} Pods have {path}");
            }
            Ok(())
        };
        let cost = meter.run(counts).await;
        has_ended.set(true);
        cost
    };
    let (((), cost), mut during) = tokio::try_join!(queries, updates.flow(|_| !has_ended.get()))?;
    let mut after = updates.flow(|done| done < during.len()).await?;
    let [during, after] = [&mut during, &mut after].map(|delays| percentile(delays, 100));
    Ok(vec![
        per(
            "2,000 Pods that change: wall time of a first query, per Pod",
            cost.wall,
            pods * COLD_PATHS.len(),
        ),
        plain("the slowest update meanwhile, from write to event", during),
        plain("the slowest of as many updates with no query", after),
    ])
}

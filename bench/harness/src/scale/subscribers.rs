//! Many subscribers to one kind, each with a query of its own.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use trimtab::cache::{Event, Subscription};
use trimtab::{Metadata, Query};

use super::{Figures, Meter, per, pods};
use crate::cluster::{Cluster, Etcd};

const USUAL: usize = 100;
const UPDATES: usize = 1000;

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let (pods, count) = (pods(cluster, times).await?, times * USUAL);
    let objects = meter.client()?.of::<Pod>().view::<Metadata>();
    let mut everything = objects.subscribe(&Query::new());
    until_synced(&mut everything).await?;
    let mut queries = Vec::new();
    for number in 0..count {
        let name = pods.name(number);
        let pod = objects.require((&name.namespace, &name.name)).await?;
        queries.push(Query::new().field_eq("metadata.uid", pod.object().uid()));
    }
    // The index is built once for all of them, and is measured with the queries.
    objects.count(queries.first().context("no Pods")?).await?;

    let subscribe = async move {
        let mut all = Vec::new();
        for query in &queries {
            let found = until_synced(all.push_mut(objects.subscribe(query))).await?;
            ensure!(found == 1, "{query:?} began with {found} Pods");
        }
        Ok(all)
    };
    let (mut all, start) = meter.run(subscribe).await?;
    drop(everything);

    let hear = meter.run(async move {
        for number in 0..UPDATES {
            let event = all[number % count].next().await?;
            ensure!(matches!(event, Event::Changed { .. }), "heard {event:?}");
        }
        Ok(all)
    });
    let etcd = Etcd::of(cluster.plane()?);
    let write = etcd.put((0..UPDATES).map(|number| pods.stored(number % count, 0)));
    let ((mut all, events), _) = tokio::try_join!(hear, write)?;

    // The last one is kept, or its end would free the whole store.
    let leave = async move {
        all.truncate(1);
        Ok(all)
    };
    let (_, end) = meter.run(leave).await?;
    Ok(vec![
        per(
            "100 subscribers to those Pods: start, per subscriber",
            start.cpu,
            count,
        ),
        per(
            "100 subscribers: an update for one of them",
            events.cpu,
            UPDATES,
        ),
        per("100 subscribers: end, per subscriber", end.cpu, count - 1),
    ])
}

/// How many objects came before.
pub(super) async fn until_synced<K>(subscription: &mut Subscription<K>) -> Result<usize> {
    let mut found = 0;
    while !matches!(subscription.next().await?, Event::Synced) {
        found += 1;
    }
    Ok(found)
}

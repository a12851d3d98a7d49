//! A cache that is confined to many namespaces, and so has a watch for each.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use trimtab::Query;
use trimtab::cache::Event;

use super::{Figures, Meter, config_map, per, subscribers::until_synced};
use crate::cluster::{Cluster, Etcd};
use crate::fleet::namespace;

const USUAL: usize = 100;
const LISTS: usize = 100;

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let names: Vec<_> = (0..times * USUAL).map(namespace).collect();
    let (count, etcd) = (names.len(), Etcd::of(cluster.plane()?));
    etcd.put(names.iter().map(|name| config_map(name, name)))
        .await?;
    let client = meter.client()?;
    client.cache().set_namespaces(&names);

    let objects = client.of::<ConfigMap>();
    let mut events = objects.subscribe(&Query::new()).within_scope();
    let sync = async move {
        let found = until_synced(&mut events).await?;
        ensure!(found == count, "{count} namespaces had {found} objects");
        Ok(events)
    };
    let (mut events, sync) = meter.run(sync).await?;

    objects.list_within_scope(&Query::new()).await?;
    let lists = async move {
        for _ in 0..LISTS {
            let found = objects.list_within_scope(&Query::new()).await?.len();
            ensure!(found == count, "{count} namespaces had {found} objects");
        }
        Ok(())
    };
    let ((), lists) = meter.run(lists).await?;

    let halve = async move {
        client.cache().set_namespaces(&names[..count / 2]);
        for _ in count / 2..count {
            let event = events.next().await?;
            ensure!(matches!(event, Event::Removed { .. }), "heard {event:?}");
        }
        Ok((client, events))
    };
    let (_, halve) = meter.run(halve).await?;
    Ok(vec![
        per("100 namespaces: sync, per namespace", sync.cpu, count),
        per(
            "100 namespaces: a list of all, per namespace",
            lists.cpu,
            LISTS * count,
        ),
        per(
            "100 namespaces: dropping half, per namespace",
            halve.cpu,
            count / 2,
        ),
    ])
}

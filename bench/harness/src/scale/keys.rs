//! A controller with many keys in its queue, each of which may record a read.

use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use tokio::sync::Semaphore;
use trimtab::controller::Running;
use trimtab::{Action, Client, Context, Controller, Query};

use super::{Figures, Meter, config_map, per};
use crate::cluster::{Cluster, Etcd};

const USUAL: usize = 10_000;
const CHANGES: usize = 1000;

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let (count, client) = (times * USUAL, meter.client()?);
    let namespace = format!("keys-{times}");
    let (runs, everything) = (
        Arc::new(Semaphore::new(0)),
        Query::new().namespace(&namespace),
    );
    client.list::<ConfigMap>(&everything).await?;

    let pass = |within| run_all(client.clone(), count, within, runs.clone());
    let (_, queued) = meter.run(pass(None)).await?;
    let (running, recorded) = meter.run(pass(Some(everything))).await?;

    let reruns = meter.run(async move { wait_for(&runs, CHANGES).await });
    let etcd = Etcd::of(cluster.plane()?);
    let write = etcd.put((0..CHANGES).map(|key| config_map(&namespace, &app(key))));
    let (((), changes), _) = tokio::try_join!(reruns, write)?;

    let stop = async move {
        running.stop().await;
        Ok(())
    };
    let ((), end) = meter.run(stop).await?;
    Ok(vec![
        per(
            "10,000 queued keys: queue and run, per key",
            queued.cpu,
            count,
        ),
        per(
            "10,000 recorded reads: the same with a query, per key",
            recorded.cpu,
            count,
        ),
        per(
            "10,000 recorded reads: a change that reruns one key",
            changes.cpu,
            CHANGES,
        ),
        per("10,000 recorded reads: stop, per key", end.cpu, count),
    ])
}

fn app(key: usize) -> String {
    format!("key-{key}")
}

/// Queues every key before any may finish, and waits for their runs, each of which adds a permit.
async fn run_all(
    client: Client,
    count: usize,
    within: Option<Query>,
    runs: Arc<Semaphore>,
) -> Result<Running> {
    let gate = Arc::new(Semaphore::new(0));
    let (opened, counted) = (gate.clone(), runs.clone());
    let keys = stream::iter(0..count).inspect(move |key| {
        if key + 1 == count {
            opened.close();
        }
    });
    let reconcile = move |key: usize, ctx: Context| {
        let (gate, runs, within) = (gate.clone(), counted.clone(), within.clone());
        async move {
            let _ = gate.acquire().await;
            if let Some(within) = within {
                ctx.list::<ConfigMap>(&within.label_eq("app", app(key)))
                    .await?;
            }
            runs.add_permits(1);
            anyhow::Ok(Action::Done)
        }
    };
    let controller = Controller::keyed::<usize>("keys").triggered_by(keys);
    let running = controller.reconcile(reconcile).start(&client);
    wait_for(&runs, count).await?;
    Ok(running)
}

async fn wait_for(runs: &Semaphore, count: usize) -> Result<()> {
    runs.acquire_many(count.try_into()?).await?.forget();
    Ok(())
}

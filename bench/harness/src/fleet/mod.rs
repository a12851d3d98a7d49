//! Generates the objects and loads them. The same size always gives the same fleet.

pub(crate) mod applications;
mod blueprint;
mod pods;
mod secrets;
mod stencil;
mod text;
#[cfg(test)]
mod weight;
mod widgets;

use std::path::Path;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use trimtab_contender::protocol::Kind;

use crate::cluster::{Cluster, Etcd};
pub(crate) use pods::Pods;
pub(crate) use secrets::{PAYLOAD_BYTES, secret_name};

const OBJECTS_PER_NAMESPACE: usize = 200;

/// An etcd key and the JSON under it.
pub(crate) type Stored = (String, String);

/// A loaded control plane, whose data stays in a folder under `dir` if there is one.
pub(crate) async fn start(dir: Option<&Path>, kind: Kind, count: usize) -> Result<Cluster> {
    let name = format!("{}-{count}", kind.plural());
    eprintln!("starting a control plane for {name}");
    let cluster = Cluster::start(dir.map(|dir| dir.join(name))).await?;
    load(&cluster, kind, count).await?;
    Ok(cluster)
}

/// Fills the cluster with `count` objects, unless its kept data has them already.
pub(crate) async fn load(cluster: &Cluster, kind: Kind, count: usize) -> Result<()> {
    let plane = cluster.plane()?;
    let etcd = Etcd::of(plane);
    let done = format!("/trimtab-bench/loaded/{}", kind.plural());
    if etcd.contains(&done).await? {
        return cluster.wait_for_watch_cache(kind, 0).await;
    }
    eprintln!("loading {count} {}", kind.plural());
    stream::iter((0..namespaces(count)).map(namespace))
        .map(async |name| create_namespace(cluster, &name).await)
        .buffer_unordered(8)
        .try_collect::<()>()
        .await?;
    let revision = match kind {
        Kind::Pods => {
            let pods = Pods::new(cluster, count).await?;
            etcd.put((0..count).map(|number| pods.stored(number, 0)))
                .await?
        }
        Kind::Widgets => etcd.put(widgets::generate(cluster, count).await?).await?,
        Kind::Secrets => etcd.put(secrets::generate(cluster, count).await?).await?,
    };
    etcd.put([(done, count.to_string())]).await?;
    cluster.wait_for_watch_cache(kind, revision).await
}

pub(crate) fn namespaces(objects: usize) -> usize {
    (objects / OBJECTS_PER_NAMESPACE).max(1)
}

pub(crate) fn namespace(number: usize) -> String {
    format!("tenant-{number}")
}

pub(crate) async fn create_namespace(cluster: &Cluster, name: &str) -> Result<()> {
    let object = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    cluster.plane()?.apply("default", &object).await?;
    Ok(())
}

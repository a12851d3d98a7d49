//! A new process with a manager and a Lease, until it has reconciled every object.

use std::ffi::OsStr;

use anyhow::Result;

use super::{Figures, config_map, per, plain};
use crate::cluster::{Cluster, Etcd};
use crate::handover::expect;
use crate::process::Process;

const USUAL: usize = 1000;

pub(super) async fn run(cluster: &Cluster, times: usize) -> Result<Figures> {
    let (count, namespace) = (times * USUAL, cluster.plane()?.namespace().await?);
    let maps = (0..count).map(|number| config_map(&namespace, &format!("map-{number}")));
    Etcd::of(cluster.plane()?).put(maps).await?;
    // A consistent list returns once the server's watch cache has them all.
    let path = format!("/api/v1/namespaces/{namespace}/configmaps?labelSelector=none");
    cluster.get(&path).await?;

    let program = std::env::current_exe()?.with_file_name("peer-trimtab-candidate");
    let args: [&OsStr; 4] = [
        cluster.kubeconfig().as_ref(),
        namespace.as_ref(),
        "startup".as_ref(),
        "default".as_ref(),
    ];
    let mut process = Process::spawn(&program, &args)?;
    expect(&mut process, "started").await?;
    expect(&mut process, "reconciled").await?;
    let first = process.age();
    for _ in 1..count {
        expect(&mut process, "reconciled").await?;
    }
    let cpu = process.cpu()?;
    process.stop().await?;
    Ok(vec![
        plain(
            "1,000 objects: wall time from start-up to the first reconcile",
            first,
        ),
        per(
            "1,000 objects: start-up and a run of each, per object",
            cpu,
            count,
        ),
    ])
}

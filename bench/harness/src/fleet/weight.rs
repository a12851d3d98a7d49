//! Guards the memory that one cached Pod of the fleet takes.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use tokio::runtime::{Builder, Runtime};
use trimtab::{Client, Query};
use trimtab_contender::protocol::Kind;

use crate::cluster::Cluster;

const PODS: usize = 2000;
/// Includes the first Pods, which come before the dictionary. Lower it when the cache shrinks.
const BYTES_PER_POD: usize = 1690;

#[test]
fn a_cached_pod_has_not_grown_by_a_tenth() -> Result<()> {
    let loading = Runtime::new()?;
    let cluster = loading.block_on(Cluster::start_on_any_etcd(None))?;
    loading.block_on(super::load(&cluster, Kind::Pods, PODS))?;

    // The allocator counts this thread alone, so the cache must run on it.
    let caching = Builder::new_current_thread().enable_all().build()?;
    let client = caching.block_on(async {
        let client = Client::new(cluster.plane()?.config())?;
        client.of::<Namespace>().count(&Query::new()).await?;
        anyhow::Ok(client)
    })?;
    let mut cached = Ok(0);
    let counted = allocation_counter::measure(|| {
        cached = caching.block_on(client.of::<Pod>().count(&Query::new()));
    });

    assert_eq!(cached?, PODS);
    let each = usize::try_from(counted.bytes_current)? / PODS;
    let tolerated = BYTES_PER_POD * 9 / 10..=BYTES_PER_POD * 11 / 10;
    assert!(
        tolerated.contains(&each),
        "a Pod takes {each} bytes, and took {BYTES_PER_POD}"
    );
    Ok(())
}

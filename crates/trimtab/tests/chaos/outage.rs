//! Gives the leader something to prune just when the watch that it depends on is broken.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use trimtab_testkit::Fault;

use crate::{
    cluster::{Cluster, insist},
    network::feeds_secrets,
    operator::{HOME, OWNER, OWNER_OF_SECRETS, home_map},
    replicas::Replica,
    report,
    settling::until_content,
};

pub(crate) const REFUSALS: &str = "refused prunes";
const LONGEST: Duration = Duration::from_secs(5);

/// It may fail to, on a slow machine: reads fail too once the watch has been broken for a while.
pub(crate) async fn tempt_to_prune(cluster: &Cluster, leader: &Replica) {
    let (proxy, before) = (&leader.process.proxy, report::total(REFUSALS));
    let outage = proxy.rule(feeds_secrets, Fault::Disconnect);
    proxy.cut(feeds_secrets);
    plant_surplus_child(cluster).await;
    let began = Instant::now();
    let is_early = || report::total(REFUSALS) == before && began.elapsed() < LONGEST;
    until_content(async || Vec::from_iter(is_early().then(|| "no prune is refused".into()))).await;
    outage.remove();
}

async fn plant_surplus_child(cluster: &Cluster) {
    let path = format!("configmaps/{HOME}/{OWNER_OF_SECRETS}");
    let owner = cluster.ledger.read().latest(path).unwrap().metadata.clone();
    let name = format!("{}-surplus", owner.name);
    let mut child = home_map(&name, "child");
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "v1", "kind": "ConfigMap", "name": owner.name, "uid": owner.uid, "controller": true,
    }]);
    let maps = kube::Api::<ConfigMap>::namespaced(cluster.plane.client(), HOME);
    let (as_controller, child) = (PatchParams::apply(OWNER), Patch::Apply(child));
    insist("an apply", || maps.patch(&name, &as_controller, &child)).await;
}

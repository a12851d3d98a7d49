//! Single changes in a calm cluster, where no retry, relist or new leader makes up for a lost rerun.

use crate::{
    cluster::Cluster,
    follower::Follower,
    outage,
    replicas::Replicas,
    settling::{self, until_content},
    world::{COLOURS, NAMES, NAMESPACES, SIZES, Sort},
};

/// An object enters an owner's answer, changes during the run that this causes, and leaves.
/// Then a watch breaks.
pub(crate) async fn strike(cluster: &Cluster, replicas: &Replicas, followers: &[Follower]) {
    let key = Sort::ConfigMap.key(NAMESPACES[0], NAMES[0]);
    let [inside, outside, _] = COLOURS;
    let paint = async |colour, token| {
        let body = key.body(colour, SIZES[0], token);
        cluster.apply(key.namespace, &body).await;
    };
    let settle = async || {
        settling::operator(cluster, replicas).await;
        settling::subscribers(cluster, followers).await;
    };
    let is_read = |token| {
        let answers = replicas.leader().map(|it| it.desk.answers.lock().clone());
        let mut items = answers.into_iter().flatten().flat_map(|(_, items)| items);
        items.any(|it| it.data["token"] == token)
    };

    paint(outside, "away").await;
    settle().await;
    paint(inside, "came").await;
    let unread = || format!("no run has read that {key} entered its answer");
    until_content(async || Vec::from_iter((!is_read("came")).then(unread))).await;
    paint(inside, "anew").await;
    settle().await;
    paint(outside, "left").await;
    settle().await;

    if let Some(leader) = replicas.leader() {
        outage::tempt_to_prune(cluster, leader).await;
        settle().await;
    }
}

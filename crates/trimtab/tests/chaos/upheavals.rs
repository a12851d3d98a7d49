//! What goes wrong with the cluster, and with the leader.

use trimtab_testkit::Permission;

use crate::{
    cluster::{Cluster, insist},
    replicas::{Replicas, pause_leader},
    report,
    storm::Storm,
    world::pick,
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Upheaval {
    Restart,
    Compaction,
    Revocation,
    NewSchema,
    Reinstall,
    PausedLeader,
    KilledLeader,
}

impl Upheaval {
    pub(crate) const ALL: [Self; 7] = [
        Self::Restart,
        Self::Compaction,
        Self::Revocation,
        Self::NewSchema,
        Self::Reinstall,
        Self::PausedLeader,
        Self::KilledLeader,
    ];

    /// Leaves the cluster whole again. Returns whether it took place.
    async fn strike(self, cluster: &Cluster, replicas: &mut Replicas, storm: &mut Storm) -> bool {
        let plane = &cluster.plane;
        match self {
            Self::Restart => insist("a restart", || plane.restart_api_server()).await,
            Self::Compaction => {
                cluster.ledger.catch_up().await;
                insist("a compaction", || plane.compact()).await;
            }
            Self::Revocation => {
                let choices: [&[&str]; 4] = [
                    &["watch"],
                    &["list", "watch"],
                    &["get"],
                    &["get", "list", "watch"],
                ];
                let right = Permission::new(pick(&mut storm.rng, &choices), &["secrets"]);
                insist("a revocation", || plane.revoke(&cluster.user, &right)).await;
                storm.lasts(3000..6000).await;
                cluster.grant(&right).await;
            }
            Self::NewSchema => cluster.define_widgets(storm.rng.u32(..)).await,
            Self::Reinstall => {
                cluster.remove_widgets().await;
                storm.lasts(0..3000).await;
                cluster.define_widgets(0).await;
            }
            Self::PausedLeader => pause_leader(),
            Self::KilledLeader => return replicas.kill_leader(cluster).await,
        }
        true
    }
}

/// Deals from a shuffled deck, so that each upheaval comes once before any comes twice.
#[derive(Default)]
pub(crate) struct Deck(Vec<Upheaval>);

impl Deck {
    pub(crate) async fn deal(
        &mut self,
        cluster: &Cluster,
        replicas: &mut Replicas,
        mut storm: Storm,
    ) {
        while storm.lasts(1000..3000).await {
            if self.0.is_empty() {
                self.0 = Upheaval::ALL.into();
                storm.rng.shuffle(&mut self.0);
            }
            let upheaval = self.0.pop().unwrap();
            report::say(format!("{upheaval:?}"));
            match upheaval.strike(cluster, replicas, &mut storm).await {
                true => report::count(&format!("{upheaval:?}"), 1),
                false => self.0.insert(0, upheaval),
            }
        }
    }
}

//! Two candidates for one Lease.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use trimtab::{
    Manager,
    manager::{Options, Started},
};
use trimtab_testkit::Proxy;

use crate::{
    cluster::Cluster,
    ledger::Ledger,
    operator::{Desk, HOME, PAUSE, controllers},
    process::Process,
    report,
};

const LEASE: &str = "chaos";
const LEASE_DURATION: Duration = Duration::from_secs(4);
const RENEW_DEADLINE: Duration = Duration::from_secs(3);

pub(crate) struct Replicas {
    pub(crate) living: Vec<Replica>,
    started: usize,
}

pub(crate) struct Replica {
    // Before the manager, so that a kill gives it no chance to release the Lease.
    pub(crate) process: Process,
    manager: Started,
    pub(crate) desk: Arc<Desk>,
}

impl Replicas {
    pub(crate) async fn start(cluster: &Cluster) -> Self {
        let mut replicas = Self {
            living: Vec::new(),
            started: 0,
        };
        for _ in 0..2 {
            replicas.add(cluster, cluster.proxy().await).await;
        }
        replicas
    }

    async fn add(&mut self, cluster: &Cluster, proxy: Arc<Proxy>) {
        self.started += 1;
        // With one thread, a run that blocks it freezes the whole replica.
        let process = Process::start(&format!("replica{}", self.started), 1, cluster, proxy);
        let mut options = Options::default();
        options.probe_address = None;
        let election = &mut options.leader_election;
        election.enabled = true;
        election.id = Some(LEASE.into());
        election.namespace = Some(HOME.into());
        election.identity = Some(process.name.clone());
        election.lease_duration = LEASE_DURATION;
        election.renew_deadline = RENEW_DEADLINE;
        election.retry_period = Duration::from_millis(400);
        let desk = Arc::default();
        let manager = Manager::new(process.client.clone(), options);
        let controllers = controllers(&desk, &process.journal).into_iter();
        let manager = process.spawn(controllers.fold(manager, Manager::add).start());
        self.living.push(Replica {
            manager: manager.await.unwrap().unwrap(),
            process,
            desk,
        });
    }

    pub(crate) fn leader(&self) -> Option<&Replica> {
        self.living.iter().find(|it| it.manager.is_leader())
    }

    /// Returns whether there was a leader. A new replica takes its place.
    pub(crate) async fn kill_leader(&mut self, cluster: &Cluster) -> bool {
        let Some(at) = self.living.iter().position(|it| it.manager.is_leader()) else {
            return false;
        };
        let Replica {
            process,
            manager,
            desk,
        } = self.living.remove(at);
        let (proxy, journal) = (process.proxy.clone(), process.journal.clone());
        drop((process, manager));
        journal.check(&cluster.ledger).await;
        check_fence(&journal.client, &desk, &cluster.ledger).await;
        self.add(cluster, proxy).await;
        true
    }

    pub(crate) async fn stop(self) -> Vec<Process> {
        let mut stopped = Vec::new();
        for Replica {
            process, manager, ..
        } in self.living
        {
            process.spawn(manager.stop()).await.unwrap();
            stopped.push(process);
        }
        stopped
    }
}

pub(crate) fn pause_leader() {
    *PAUSE.lock() = Some(LEASE_DURATION + Duration::from_secs(1));
}

/// Each write must have been called within the deadline of a renewal that the server stored.
pub(crate) async fn check_fence(identity: &str, desk: &Desk, ledger: &Ledger) {
    /// The Lease has the wall clock's time, and the fence the monotonic clock's.
    const DRIFT: Duration = Duration::from_millis(100);
    let writes = std::mem::take(&mut *desk.writes.lock());
    ledger.catch_up().await;
    let pages = ledger.read();
    let history = pages.history(format!("leases/{HOME}/{LEASE}")).iter();
    let renewals: Vec<Timestamp> = (history.filter_map(|it| it.item.as_ref()))
        .filter(|lease| lease.spec["holderIdentity"] == identity)
        .map(|lease| lease.spec["renewTime"].as_str().unwrap().parse().unwrap())
        .collect();
    for called in writes {
        // A later renewal may begin a new term, which is no licence for the old one's runs.
        let last = renewals.iter().filter(|it| **it <= called).max();
        if last.is_none_or(|last| called > *last + RENEW_DEADLINE + DRIFT) {
            report::violation(format!(
                "{identity} began a write at {called}, and last renewed at {last:?}"
            ));
        }
    }
}

//! Rounds of storm, settling and checks.

use std::{fmt::Write, time::Duration};

use fastrand::Rng;
use futures::future::{join_all, try_join_all};
use trimtab::Client;

use crate::{
    aftershocks,
    cluster::Cluster,
    follower::Follower,
    memory::Memory,
    network,
    observer::Observer,
    ownership,
    process::Process,
    replicas::{Replicas, check_fence},
    report, resources, settling,
    storm::Storm,
    upheavals::Deck,
    world::Sort,
    writers,
};

pub(crate) const STORM: Duration = Duration::from_secs(15);

pub(crate) struct Run {
    cluster: Cluster,
    outsider: Client,
    observers: Vec<Observer>,
    replicas: Replicas,
    deck: Deck,
    rng: Rng,
    rounds: usize,
    memory: Memory,
}

impl Run {
    pub(crate) async fn start(seed: u64) -> Self {
        let cluster = Cluster::start().await;
        ownership::create_owners(&cluster).await;
        Self {
            outsider: Client::new(cluster.plane.config()).unwrap(),
            observers: vec![
                Observer::on_demand("first", &cluster).await,
                Observer::on_demand("second", &cluster).await,
                Observer::scoped("scoped", &cluster).await,
            ],
            replicas: Replicas::start(&cluster).await,
            cluster,
            deck: Deck::default(),
            rng: Rng::with_seed(seed),
            rounds: 0,
            memory: Memory::default(),
        }
    }

    pub(crate) async fn round(&mut self) {
        let start = self.cluster.ledger.read().revision;
        self.rounds += 1;
        report::say(format!("round {}", self.rounds));
        let followers = self.storm().await;
        report::say("settling");
        let cluster = &self.cluster;
        tokio::join!(
            settling::subscribers(cluster, &followers),
            join_all(
                self.observers
                    .iter()
                    .map(|it| settling::queries(cluster, it))
            ),
            settling::operator(cluster, &self.replicas),
        );
        report::count("settled subscribers", followers.len());
        report::say("aftershocks");
        let observers = || self.observers.iter().map(|it| &it.process);
        tokio::join!(
            aftershocks::strike(cluster, &self.replicas, &followers),
            join_all(observers().map(resources::check_backoff)),
        );
        settling::subscribers(cluster, &followers).await;
        drop(followers);
        report::say("resting");
        join_all(observers().map(resources::check_rest)).await;
        self.check_records().await;
        self.cluster.ledger.forget_before(start);
        self.memory.check();
        report::fail_on_violations();
    }

    pub(crate) async fn finish(self) {
        let stopped = self.replicas.stop().await;
        join_all(stopped.iter().map(resources::check_rest)).await;
        report::fail_on_violations();
    }

    async fn storm(&mut self) -> Vec<Follower> {
        let (mut storm, cluster) = (Storm::new(self.rng.fork()), &self.cluster);
        let mut troublemakers = Vec::from(Sort::ALL.map(|sort| {
            let (client, ledger) = (self.outsider.clone(), cluster.ledger.clone());
            tokio::spawn(writers::write_from_outside(
                sort,
                client,
                ledger,
                storm.fork(),
            ))
        }));
        for Process { proxy, .. } in self.processes() {
            troublemakers.push(tokio::spawn(network::disturb(proxy.clone(), storm.fork())));
            troublemakers.push(tokio::spawn(network::slow_down(
                proxy.clone(),
                storm.fork(),
            )));
        }
        let mut workers = Vec::new();
        for observer in &self.observers {
            workers.extend(Sort::ALL.map(|it| observer.work(it, &cluster.ledger, storm.fork())));
        }
        ownership::doom(cluster, &format!("doomed{}", self.rounds)).await;
        let upheavals = self.deck.deal(cluster, &mut self.replicas, storm.fork());
        tokio::join!(upheavals, async {
            tokio::time::sleep(STORM).await;
            storm.end();
        });
        try_join_all(troublemakers).await.unwrap();
        let followers = try_join_all(workers).await.unwrap();
        followers.into_iter().flatten().collect()
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        let observers = self.observers.iter().map(|it| &it.process);
        observers.chain(self.replicas.living.iter().map(|it| &it.process))
    }

    async fn check_records(&self) {
        let (ledger, mut log) = (&self.cluster.ledger, String::new());
        for Process {
            name,
            proxy,
            journal,
            ..
        } in self.processes()
        {
            journal.check(ledger).await;
            let requests = proxy.requests();
            proxy.clear();
            resources::check_politeness(name, &requests);
            for it in requests {
                let (at, verb, path) = (report::clock(it.received), it.verb, it.path);
                writeln!(
                    log,
                    "{at:.3?} {name} {verb} {path} {:?} {:?}",
                    it.query, it.status
                )
                .unwrap();
            }
        }
        std::fs::write(crate::request_log(), log).unwrap();
        for replica in &self.replicas.living {
            check_fence(&replica.process.name, &replica.desk, ledger).await;
        }
        ownership::check_deletions(&ledger.read());
    }
}

//! A program that reads, writes and subscribes at random.

use std::sync::Arc;

use fastrand::Rng;
use tokio::task::{JoinHandle, JoinSet};
use trimtab::{Client, Query, Scope};

use crate::{
    cluster::Cluster,
    follower::Follower,
    journal::Journal,
    ledger::Ledger,
    process::Process,
    storm::Storm,
    world::{COLOURS, Key, Question, SIZES, Sort, pick},
    writers::write,
};

const SCOPED_COLOURS: &[&str] = COLOURS.split_at(2).0;
const ACTS_AT_ONCE: usize = 8;

pub(crate) struct Observer {
    pub(crate) process: Process,
    is_scoped: bool,
}

/// How much one read spans. Reading wider makes a wider watch take over.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Reach {
    Name,
    Namespace,
    Cluster,
}

impl Reach {
    pub(crate) const ALL: [Self; 3] = [Self::Name, Self::Namespace, Self::Cluster];
}

impl Observer {
    pub(crate) async fn on_demand(name: &str, cluster: &Cluster) -> Self {
        Self {
            process: Process::start(name, 2, cluster, cluster.proxy().await),
            is_scoped: false,
        }
    }

    /// Objects enter and leave its cache, and those of two kinds move between two watches.
    pub(crate) async fn scoped(name: &str, cluster: &Cluster) -> Self {
        let process = Self::on_demand(name, cluster).await.process;
        let colours = |all: &[&str]| Query::new().label_in("colour", all.iter().copied());
        for sort in Sort::ALL {
            let per_watch = if sort == Sort::Secret { 2 } else { 1 };
            let selectors = SCOPED_COLOURS.chunks(per_watch).map(colours);
            let scope = selectors.fold(Scope::new().refuse_outside(), Scope::matching);
            let cache = process.client.cache();
            cache.declare_kind(sort.kind(), scope).unwrap();
        }
        Self {
            process,
            is_scoped: true,
        }
    }

    /// Works on one kind until the storm ends, and gives the subscribers that it has by then.
    pub(crate) fn work(
        &self,
        sort: Sort,
        ledger: &Ledger,
        storm: Storm,
    ) -> JoinHandle<Vec<Follower>> {
        let worker = Worker {
            client: self.process.client.clone(),
            journal: self.process.journal.clone(),
            ledger: ledger.clone(),
            is_scoped: self.is_scoped,
            sort,
        };
        self.process.spawn(Arc::new(worker).run(storm))
    }

    /// Every question of this reach that it may ask.
    pub(crate) fn questions(&self, reach: Reach) -> Vec<Question> {
        let keys = Sort::ALL.into_iter().flat_map(Sort::keys);
        let mut distinct: Vec<Key> = keys.collect();
        distinct.dedup_by_key(|key| {
            let Question {
                sort,
                namespace,
                name,
                ..
            } = questions(*key, reach, false)[0];
            (sort, namespace, name)
        });
        let about = |key| questions(key, reach, self.is_scoped);
        distinct.into_iter().flat_map(about).collect()
    }
}

/// The questions of this reach that `key` may be in the answer of.
fn questions(key: Key, reach: Reach, is_scoped: bool) -> Vec<Question> {
    let plain = Question {
        namespace: (reach < Reach::Cluster).then_some(key.namespace),
        name: (reach == Reach::Name).then_some(key.name),
        colours: is_scoped.then_some(SCOPED_COLOURS),
        ..Question::all(key.sort)
    };
    let by_label = Question {
        colours: Some(&COLOURS[..1]),
        ..plain
    };
    let by_field = Question {
        size: Some(SIZES[0]),
        ..plain
    };
    match reach {
        Reach::Name => vec![plain],
        _ => vec![plain, by_label, by_field],
    }
}

struct Worker {
    client: Client,
    journal: Arc<Journal>,
    ledger: Ledger,
    is_scoped: bool,
    sort: Sort,
}

impl Worker {
    /// Reads ever wider, then keeps still until its watches have gone, and starts again.
    async fn run(self: Arc<Self>, mut storm: Storm) -> Vec<Follower> {
        loop {
            let (mut followers, mut acts) = (Vec::new(), JoinSet::new());
            self.widen(&mut storm, &mut followers, &mut acts).await;
            acts.join_all().await;
            if !storm.lasts(0..1).await {
                return followers;
            }
            drop(followers);
            storm.lasts(0..2000).await;
        }
    }

    async fn widen(
        self: &Arc<Self>,
        storm: &mut Storm,
        followers: &mut Vec<Follower>,
        acts: &mut JoinSet<()>,
    ) {
        let mut key = self.sort.any_key(&mut storm.rng);
        for widest in 1..=storm.rng.usize(1..=Reach::ALL.len()) {
            let reaches = &Reach::ALL[..widest];
            for step in 0..storm.rng.u8(20..80) {
                // Staying on one key makes acts race.
                if storm.rng.bool() {
                    key = self.sort.any_key(&mut storm.rng);
                }
                if step % 24 == 4 {
                    let question = self.question(key, reaches, &mut storm.rng);
                    let journal = self.journal.clone();
                    followers.push(Follower::start(&self.client, journal, question));
                }
                while acts.try_join_next().is_some() {}
                if acts.len() < ACTS_AT_ONCE {
                    acts.spawn(self.clone().act(key, reaches, storm.fork()));
                }
                if !storm.lasts(0..60).await {
                    return;
                }
            }
        }
    }

    async fn act(self: Arc<Self>, key: Key, reaches: &[Reach], mut storm: Storm) {
        if storm.rng.u8(..3) == 0
            && let Some((began, fact)) =
                write(&self.client, &self.ledger, key, &mut storm.rng).await
        {
            self.journal.note(began, fact);
        }
        for _ in 0..3 {
            let question = self.question(key, reaches, &mut storm.rng);
            let _ = self.journal.ask(&self.client, question).await;
            storm.lasts(0..50).await;
        }
    }

    fn question(&self, key: Key, reaches: &[Reach], rng: &mut Rng) -> Question {
        let choices = questions(key, pick(rng, reaches), self.is_scoped);
        pick(rng, &choices)
    }
}

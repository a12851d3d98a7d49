//! Under random writes and faults, the cache ends up where the server is.

use std::collections::BTreeMap;

use futures::FutureExt;

use super::*;

const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const VALUES: [&str; 3] = ["0", "1", "2"];

/// Set `TRIMTAB_SEEDS` to a larger number to search for longer.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TRIMTAB_SEEDS").map_or(1, |it| it.parse().unwrap())
}

/// The resourceVersion of each name.
type Versions = BTreeMap<String, String>;

fn versions(objects: &[Object<ConfigMap>]) -> Versions {
    let version = |it: &Object<ConfigMap>| (it.name().into(), it.resource_version().into());
    objects.iter().map(version).collect()
}

/// Adds up a subscription's events, checking that each follows from the last.
struct Tally {
    query: Query,
    events: Subscription<ConfigMap>,
    objects: BTreeMap<String, Object<ConfigMap>>,
}

impl Tally {
    fn new(f: &Fixture, query: Query) -> Self {
        let events = f.client.of().subscribe(&query);
        let objects = BTreeMap::new();
        Self {
            query,
            events,
            objects,
        }
    }

    fn drain(&mut self) -> Versions {
        while let Some(event) = self.events.next().now_or_never() {
            match event {
                Ok(Event::Added(new)) => {
                    let known = self.objects.insert(new.name().into(), new);
                    assert!(known.is_none(), "{known:?} was added twice");
                }
                Ok(Event::Changed { old, new }) => {
                    assert!(old.revision() < new.revision(), "{old:?} became {new:?}");
                    assert_eq!(old.uid(), new.uid());
                    let known = self.objects.insert(new.name().into(), new).unwrap();
                    assert_eq!(known.revision(), old.revision());
                }
                Ok(Event::Removed { last, .. }) => drop(self.objects.remove(last.name()).unwrap()),
                _ => {}
            }
        }
        versions(&self.objects.values().cloned().collect::<Vec<_>>())
    }
}

fn inject_fault(f: &Fixture, rng: &mut fastrand::Rng) {
    let is_read = |it: &Request| it.resource == "configmaps" && !it.is_write();
    let lag = Fault::Lag(Duration::from_millis(rng.u64(..80)));
    match rng.u8(..6) {
        0 => f.force_relist(),
        1 => drop(f.proxy.cut(Request::is_watch)),
        2 => drop(
            f.proxy
                .rule_times(2, is_read, Fault::Fail(Reply::status(500))),
        ),
        3 => drop(
            f.proxy
                .rule_times(2, is_read, Fault::CutAfter(rng.usize(..900))),
        ),
        4 => drop(f.proxy.rule_times(1, is_read, lag)),
        _ => drop(f.proxy.rule_times(1, Request::is_write, Fault::LoseReply)),
    }
}

/// One write, by the client or past it. The client's next read must show its own.
async fn write_once(f: &Fixture, rng: &mut fastrand::Rng) {
    let (name, value) = (rng.choice(NAMES).unwrap(), rng.choice(VALUES).unwrap());
    let key = (&f.ns, name);
    let expected = match rng.u8(..6) {
        0 | 1 => return drop(f.put(name, value).await),
        2 => {
            let api = f.outside.api(&maps(), &f.ns);
            return drop(api.delete(name, &Default::default()).await);
        }
        3 => f.client.delete::<ConfigMap>(key).await.map(|_| None),
        _ => f.write(name, value).await.map(|it| it.revision()),
    };
    if let (Ok(expected), Ok(read)) = (expected, f.client.of::<ConfigMap>().find(key).await) {
        assert_eq!(read.and_then(|it| it.revision()), expected, "{name}");
    }
}

/// Each query is subscribed to some time after the one before it.
async fn converges(seed: u64, f: Fixture, queries: Vec<Query>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut tallies = Vec::new();
    for query in queries {
        tallies.push(Tally::new(&f, query));
        for _ in 0..50 {
            write_once(&f, &mut rng).await;
            if rng.u8(..5) == 0 {
                inject_fault(&f, &mut rng);
            }
            tallies.iter_mut().for_each(|tally| drop(tally.drain()));
        }
    }
    let server = Client::new(plane().await.config()).unwrap().live();
    for mut tally in tallies {
        let query = tally.query.clone();
        let expected = versions(&server.list(&query).await.unwrap());
        let claim = format!("with seed {seed}, {query} gives {expected:?}");
        let heard = || std::future::ready(tally.drain());
        eventually(&claim, heard, |it| *it == expected).await;
        let read = || async { f.client.list(&query).await.map(|it| versions(&it)) };
        eventually(&claim, read, |it| it.as_ref().ok() == Some(&expected))
            .await
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn names_and_then_their_namespace_converge() {
    for seed in seeds() {
        let f = Fixture::new().await;
        let queries = vec![
            f.here().named("a"),
            f.here().field_in("metadata.name", NAMES).label_ne("v", "0"),
            f.here().label_eq("v", "1"),
            f.here(),
        ];
        converges(seed, f, queries).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_union_of_selectors_converges() {
    for seed in seeds() {
        let f = Fixture::new().await;
        let [one, two] = ["1", "2"].map(|value| f.here().label_eq("v", value));
        let union = one.clone().or(two).or(f.here().named("a"));
        f.declare(Scope::new().matching(union.clone()));
        converges(seed, f, vec![union, one]).await;
    }
}

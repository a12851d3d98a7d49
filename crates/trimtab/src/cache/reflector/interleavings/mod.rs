//! A watch, writers and readers on different threads, in the orders that shuttle finds.
//!
//! The cache is the real one. Its reflector is handed lists and events from a [`History`].

mod own_writes;
mod subscriptions;
mod tracking;

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde_json::json;
use shuttle::{
    future::block_on,
    rand::{Rng, thread_rng},
    sync::Mutex,
};
use trimtab_query::{Clause, Filter};
use trimtab_store::wire::Encoded;

use super::{Reflector, Relist};
use crate::{
    Client,
    api::Resource,
    cache::{Cache, KindCache, Outcome, OwnWrite, Range, Scope, feeds::LaneId},
};

const NAMESPACE: &str = "shop";

/// What a write made of one object.
#[derive(Clone, Copy, Debug)]
struct Version {
    name: &'static str,
    revision: usize,
    /// The revision that created the object.
    uid: usize,
    colour: &'static str,
    is_deleted: bool,
}

impl Version {
    fn json(self) -> Vec<u8> {
        let metadata = json!({
            "namespace": NAMESPACE, "name": self.name, "uid": self.uid.to_string(),
            "resourceVersion": self.revision.to_string(), "labels": { "colour": self.colour },
        });
        json!({ "metadata": metadata }).to_string().into()
    }
}

/// Every write so far. Revisions count from 1.
#[derive(Clone, Default)]
struct History(Vec<Version>);

impl History {
    fn as_of(&self, revision: usize, name: &str) -> Option<Version> {
        let last = self.0[..revision].iter().rfind(|it| it.name == name);
        last.copied().filter(|it| !it.is_deleted)
    }

    fn living(&self) -> impl Iterator<Item = Version> {
        let all = self.0.iter().copied();
        all.filter(|it| {
            self.as_of(self.0.len(), it.name).map(|it| it.revision) == Some(it.revision)
        })
    }

    /// No colour deletes the object, if there is one.
    fn write(&mut self, name: &'static str, colour: Option<&'static str>) -> Option<Version> {
        let (old, revision) = (self.as_of(self.0.len(), name), self.0.len() + 1);
        let new = Version {
            name,
            revision,
            uid: old.map_or(revision, |it| it.uid),
            colour: colour.or(old.map(|it| it.colour))?,
            is_deleted: colour.is_none(),
        };
        self.0.push(new);
        Some(new)
    }
}

struct Stage {
    cache: Cache,
    kind: Arc<KindCache>,
    history: Mutex<History>,
    /// The reflector, and the revision that it has reached.
    watch: Mutex<(Reflector, usize)>,
}

impl Stage {
    /// The cache has listed one red object of each name.
    fn new(client: &Client, names: &[&'static str]) -> Self {
        let stage = Self::loading(client, Range::All);
        for name in names {
            stage.write(name, Some("red"));
        }
        stage.relist();
        stage
    }

    /// The cache has one feed, which has yet to list.
    fn loading(client: &Client, range: Range<&str>) -> Self {
        let runtime = client.cache().runtime().clone();
        let cache = Cache::new(client.api().clone(), Default::default(), runtime);
        let entry = APIResource {
            kind: "Widget".into(),
            name: "widgets".into(),
            namespaced: true,
            ..APIResource::default()
        };
        let resource = Resource::from_version("trimtab.test", "v1", &[entry]).remove(0);
        let shared = cache.inner.shared.clone();
        let kind = block_on(KindCache::new(shared, resource, Scope::new(), vec![])).unwrap();
        Self {
            watch: Mutex::new((reflector_of(&kind, range), 0)),
            history: Mutex::default(),
            cache,
            kind,
        }
    }

    fn reflector(&self, range: Range<&str>) -> Reflector {
        reflector_of(&self.kind, range)
    }

    fn history(&self) -> History {
        self.history.lock().unwrap().clone()
    }

    /// Somebody else's write.
    fn write(&self, name: &'static str, colour: Option<&'static str>) -> Option<Version> {
        self.history.lock().unwrap().write(name, colour)
    }

    fn own_write(&self, name: &'static str, colour: Option<&'static str>) -> Option<Version> {
        let write = OwnWrite::begin(&self.cache, &self.kind, Range::Name(NAMESPACE, name));
        let reply = self.write(name, colour);
        match reply {
            None => write.finish(Outcome::Unchanged),
            Some(it) if it.is_deleted => write.finish(Outcome::Deleted {
                uid: &it.uid.to_string(),
            }),
            Some(it) => {
                let object = self.kind.whole.wrap(Encoded::json(&it.json())).unwrap();
                write.finish(Outcome::Written(&object));
            }
        }
        reply
    }

    /// Applies the events that there are by now.
    fn follow(&self) {
        let (reflector, reached) = &mut *self.watch.lock().unwrap();
        for event in &self.history().0[*reached..] {
            let (json, all) = (event.json(), Filter::everything());
            block_on(reflector.apply(Encoded::json(&json), event.is_deleted, &all)).unwrap();
            *reached = event.revision;
        }
    }

    fn relist(&self) {
        let (reflector, reached) = &mut *self.watch.lock().unwrap();
        *reached = self.list(reflector, || {});
    }

    /// `meanwhile` happens while the reply is on its way. Returns the list's revision.
    fn list(&self, reflector: &Reflector, meanwhile: impl FnOnce()) -> usize {
        let mut relist = Relist::begin(&self.kind, &reflector.lane);
        let (history, all) = (self.history(), Filter::everything());
        meanwhile();
        let range = reflector.lane.range.as_ref();
        for object in history.living() {
            if range.contains(Range::Name(NAMESPACE, object.name)) {
                relist.add(Encoded::json(&object.json()), &all).unwrap();
            }
        }
        let revision = history.0.len();
        block_on(relist.finish(&revision.to_string(), &Clause::everything())).unwrap();
        revision
    }
}

/// Starts the range's feed, if there is none.
fn reflector_of(kind: &Arc<KindCache>, range: Range<&str>) -> Reflector {
    let lane = LaneId {
        range: range.owned(),
        created: kind.mutate(|it| kind.feed_for(it, range).unwrap().lanes[0].created),
    };
    Reflector::new(kind.clone(), lane, 0, Arc::default())
}

/// The feed's task holds the cache alive.
impl Drop for Stage {
    fn drop(&mut self) {
        self.kind.close();
    }
}

fn pick<T: Copy>(choices: &[T]) -> T {
    choices[thread_rng().gen_range(0..choices.len())]
}

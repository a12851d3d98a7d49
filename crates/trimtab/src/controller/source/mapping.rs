//! From a change of a related object to the keys that it concerns.

use std::sync::Arc;

use hashbrown::HashMap;
use tokio::time::{Instant, timeout_at};
use trimtab_query::Kind;
use trimtab_store::Object;

use super::Follower;
use crate::{
    Client,
    api::{Backoff, after},
    controller::{
        Cause, Context, Key,
        builder::handler::{Erased, contain},
        engine::{Engine, run::Run},
        outline::owners_of,
        schedule::{
            echoes::Signal,
            queue::{Queue, shrink},
        },
    },
};

/// The states of one object that wait for another try: the oldest ones, and the latest.
const UNMAPPED_STATES: usize = 8;
/// A deleted object cannot be repaired, so its mapping is not tried for ever.
const TRIES_AFTER_REMOVAL: u8 = 20;

pub(in crate::controller) enum Target {
    Owners { only_controller: bool },
    Mapped(Erased<Object, Vec<Key>>),
}

struct Mapper {
    engine: Arc<Engine>,
    client: Client,
    target: Target,
    unmapped: HashMap<Key, Unmapped>,
    retries: Queue<Key>,
}

struct Unmapped {
    states: Vec<(Object, Signal)>,
    backoff: Backoff,
    tries_left: Option<u8>,
}

pub(in crate::controller) async fn follow_related(
    engine: Arc<Engine>,
    mut follower: Follower,
    target: Target,
) {
    let mut mapper = Mapper {
        // Mappers run on standbys too.
        client: engine.client.fenced(Arc::new(|| false)),
        engine,
        target,
        unmapped: HashMap::new(),
        retries: Queue::default(),
    };
    follower.prepare().await;
    if matches!(mapper.target, Target::Owners { .. }) {
        follower.keep_to_owners().await;
    }
    loop {
        let observed = match mapper.retry_due().await {
            Some(due) => timeout_at(due, follower.next()).await.ok(),
            None => Some(follower.next().await),
        };
        let Some(observed) = observed.filter(|observed| observed.counts) else {
            continue;
        };
        let signal = observed.signal(Cause::Watched);
        // Both states are mapped: the change may have taken the object away from a key.
        let states = observed.old.iter().chain([&observed.latest]);
        let states = states.map(|state| (state.clone(), signal.clone()));
        let failed = mapper.deliver(states.collect()).await;
        mapper.retry_later(&observed.latest, failed, observed.removal.is_some());
    }
}

impl Mapper {
    /// Returns the states that could not be mapped.
    async fn deliver(&self, states: Vec<(Object, Signal)>) -> Vec<(Object, Signal)> {
        let (mut failed, mut signals) = (Vec::new(), HashMap::new());
        for (object, signal) in states {
            match contain(self.engine.spec.timeout, self.keys_of(&object)).await {
                Ok(keys) => signals.extend(keys.into_iter().map(|key| (key, signal.clone()))),
                Err(failure) => {
                    self.engine
                        .report(format!("cannot map {object:?}: {failure}"));
                    failed.push((object, signal));
                }
            }
        }
        for (key, signal) in signals {
            self.engine.signal(&key, signal);
        }
        failed
    }

    async fn keys_of(&self, object: &Object) -> Result<Vec<Key>, crate::controller::BoxError> {
        let only_controller = match &self.target {
            Target::Owners { only_controller } => *only_controller,
            Target::Mapped(map) => {
                let run = Arc::new(Run::new(&self.engine, &self.client, object.into()));
                return map(object.clone(), Context::new(&run, None)).await;
            }
        };
        Ok(owners_of(object)?
            .iter()
            .filter(|owner| !only_controller || owner.controller == Some(true))
            .filter(|it| {
                (self.engine).reconciles(&Kind::from_api_version(&it.api_version, &it.kind))
            })
            // A reference does not say whether its owner has a namespace. Only one of these is known.
            .flat_map(|owner| [object.namespace(), ""].map(|space| Key::new(space, &owner.name)))
            .collect())
    }

    fn retry_later(&mut self, object: &Object, failed: Vec<(Object, Signal)>, is_removed: bool) {
        if failed.is_empty() && self.unmapped.is_empty() {
            return;
        }
        let key = Key::from(object);
        if failed.is_empty() && !self.unmapped.contains_key(&key) {
            return;
        }
        let backoff = &self.engine.spec.rules.backoff;
        let unmapped = self
            .unmapped
            .entry(key.clone())
            .or_insert_with(|| Unmapped {
                states: Vec::new(),
                backoff: backoff.clone(),
                tries_left: None,
            });
        // A state that a later one has replaced cannot be repaired either.
        unmapped.tries_left = (is_removed || failed.iter().all(|(it, _)| !it.ptr_eq(object)))
            .then_some(TRIES_AFTER_REMOVAL);
        for state in failed {
            unmapped.states.truncate(UNMAPPED_STATES - 1);
            unmapped.states.push(state);
        }
        unmapped.backoff.reset();
        let due = after(Instant::now(), unmapped.backoff.next_delay());
        self.retries.add_at(&key, due);
    }

    /// Tries again what has waited long enough, and tells when to come back.
    async fn retry_due(&mut self) -> Option<Instant> {
        self.retries.release_due(Instant::now());
        while let Some((key, _)) = self.retries.pop(Instant::now()) {
            self.retries.done(&key, Instant::now());
            let Some(mut unmapped) = self.unmapped.remove(&key) else {
                continue;
            };
            unmapped.states = self.deliver(unmapped.states).await;
            unmapped.tries_left = unmapped.tries_left.map(|tries| tries - 1);
            if !unmapped.states.is_empty() && unmapped.tries_left != Some(0) {
                let due = after(Instant::now(), unmapped.backoff.next_delay());
                self.retries.add_at(&key, due);
                self.unmapped.insert(key, unmapped);
            }
        }
        shrink(&mut self.unmapped);
        self.retries.next_due()
    }
}

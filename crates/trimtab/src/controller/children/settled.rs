//! Remembering which states of children are known to be as desired.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashMap;
use parking_lot::Mutex;
use trimtab_store::Object;

use super::desired::Desired;

/// Past this many children, all are forgotten and checked once more.
const REMEMBERED: usize = 200_000;

/// Spares decoding a child that has not changed, and applying again what the server has just
/// declined to change. It holds keyed hashes only, so no Secret's data.
#[derive(Default)]
pub(super) struct Settled {
    hasher: RandomState,
    states: Mutex<HashMap<u64, u64>>,
}

impl Settled {
    pub(super) fn contains(&self, live: &Object, desired: &Desired) -> bool {
        let (child, state) = self.entry(live, desired);
        self.states.lock().get(&child) == Some(&state)
    }

    pub(super) fn insert(&self, live: &Object, desired: &Desired) {
        let (child, state) = self.entry(live, desired);
        let mut states = self.states.lock();
        if states.len() >= REMEMBERED {
            states.clear();
        }
        states.insert(child, state);
    }

    fn entry(&self, live: &Object, desired: &Desired) -> (u64, u64) {
        let state = (live.resource_version(), desired.identity());
        (
            self.hasher.hash_one(live.uid()),
            self.hasher.hash_one(state),
        )
    }
}

//! Which key runs next. It has no lock, task or clock: callers pass the time in.

use std::{collections::BTreeMap, hash::Hash, ops::Bound, time::Duration};

use hashbrown::HashMap;
use tokio::time::Instant;

/// While both priorities wait, the backlog gets one turn after this many fresh ones.
const FRESH_TURNS: u8 = 3;

/// Keys of different tenants take turns.
pub(in crate::controller) trait Tenanted: Clone + Eq + Hash {
    fn tenant(&self) -> u64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::controller) enum Priority {
    Fresh,
    Backlog,
}

/// Keeps arrival order.
type Ticket = u64;

/// Each key is in it at most once, and is not handed out again before it is [`done`](Self::done).
#[derive(Clone)]
pub(in crate::controller) struct Queue<K> {
    places: HashMap<K, Place>,
    lines: [Line<K>; 2],
    timers: BTreeMap<(Instant, Ticket), K>,
    fresh_in_a_row: u8,
    last_ticket: Ticket,
}

#[derive(Clone, Copy)]
enum Place {
    Timed(Instant, Ticket),
    Ready(Priority, Ticket, Instant),
    Running { again: Option<Priority> },
}

#[derive(Clone)]
struct Line<K> {
    by_tenant: BTreeMap<(u64, Ticket), K>,
    last_tenant: u64,
}

impl<K> Line<K> {
    fn pop(&mut self) -> Option<K> {
        let after = Bound::Excluded((self.last_tenant, Ticket::MAX));
        let mut later = self.by_tenant.range((after, Bound::Unbounded));
        let (&next, _) = later.next().or(self.by_tenant.first_key_value())?;
        self.last_tenant = next.0;
        self.by_tenant.remove(&next)
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self {
            places: HashMap::new(),
            lines: std::array::from_fn(|_| Line {
                by_tenant: BTreeMap::new(),
                last_tenant: 0,
            }),
            timers: BTreeMap::new(),
            fresh_in_a_row: 0,
            last_ticket: 0,
        }
    }
}

impl<K: Tenanted> Queue<K> {
    /// Makes the key ready, or has it run again if it is running. This ends its timer.
    pub(in crate::controller) fn add(&mut self, key: &K, priority: Priority, now: Instant) {
        let since = match self.places.get_mut(key) {
            Some(Place::Running { again }) => {
                return *again = Some(again.map_or(priority, |earlier| earlier.min(priority)));
            }
            Some(Place::Ready(current, ..)) if *current <= priority => return,
            Some(Place::Ready(_, _, since)) => *since,
            _ => now,
        };
        let ticket = self.requeue(key, |ticket| Place::Ready(priority, ticket, since));
        let line = &mut self.lines[priority as usize];
        line.by_tenant.insert((key.tenant(), ticket), key.clone());
    }

    /// Has the key ready by `at`. It does nothing for a key that is running.
    pub(in crate::controller) fn add_at(&mut self, key: &K, at: Instant) {
        match self.places.get(key) {
            Some(Place::Timed(current, _)) if at < *current => {}
            Some(_) => return,
            None => {}
        }
        let ticket = self.requeue(key, |ticket| Place::Timed(at, ticket));
        self.timers.insert((at, ticket), key.clone());
    }

    /// Makes ready the keys whose time has come, and tells when the next one's does.
    pub(in crate::controller) fn release_due(&mut self, now: Instant) -> Option<Instant> {
        while self.next_due()? <= now {
            let (_, key) = self.timers.pop_first()?;
            self.add(&key, Priority::Fresh, now);
        }
        self.next_due()
    }

    pub(in crate::controller) fn next_due(&self) -> Option<Instant> {
        self.timers.first_key_value().map(|(&(at, _), _)| at)
    }

    /// The key to run, and how long it was ready.
    pub(in crate::controller) fn pop(&mut self, now: Instant) -> Option<(K, Duration)> {
        let is_backlogs_turn =
            self.fresh_in_a_row >= FRESH_TURNS || self.ready(Priority::Fresh) == 0;
        let (priority, fresh_in_a_row) = match (self.ready(Priority::Backlog), is_backlogs_turn) {
            (0, _) => (Priority::Fresh, 0),
            (_, false) => (Priority::Fresh, self.fresh_in_a_row + 1),
            (_, true) => (Priority::Backlog, 0),
        };
        self.fresh_in_a_row = fresh_in_a_row;
        let key = self.lines[priority as usize].pop()?;
        let place = self.places.get_mut(&key)?;
        let waited = match std::mem::replace(place, Place::Running { again: None }) {
            Place::Ready(_, _, since) => now.saturating_duration_since(since),
            _ => Duration::ZERO,
        };
        Some((key, waited))
    }

    /// Ends the run of a key that was popped.
    pub(in crate::controller) fn done(&mut self, key: &K, now: Instant) {
        if let Some(Place::Running {
            again: Some(priority),
        }) = self.places.remove(key)
        {
            self.add(key, priority, now);
        }
        shrink(&mut self.places);
    }

    /// Takes back every request for the key. A run in progress still has to be `done`.
    pub(in crate::controller) fn cancel(&mut self, key: &K) {
        if let Some(Place::Running { again }) = self.places.get_mut(key) {
            *again = None;
        } else if let Some(place) = self.places.remove(key) {
            self.vacate(key, place);
            shrink(&mut self.places);
        }
    }

    pub(in crate::controller) fn ready(&self, priority: Priority) -> usize {
        self.lines[priority as usize].by_tenant.len()
    }

    pub(in crate::controller) fn contains(&self, key: &K) -> bool {
        self.places.contains_key(key)
    }

    fn requeue(&mut self, key: &K, place: impl FnOnce(Ticket) -> Place) -> Ticket {
        self.last_ticket += 1;
        if let Some(earlier) = self.places.insert(key.clone(), place(self.last_ticket)) {
            self.vacate(key, earlier);
        }
        self.last_ticket
    }

    fn vacate(&mut self, key: &K, place: Place) {
        match place {
            Place::Timed(at, ticket) => self.timers.remove(&(at, ticket)),
            Place::Ready(priority, ticket, _) => {
                let line = &mut self.lines[priority as usize];
                line.by_tenant.remove(&(key.tenant(), ticket))
            }
            Place::Running { .. } => None,
        };
    }
}

/// Gives back the memory of a burst once it has drained.
pub(in crate::controller) fn shrink<K: Eq + Hash, V>(map: &mut HashMap<K, V>) {
    if map.capacity() > 256 && map.len() < map.capacity() / 8 {
        map.shrink_to_fit();
    }
}

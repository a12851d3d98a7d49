//! The events that wait for one subscriber.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use trimtab_store::{Metadata, Object};

use super::Change;
use crate::{Error, Result, cache::range::ByKey};

/// A subscriber that is further behind than this gets its changes merged per object.
const UNMERGED: usize = 512;

/// A change to the answer of a subscription's query. Events of one object come in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<K = Metadata> {
    /// The object exists and matches. Before [`Synced`](Self::Synced) it need not be new.
    Added(Object<K>),
    /// The object changed and still matches. Both states have the same UID.
    Changed {
        /// The state that this subscriber last heard of.
        old: Object<K>,
        /// The state now.
        new: Object<K>,
    },
    /// The object is no longer in the answer.
    Removed {
        /// The last state known.
        last: Object<K>,
        /// Whether it was deleted.
        reason: Removal,
        /// It may have changed after `last`, unseen.
        final_state_missed: bool,
    },
    /// Nothing changed: the object is repeated because a periodic resync was asked for.
    Resynced(Object<K>),
    /// Everything that existed at the start has been added. It comes once.
    Synced,
}

/// Why an object left a subscription's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// It was deleted.
    Deleted,
    /// It still exists, and no longer matches.
    Left,
    /// Its namespace is no longer cached.
    OutOfScope,
    /// Deleted or left: a watch that the server filters does not say which.
    Unknown,
}

impl<K> Event<K> {
    /// The latest state that the event carries.
    pub fn object(&self) -> Option<&Object<K>> {
        match self {
            Self::Added(object) | Self::Resynced(object) => Some(object),
            Self::Changed { new: object, .. } | Self::Removed { last: object, .. } => Some(object),
            Self::Synced => None,
        }
    }

    /// The same event, with its objects to be decoded as another type.
    pub fn into_view<V>(self) -> Event<V> {
        match self {
            Self::Added(object) => Event::Added(object.into_view()),
            Self::Changed { old, new } => Event::Changed {
                old: old.into_view(),
                new: new.into_view(),
            },
            Self::Removed {
                last,
                reason,
                final_state_missed,
            } => Event::Removed {
                last: last.into_view(),
                reason,
                final_state_missed,
            },
            Self::Resynced(object) => Event::Resynced(object.into_view()),
            Self::Synced => Event::Synced,
        }
    }
}

#[derive(Default)]
pub(in crate::cache) struct Inbox {
    queue: Mutex<Queue>,
    filled: Notify,
}

/// It holds two events at most for each object that exists or that the subscriber knows of.
#[derive(Default)]
struct Queue {
    error: Option<Error>,
    unmerged: VecDeque<Event>,
    /// What came after `unmerged` was full, by turn.
    merged: BTreeMap<u64, Merged>,
    turns: HashMap<ByKey, u64>,
    last_turn: u64,
}

#[derive(Default)]
struct Merged {
    /// The end of an earlier object with this name, which is never merged with its successor.
    removal: Option<Event>,
    latest: Option<Event>,
}

impl Inbox {
    /// Queues what `change` means for a query that its object `was` and `is` in the answer of.
    pub(super) fn report(&self, change: &Change<'_>, was: Result<bool>, is: Result<bool>) {
        let old = change
            .old
            .as_ref()
            .filter(|_| was.unwrap_or(false))
            .map(|old| old.object().clone());
        let new = change.new.as_ref().map(|new| new.object().clone());
        let is = is.map_err(|error| self.fail(error));
        self.push(match (old, new, is, change.farewell) {
            (None, Some(new), Ok(true), _) => Event::Added(new),
            (None, ..) => return,
            (Some(old), Some(new), Ok(true), _) => Event::Changed { old, new },
            (Some(_), Some(last), is, _) => {
                let reason = if is.is_ok() {
                    Removal::Left
                } else {
                    Removal::Unknown
                };
                Event::Removed {
                    last,
                    reason,
                    final_state_missed: false,
                }
            }
            (Some(old), None, _, farewell) => {
                let final_state = farewell.and_then(|farewell| farewell.final_state.clone());
                Event::Removed {
                    final_state_missed: final_state.is_none(),
                    last: final_state.unwrap_or(old),
                    reason: farewell.map_or(Removal::Unknown, |farewell| farewell.reason),
                }
            }
        });
    }

    pub(in crate::cache) fn push(&self, event: Event) {
        self.queue.lock().push(event);
        self.filled.notify_one();
    }

    /// Only the latest error waits.
    pub(super) fn fail(&self, error: Error) {
        self.queue.lock().error = Some(error);
        self.filled.notify_one();
    }

    pub(super) fn try_take(&self) -> Option<Result<Event>> {
        let mut queue = self.queue.lock();
        queue.error.take().map(Err).or_else(|| queue.pop().map(Ok))
    }

    pub(super) async fn filled(&self) {
        self.filled.notified().await;
    }
}

impl Queue {
    fn push(&mut self, event: Event) {
        if self.merged.is_empty() && self.unmerged.len() < UNMERGED {
            return self.unmerged.push_back(event);
        }
        self.last_turn += 1;
        let key = event.object().cloned().map(ByKey);
        let earlier = key.as_ref().and_then(|key| self.turns.remove(key));
        let turn = earlier.unwrap_or(self.last_turn);
        let merged = self.merged.entry(turn).or_default();
        merged.absorb(event);
        if merged.removal.is_none() && merged.latest.is_none() {
            self.merged.remove(&turn);
        } else if let Some(key) = key {
            self.turns.insert(key, turn);
        }
    }

    fn pop(&mut self) -> Option<Event> {
        if self.unmerged.is_empty() {
            let (_, Merged { removal, latest }) = self.merged.pop_first()?;
            if let Some(object) = removal.iter().chain(&latest).find_map(Event::object) {
                self.turns.remove(object.key());
            }
            if self.merged.is_empty() {
                self.turns.shrink_to_fit();
            }
            self.unmerged.extend(removal.into_iter().chain(latest));
        }
        self.unmerged.pop_front()
    }
}

impl Merged {
    fn absorb(&mut self, event: Event) {
        self.latest = match (self.latest.take(), event) {
            // The subscriber never heard of this object.
            (Some(Event::Added(_)), Event::Removed { .. }) => None,
            (_, removal @ Event::Removed { .. }) => {
                self.removal = Some(removal);
                None
            }
            (Some(Event::Added(_)), Event::Changed { new, .. }) => Some(Event::Added(new)),
            (Some(Event::Changed { old, .. }), Event::Changed { new, .. }) => {
                Some(Event::Changed { old, new })
            }
            (Some(waiting), Event::Resynced(_)) => Some(waiting),
            (_, event) => Some(event),
        };
    }
}

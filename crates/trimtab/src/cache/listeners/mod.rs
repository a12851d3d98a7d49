//! Finds the subscribers and recorded reads that a change concerns.
//!
//! Each listener is filed under the values of one of its terms, so the cost of a change follows
//! the listeners that it may concern, not how many there are.

pub(super) mod inbox;
pub(super) mod subscription;
pub(super) mod tracking;

use std::{collections::BTreeSet, hash::BuildHasher, sync::Arc};

use hashbrown::{DefaultHashBuilder, HashMap};
use slab::Slab;
use smallvec::SmallVec;
use trimtab_query::{Clause, Filter, Key, Term, Value};
use trimtab_store::Probe;

use self::{
    inbox::Inbox,
    tracking::{Purpose, Reader, Wake, Wakes},
};
use super::{Range, Want, range::Ranges, state::Farewell};
use crate::Result;

pub(super) type ListenerId = usize;
/// A hash of a namespace, a key and a value, each optional. A collision costs one more match.
type Bucket = u64;

#[derive(Default)]
pub(super) struct Listeners {
    by_id: Slab<Listener>,
    filed: BTreeSet<(Bucket, ListenerId)>,
    /// The keys that listeners are filed under, with how many are.
    keys: HashMap<Key, usize>,
    hasher: DefaultHashBuilder,
}

pub(super) struct Listener {
    pub(super) interest: Interest,
    pub(super) sink: Sink,
}

#[derive(Clone)]
pub(super) enum Interest {
    Range(Range),
    Filter(Arc<Filed>),
}

/// Apart from the listener, because most are of one name and there are many.
pub(super) struct Filed {
    pub(super) filter: Filter,
    /// For each clause, the index of the term that it is filed under.
    terms: SmallVec<[Option<u16>; 2]>,
}

pub(super) enum Sink {
    Subscriber(Arc<Inbox>),
    Reader(Arc<dyn Reader>, Purpose),
}

pub(super) struct Change<'a> {
    pub(super) old: Option<Probe<'a>>,
    pub(super) new: Option<Probe<'a>>,
    pub(super) farewell: Option<&'a Farewell>,
    /// Whether the watch reported it. Subscribers hear of nothing else.
    pub(super) is_event: bool,
}

impl Interest {
    pub(super) fn ranges(&self, namespaced: bool) -> Ranges<'_> {
        match self {
            Self::Range(range) => [range.as_ref()].into_iter().collect(),
            Self::Filter(filed) => Range::covering(&filed.filter, namespaced),
        }
    }

    pub(super) fn matches(&self, probe: Option<&Probe<'_>>) -> Result<bool> {
        Ok(match (self, probe) {
            (_, None) => false,
            (Self::Range(range), Some(probe)) => range.as_ref().contains(Range::of(probe.object())),
            (Self::Filter(filed), Some(probe)) => probe.matches(&filed.filter)?,
        })
    }
}

impl Listeners {
    pub(super) fn add(&mut self, want: Want<'_>, sink: Sink) -> ListenerId {
        let id = self.by_id.vacant_key();
        let interest = match want {
            Want::Range(range) => Interest::Range(range.owned()),
            Want::Filter(filter) => Interest::Filter(Arc::new(Filed {
                terms: filter.clauses().iter().map(|it| self.rarest(it)).collect(),
                filter: filter.clone(),
            })),
        };
        let listener = Listener { interest, sink };
        for (key, bucket) in self.places(&listener) {
            self.filed.insert((bucket, id));
            if let Some(key) = key {
                *self.keys.entry_ref(key).or_default() += 1;
            }
        }
        self.by_id.insert(listener)
    }

    /// Returns the listener, for the caller to drop once the lock is released.
    pub(super) fn remove(&mut self, id: ListenerId) -> Option<Listener> {
        let listener = self.by_id.try_remove(id)?;
        if self.by_id.is_empty() {
            self.by_id = Slab::new();
        }
        for (key, bucket) in self.places(&listener) {
            self.filed.remove(&(bucket, id));
            let Some((key, count)) = key.and_then(|key| Some((key, self.keys.get_mut(key)?)))
            else {
                continue;
            };
            *count -= 1;
            if *count == 0 {
                self.keys.remove(key);
            }
        }
        Some(listener)
    }

    pub(super) fn get(&self, id: ListenerId) -> Option<&Listener> {
        self.by_id.get(id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Listener> {
        self.by_id.iter().map(|(_, listener)| listener)
    }

    pub(super) fn dispatch(&self, change: &Change<'_>, wakes: &mut Wakes) {
        if self.by_id.is_empty() {
            return;
        }
        let mut ids: SmallVec<[ListenerId; 8]> = SmallVec::new();
        for probe in change.old.iter().chain(&change.new) {
            self.collect_candidates(probe, &mut ids);
        }
        ids.sort_unstable();
        ids.dedup();
        for Listener { interest, sink, .. } in ids.iter().filter_map(|id| self.by_id.get(*id)) {
            let was = interest.matches(change.old.as_ref());
            let is = interest.matches(change.new.as_ref());
            match sink {
                Sink::Subscriber(inbox) if change.is_event => inbox.report(change, was, is),
                Sink::Subscriber(_) => {}
                // An object that cannot be matched changes the answer too: to an error.
                Sink::Reader(reader, purpose) if was.unwrap_or(true) || is.unwrap_or(true) => {
                    wakes.extend(Wake::of(change, *purpose).map(|wake| (reader.clone(), wake)));
                }
                Sink::Reader(..) => {}
            }
        }
    }

    /// Reruns every recorded read that overlaps `range`.
    pub(super) fn wake_range(
        &self,
        range: Range<&str>,
        namespaced: bool,
        wake: &Wake,
        wakes: &mut Wakes,
    ) {
        for Listener { interest, sink, .. } in self.iter() {
            if let Sink::Reader(reader, _) = sink
                && (range == Range::All
                    || interest
                        .ranges(namespaced)
                        .iter()
                        .any(|read| read.overlaps(range)))
            {
                wakes.push((reader.clone(), wake.clone()));
            }
        }
    }

    fn collect_candidates(&self, probe: &Probe<'_>, ids: &mut SmallVec<[ListenerId; 8]>) {
        let namespace = probe.object().namespace();
        let mut collect = |value: Option<(&Key, &str)>| {
            ids.extend(self.filed_in(self.bucket(None, value)));
            ids.extend(self.filed_in(self.bucket(Some(namespace), value)));
        };
        collect(None);
        collect(Some((&Key::Name, probe.object().name())));
        for key in self.keys.keys() {
            let Ok(values) = probe.values(key) else {
                return ids.extend(self.by_id.iter().map(|(id, _)| id));
            };
            for value in &values {
                if let Value::Text(text) = value {
                    collect(Some((key, text)));
                }
            }
        }
    }

    /// The term whose buckets are emptiest: `app=shop` is shared, `instance=shop-7` is not.
    fn rarest(&self, clause: &Clause) -> Option<u16> {
        const ENOUGH_TO_TELL: usize = 8;
        let namespaces = clause.namespaces();
        let crowd = |term: &Term| {
            let buckets = self.buckets(namespaces.as_deref(), Some(term));
            buckets
                .iter()
                .flat_map(|&bucket| self.filed_in(bucket))
                .take(ENOUGH_TO_TELL)
                .count()
        };
        let terms = (0..=u16::MAX).zip(clause.terms());
        let usable =
            terms.filter(|(_, term)| term.wanted().is_some() && *term.key() != Key::Namespace);
        usable.min_by_key(|(_, term)| crowd(term)).map(|(at, _)| at)
    }

    /// Each bucket that the listener is in, with the key that has to be read to find it there.
    fn places<'a>(&self, listener: &'a Listener) -> SmallVec<[(Option<&'a Key>, Bucket); 2]> {
        let Filed { filter, terms } = match &listener.interest {
            Interest::Filter(filed) => &**filed,
            Interest::Range(range) => {
                let bucket = match range.as_ref() {
                    Range::All => self.bucket(None, None),
                    Range::Namespace(namespace) => self.bucket(Some(namespace), None),
                    Range::Name(space, name) => self.bucket(Some(space), Some((&Key::Name, name))),
                };
                return [(None, bucket)].into_iter().collect();
            }
        };
        let mut places = SmallVec::new();
        for (clause, at) in filter.clauses().iter().zip(terms) {
            let term = at.and_then(|at| clause.terms().get(usize::from(at)));
            let key = term.map(Term::key).filter(|key| **key != Key::Name);
            places.extend(
                self.buckets(clause.namespaces().as_deref(), term)
                    .into_iter()
                    .map(|bucket| (key, bucket)),
            );
        }
        places
    }

    fn buckets(&self, namespaces: Option<&[&str]>, term: Option<&Term>) -> SmallVec<[Bucket; 2]> {
        match (
            term.and_then(|term| Some((term.key(), term.wanted()?))),
            namespaces,
        ) {
            (Some((key, wanted)), namespaces) => {
                let namespace = if let Some(&[only]) = namespaces {
                    Some(only)
                } else {
                    None
                };
                wanted
                    .iter()
                    .map(|text| self.bucket(namespace, Some((key, text.as_ref()))))
                    .collect()
            }
            (None, Some(all)) => all
                .iter()
                .map(|&space| self.bucket(Some(space), None))
                .collect(),
            (None, None) => [self.bucket(None, None)].into_iter().collect(),
        }
    }

    fn bucket(&self, namespace: Option<&str>, value: Option<(&Key, &str)>) -> Bucket {
        self.hasher.hash_one((namespace, value))
    }

    fn filed_in(&self, bucket: Bucket) -> impl Iterator<Item = ListenerId> {
        self.filed
            .range((bucket, 0)..=(bucket, ListenerId::MAX))
            .map(|&(_, id)| id)
    }
}

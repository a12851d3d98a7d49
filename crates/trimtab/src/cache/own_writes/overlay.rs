//! Own writes that the watch has not reached yet.
//!
//! The store shows the written state, so that reads and indexes need no merging. What the watch
//! last said of such a key is kept here, because events come from the watch alone.

use hashbrown::{HashMap, HashSet};
use trimtab_store::{Object, Revision};

use crate::cache::{Range, feeds::Tick};

#[derive(Default)]
pub(in crate::cache) struct Overlay {
    pub(in crate::cache) entries: HashMap<Range, Entry>,
    /// Keys that a write may or may not have changed. They are looked up before the next read.
    pub(in crate::cache) doubts: HashMap<Range, Tick>,
}

pub(in crate::cache) struct Entry {
    pub(in crate::cache) watched: Option<Object>,
    pub(in crate::cache) until: Until,
    /// Any list that began later includes the write.
    pub(in crate::cache) since: Tick,
}

/// What the watch has to show for an entry to be no longer needed.
pub(in crate::cache) enum Until {
    /// This revision or a later one.
    Revision(Revision),
    /// This very resourceVersion, which has no order.
    Version(Box<str>),
    /// That this object is gone. `after` is its last known revision.
    Gone {
        uid: Box<str>,
        after: Option<Revision>,
    },
}

impl Until {
    pub(super) fn watch_shows(object: &Object) -> Self {
        object.revision().map_or_else(
            || Self::Version(object.resource_version().into()),
            Self::Revision,
        )
    }

    /// Whether the watch has caught up by going from `old` to `new`.
    pub(in crate::cache) fn is_met_by(&self, old: Option<&Object>, new: Option<&Object>) -> bool {
        match self {
            Self::Revision(wanted) => new.and_then(Object::revision) >= Some(*wanted),
            Self::Version(wanted) => new.is_some_and(|new| new.resource_version() == &**wanted),
            Self::Gone { uid, after } => {
                let is_it = |object: Option<&Object>| object.is_some_and(|o| o.uid() == &**uid);
                let is_successor = after.is_some() && new.and_then(Object::revision) > *after;
                !is_it(new) && (is_it(old) || is_successor)
            }
        }
    }

    pub(in crate::cache) fn is_passed_at(&self, position: Option<Revision>) -> bool {
        matches!(self, Self::Revision(wanted) if position >= Some(*wanted))
    }

    /// Whether the entry already stands for something later than the reply `object`.
    pub(super) fn supersedes(&self, object: &Object) -> bool {
        match self {
            Self::Revision(ours) => object.revision().is_some_and(|theirs| theirs <= *ours),
            Self::Version(_) => false,
            Self::Gone { uid, after } => {
                object.uid() == &**uid || (after.is_some() && object.revision() <= *after)
            }
        }
    }
}

impl Overlay {
    /// Whether `key` has an own write or a doubt.
    pub(in crate::cache) fn concerns(&self, key: Range<&str>) -> bool {
        self.entries.contains_key(&key) || self.doubts.contains_key(&key)
    }

    pub(in crate::cache) fn len(&self) -> usize {
        self.entries.len() + self.doubts.len()
    }

    /// The doubtful keys that a read of `ranges` could see.
    pub(in crate::cache) fn doubts_within(&self, ranges: &[Range<&str>]) -> Vec<(Range, Tick)> {
        let ranges: HashSet<_> = ranges.iter().collect();
        let is_read = |key: &Range| {
            key.as_ref()
                .enclosing()
                .any(|around| ranges.contains(&around))
        };
        let read = self.doubts.iter().filter(|(key, _)| is_read(key));
        read.map(|(key, since)| (key.clone(), *since)).collect()
    }
}

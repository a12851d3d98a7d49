//! Sets of keys that nest: one name, one namespace, all.

use std::{
    borrow::Borrow,
    fmt,
    hash::{Hash, Hasher},
};

use compact_str::CompactString;
use hashbrown::{Equivalent, HashSet};
use smallvec::SmallVec;
use trimtab_query::Filter;
use trimtab_store::Object;

/// The keys that one feed or one read is about. A cluster-scoped object's namespace is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Range<S = CompactString> {
    All,
    Namespace(S),
    Name(S, S),
}

pub(crate) type Ranges<'a> = SmallVec<[Range<&'a str>; 2]>;

impl Range {
    pub(crate) fn as_ref(&self) -> Range<&str> {
        match self {
            Self::All => Range::All,
            Self::Namespace(namespace) => Range::Namespace(namespace),
            Self::Name(namespace, name) => Range::Name(namespace, name),
        }
    }
}

impl<'a> Range<&'a str> {
    pub(crate) fn of(object: &'a Object) -> Self {
        Self::Name(object.namespace(), object.name())
    }

    /// The narrowest ranges that hold every object which `filter` can match.
    pub(crate) fn covering(filter: &'a Filter, namespaced: bool) -> Ranges<'a> {
        /// Past this many, a clause's names are read through their namespace.
        const NAMES: usize = 1000;
        let mut ranges = Ranges::new();
        for clause in filter.clauses() {
            let namespaces = if namespaced {
                clause.namespaces()
            } else {
                Some(vec![""])
            };
            match (namespaces, clause.names()) {
                (Some(spaces), Some(names)) if spaces.len() * names.len() <= NAMES => {
                    for namespace in spaces {
                        ranges.extend(names.iter().map(|name| Self::Name(namespace, name)));
                    }
                }
                (Some(spaces), _) if namespaced => {
                    ranges.extend(spaces.into_iter().map(Self::Namespace));
                }
                _ => return [Self::All].into_iter().collect(),
            }
        }
        ranges
    }

    pub(crate) fn owned(self) -> Range {
        match self {
            Self::All => Range::All,
            Self::Namespace(namespace) => Range::Namespace(namespace.into()),
            Self::Name(namespace, name) => Range::Name(namespace.into(), name.into()),
        }
    }

    /// The namespace to put in a URL.
    pub(crate) fn namespace(self) -> Option<&'a str> {
        match self {
            Self::All | Self::Namespace("") | Self::Name("", _) => None,
            Self::Namespace(namespace) | Self::Name(namespace, _) => Some(namespace),
        }
    }

    /// This range and those around it, widest first.
    pub(crate) fn enclosing(self) -> impl DoubleEndedIterator<Item = Self> {
        let name = matches!(self, Self::Name(..)).then_some(self);
        [Some(Self::All), self.namespace().map(Self::Namespace), name]
            .into_iter()
            .flatten()
    }

    pub(crate) fn contains(self, other: Range<&str>) -> bool {
        other.enclosing().any(|around| around == self)
    }

    pub(crate) fn overlaps(self, other: Range<&str>) -> bool {
        self.contains(other) || other.contains(self)
    }
}

impl Equivalent<Range> for Range<&str> {
    fn equivalent(&self, owned: &Range) -> bool {
        *self == owned.as_ref()
    }
}

/// Completes "the Pods ...".
impl fmt::Display for Range<&str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("in the whole cluster"),
            Self::Namespace(namespace) => write!(f, "in namespace {namespace:?}"),
            Self::Name("", name) => write!(f, "named {name:?}"),
            Self::Name(namespace, name) => write!(f, "named {name:?} in namespace {namespace:?}"),
        }
    }
}

/// An object that is equal to any other state of the same key, for sets that copy no names.
#[derive(Clone)]
pub(super) struct ByKey(pub(super) Object);

pub(super) type KeySet = HashSet<ByKey>;

impl Borrow<str> for ByKey {
    fn borrow(&self) -> &str {
        self.0.key()
    }
}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key().hash(state);
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for ByKey {}

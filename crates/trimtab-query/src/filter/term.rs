//! One test on one key.

use std::fmt;

use crate::predicate::Predicate;
use crate::syntax::{fields, labels};
use crate::{Key, Value, Zero};

/// One condition of a [`Clause`](crate::Clause).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub(crate) key: Key,
    pub(crate) predicate: Predicate,
    pub(crate) negated: bool,
    pub(crate) missing: Missing,
    pub(crate) remote: Remote,
}

/// What an absent value reads as, except to a presence test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Missing {
    NoMatch,
    Empty,
    Zero(Zero),
}

/// The field label under which the server can test a term's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Remote {
    Never,
    As(&'static str),
    AsPath,
}

impl Term {
    /// What the term reads.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Whether an object with these values for the key matches, negation and defaults included.
    #[inline]
    pub fn holds(&self, values: &[Value]) -> bool {
        let found = match values {
            [] => self.key.is_single() && self.accepts_absent(),
            _ => values.iter().any(|value| match value {
                Value::Text(text) => self.predicate.accepts(text),
                Value::Absent => self.accepts_absent(),
                Value::Composite => matches!(self.predicate, Predicate::Exists),
            }),
        };
        found != self.negated
    }

    /// The sorted texts of which an object needs one, where that alone decides the term. An index
    /// from texts to objects can then answer it.
    pub fn wanted(&self) -> Option<&[Box<str>]> {
        self.allowed().filter(|_| !self.accepts_absent())
    }

    /// The magnitudes of which an object needs one, where this is an order test that needs a value.
    pub(super) fn span(&self) -> Option<(i64, i64)> {
        (self.predicate.span()).filter(|_| !self.negated && !self.accepts_absent())
    }

    /// The members of a set that is not negated.
    pub(super) fn allowed(&self) -> Option<&[Box<str>]> {
        match &self.predicate {
            Predicate::In(set) if !self.negated => Some(set),
            _ => None,
        }
    }

    /// For a set of several members, one term for each. This term holds if any of them does.
    pub(super) fn members(&self) -> Option<impl Iterator<Item = Self>> {
        let set = self.allowed().filter(|set| set.len() > 1)?;
        Some(set.iter().map(|member| Self {
            predicate: Predicate::equals(member.to_string()),
            ..self.clone()
        }))
    }

    /// The result, where it is the same for every object.
    pub(crate) fn outcome_for_all(&self) -> Option<bool> {
        match &self.key {
            Key::Constant(text) => Some(self.predicate.accepts(text) != self.negated),
            _ => self.predicate.is_empty_set().then_some(self.negated),
        }
    }

    fn accepts_absent(&self) -> bool {
        match (&self.predicate, self.missing) {
            (Predicate::Exists, _) | (_, Missing::NoMatch) => false,
            (predicate, Missing::Empty) => predicate.accepts(""),
            (predicate, Missing::Zero(zero)) => predicate.accepts(zero.text()),
        }
    }

    pub(super) fn implies(&self, other: &Self) -> bool {
        let within = |narrow: &Self, wide: &Self| {
            narrow.predicate.implies(&wide.predicate)
                && (wide.accepts_absent() || !narrow.accepts_absent())
        };
        self.key == other.key
            && match (self.negated, other.negated) {
                (false, false) => within(self, other),
                (true, true) => within(other, self),
                // With several values, one could satisfy each of two tests that exclude each other.
                (false, true) => {
                    self.key.is_single()
                        && self.predicate.excludes(&other.predicate)
                        && !(self.accepts_absent() && other.accepts_absent())
                }
                (true, false) => false,
            }
    }

    /// The term as a label selector, if one means the same.
    pub(super) fn as_server_label(&self) -> Option<String> {
        match &self.key {
            Key::Label(key) if !self.accepts_absent() => {
                labels::print(key, &self.predicate, self.negated)
            }
            _ => None,
        }
    }

    /// The term as a field selector that the kind's server accepts, if one means the same.
    pub(super) fn as_server_field(&self) -> Option<String> {
        let label = match (self.remote, &self.key) {
            (Remote::As(label), _) => label,
            (Remote::AsPath, Key::Path(path)) => path.as_str(),
            _ => return None,
        };
        match &self.predicate {
            Predicate::In(set) if self.negated || set.len() == 1 => {
                Some(fields::print_for_server(label, set, self.negated))
            }
            _ => None,
        }
    }
}

/// Prints the term in the field language, in which a label is `metadata.labels.app`.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.to_string();
        f.write_str(&fields::print(&key, &self.predicate, self.negated))
    }
}

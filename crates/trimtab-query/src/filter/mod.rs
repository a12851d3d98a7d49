//! Queries that have been resolved for one kind, ready to match.

mod clause;
mod term;

use std::collections::HashSet;
use std::fmt;

use smallvec::{SmallVec, smallvec};

pub use clause::{Clause, ServerSelectors};
pub use term::Term;
pub(crate) use term::{Missing, Remote};

use crate::{Document, Key, ReadError, Values};

pub(crate) const EVERYTHING: &str = "<everything>";

/// A [`Query`](crate::Query) on one kind: an object matches if it matches any clause.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    clauses: SmallVec<[Clause; 1]>,
}

impl Filter {
    /// Matches every object.
    pub fn everything() -> Self {
        Clause::everything().into()
    }

    /// Matches no object.
    pub fn nothing() -> Self {
        Self {
            clauses: SmallVec::new(),
        }
    }

    /// Whether this has a clause without terms, which is then its only one.
    pub fn is_everything(&self) -> bool {
        self.clauses.first().is_some_and(Clause::is_everything)
    }

    /// Whether this has no clauses.
    pub fn is_nothing(&self) -> bool {
        self.clauses.is_empty()
    }

    /// The alternatives. They may overlap.
    pub fn clauses(&self) -> &[Clause] {
        &self.clauses
    }

    /// Each key that a term reads, once.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        let mut seen = HashSet::new();
        let terms = self.clauses.iter().flat_map(Clause::terms);
        terms.map(Term::key).filter(move |key| seen.insert(*key))
    }

    /// Whether `other` matches every object that this does. A `false` may be wrong; a `true` never.
    pub fn implies(&self, other: &Self) -> bool {
        let is_covered = |ours: &Clause| ours.implies_any(&other.clauses);
        self == other || self.clauses.iter().all(is_covered)
    }

    /// Matches the object whose values `read` supplies, asking for no more than it needs.
    ///
    /// A key that cannot be read is an error only if the answer depends on it.
    pub fn matches_with<E>(
        &self,
        mut read: impl FnMut(&Key) -> Result<Values, E>,
    ) -> Result<bool, E> {
        let verdicts = self.clauses.iter().map(|it| it.matches_with(&mut read));
        decided_by(true, verdicts)
    }

    /// Matches one object. A term on a named index is an error: see
    /// [`matches_with`](Self::matches_with).
    pub fn matches(&self, document: &impl Document) -> Result<bool, ReadError> {
        self.matches_with(|key| read_key(key, document))
    }

    pub(crate) fn add(&mut self, clause: Clause) {
        if clause.is_everything() {
            *self = clause.into();
        } else if !self.is_everything() {
            self.clauses.push(clause);
        }
    }
}

/// `decisive` as soon as a verdict is, whatever failed before it. Otherwise the first failure.
fn decided_by<E>(
    decisive: bool,
    verdicts: impl Iterator<Item = Result<bool, E>>,
) -> Result<bool, E> {
    let mut outcome = Ok(!decisive);
    for verdict in verdicts {
        match verdict {
            Ok(verdict) if verdict == decisive => return Ok(decisive),
            _ => outcome = outcome.and(verdict),
        }
    }
    outcome
}

/// An index that read as empty would make its negation match everything.
fn read_key(key: &Key, document: &impl Document) -> Result<Values, ReadError> {
    match key {
        Key::Index(name) => Err(ReadError(format!(
            "the values of index {name:?} come from its function, not from the object"
        ))),
        _ => key.extract(document),
    }
}

impl From<Clause> for Filter {
    fn from(clause: Clause) -> Self {
        Self {
            clauses: smallvec![clause],
        }
    }
}

/// Adds alternatives.
impl Extend<Clause> for Filter {
    fn extend<I: IntoIterator<Item = Clause>>(&mut self, clauses: I) {
        clauses.into_iter().for_each(|clause| self.add(clause));
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_alternatives(f, self.clauses.iter().map(Clause::to_string))
    }
}

pub(crate) fn write_alternatives(
    f: &mut fmt::Formatter<'_>,
    alternatives: impl Iterator<Item = String>,
) -> fmt::Result {
    let alternatives: Vec<_> = alternatives.collect();
    if alternatives.is_empty() {
        return f.write_str("<nothing>");
    }
    f.write_str(&alternatives.join(" or "))
}

//! Queries as users write them, for any kind.

mod builder;
mod label_selector;
mod print;
mod resolve;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

pub use print::SelectorStrings;

use crate::syntax::{self, Requirement};
use crate::{Error, limits};

/// Which objects are wanted: alternatives, in each of which every term must hold.
///
/// Methods that add a term add it to every alternative. Those that cannot fail keep the first
/// mistake, such as a malformed key, and [`resolve`](Self::resolve) returns it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Query {
    alternatives: SmallVec<[Vec<Requirement>; 1]>,
    /// The number of terms in all alternatives.
    terms: usize,
    mistake: Option<Arc<Error>>,
}

impl Default for Query {
    fn default() -> Self {
        Self::new()
    }
}

impl Query {
    /// Matches every object.
    pub fn new() -> Self {
        Self::all_of(Vec::new())
    }

    /// Matches no object.
    pub fn nothing() -> Self {
        Self {
            alternatives: SmallVec::new(),
            terms: 0,
            mistake: None,
        }
    }

    /// Whether this plainly matches no object. Contradictory terms are not looked for.
    pub fn is_nothing(&self) -> bool {
        self.mistake.is_none() && self.possible_alternatives().next().is_none()
    }

    /// Whether this plainly matches every object.
    pub fn is_everything(&self) -> bool {
        let is_open = |terms: &Vec<Requirement>| terms.iter().all(Requirement::always_holds);
        self.mistake.is_none() && self.alternatives.iter().any(is_open)
    }

    /// Adds the terms of a label selector, such as `app=web,tier notin (db,cache)`.
    pub fn labels(self, selector: &str) -> Result<Self, Error> {
        self.try_and(Self::all_of(syntax::labels::parse(selector)?))
    }

    /// Adds the terms of a field selector, such as `spec.replicas>=3,!metadata.deletionTimestamp`.
    pub fn fields(self, selector: &str) -> Result<Self, Error> {
        self.try_and(Self::all_of(syntax::fields::parse(selector)?))
    }

    /// Matches the objects that both queries match.
    pub fn and(self, other: Self) -> Self {
        self.try_and(other).unwrap_or_else(Self::mistaken)
    }

    /// Matches the objects that either query matches.
    pub fn or(mut self, other: Self) -> Self {
        self.terms += other.terms;
        self.alternatives.extend(other.alternatives);
        self.mistake = self.mistake.or(other.mistake);
        match check_size(self.alternatives.len(), self.terms) {
            Ok(()) => self,
            Err(error) => self.fail(error),
        }
    }

    fn all_of(terms: Vec<Requirement>) -> Self {
        Self {
            terms: terms.len(),
            alternatives: smallvec![terms],
            mistake: None,
        }
    }

    fn mistaken(error: Error) -> Self {
        Self::nothing().fail(error)
    }

    fn fail(self, error: Error) -> Self {
        Self {
            mistake: self.mistake.or_else(|| Some(Arc::new(error))),
            ..Self::nothing()
        }
    }

    fn check(&self) -> Result<(), Error> {
        self.mistake.as_deref().cloned().map_or(Ok(()), Err)
    }

    fn possible_alternatives(&self) -> impl Iterator<Item = &Vec<Requirement>> {
        let alternatives = self.alternatives.iter();
        alternatives.filter(|terms| !terms.iter().any(Requirement::never_holds))
    }

    fn try_and(mut self, other: Self) -> Result<Self, Error> {
        let (ours, theirs) = (self.alternatives.len(), other.alternatives.len());
        self.terms = self.terms * theirs + other.terms * ours;
        check_size(ours * theirs, self.terms)?;
        self.mistake = self.mistake.or(other.mistake);
        if let [only] = other.alternatives.as_slice() {
            for terms in &mut self.alternatives {
                terms.extend_from_slice(only);
            }
        } else {
            let pairs = self.alternatives.iter().flat_map(|ours| {
                let theirs = other.alternatives.iter();
                theirs.map(move |theirs| [ours.as_slice(), theirs].concat())
            });
            self.alternatives = pairs.collect();
        }
        Ok(self)
    }

    fn with(mut self, term: Requirement) -> Self {
        self.terms += self.alternatives.len();
        if let Err(error) = check_size(self.alternatives.len(), self.terms) {
            return self.fail(error);
        }
        for terms in &mut self.alternatives {
            terms.push(term.clone());
        }
        self
    }
}

fn check_size(alternatives: usize, terms: usize) -> Result<(), Error> {
    limits::check(alternatives, limits::ALTERNATIVES, "alternatives")?;
    limits::check(terms, limits::TERMS, "terms")
}

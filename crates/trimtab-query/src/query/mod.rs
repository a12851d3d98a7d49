//! Queries as users write them, for any kind.

mod builder;
mod label_selector;
mod print;
mod resolve;
mod size;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

pub use print::SelectorStrings;

use self::size::Size;
use crate::Error;
use crate::syntax::{self, Requirement};

/// Which objects are wanted: alternatives, in each of which every term must hold.
///
/// Methods that add a term add it to every alternative. Those that cannot fail keep the first
/// mistake, such as a malformed key, and [`resolve`](Self::resolve) returns it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Query {
    alternatives: SmallVec<[Vec<Requirement>; 1]>,
    size: Size,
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
            size: Size::default(),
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
        self.size = self.size.or(other.size);
        self.alternatives.extend(other.alternatives);
        self.mistake = self.mistake.or(other.mistake);
        match self.size.check() {
            Ok(()) => self,
            Err(error) => self.fail(error),
        }
    }

    fn all_of(terms: Vec<Requirement>) -> Self {
        Self {
            size: Size::of(&terms),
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
        self.size = self.size.and(other.size);
        self.size.check()?;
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
        self.size = self.size.and(Size::of(std::slice::from_ref(&term)));
        if let Err(error) = self.size.check() {
            return self.fail(error);
        }
        for terms in &mut self.alternatives {
            terms.push(term.clone());
        }
        self
    }
}

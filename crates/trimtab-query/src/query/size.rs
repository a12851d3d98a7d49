//! How large a query is once multiplied out, known before that work is done.

use crate::predicate::Predicate;
use crate::syntax::Requirement;
use crate::{Error, limits};

/// Terms and values are summed over the alternatives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Size {
    alternatives: usize,
    terms: usize,
    values: usize,
}

impl Size {
    /// The size of one alternative.
    pub(super) fn of(terms: &[Requirement]) -> Self {
        let values = |term: &Requirement| match &term.predicate {
            Predicate::In(set) => set.len(),
            _ => 0,
        };
        Self {
            alternatives: 1,
            terms: terms.len(),
            values: terms.iter().map(values).sum(),
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            alternatives: self.alternatives + other.alternatives,
            terms: self.terms + other.terms,
            values: self.values + other.values,
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        let paired = |ours: usize, theirs: usize| {
            let ours = ours.saturating_mul(other.alternatives);
            ours.saturating_add(theirs.saturating_mul(self.alternatives))
        };
        Self {
            alternatives: self.alternatives * other.alternatives,
            terms: paired(self.terms, other.terms),
            values: paired(self.values, other.values),
        }
    }

    pub(super) fn check(self) -> Result<(), Error> {
        limits::check(self.alternatives, limits::ALTERNATIVES, "alternatives")?;
        limits::check(self.terms, limits::TERMS, "terms")?;
        limits::check(self.values, limits::VALUES, "values")
    }
}

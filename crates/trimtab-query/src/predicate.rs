//! Tests on one value.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::order::Measure;
use crate::{Error, limits};

/// What a term asks of a value, before any negation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Predicate {
    Exists,
    /// Sorted and without duplicates.
    In(Arc<[Box<str>]>),
    Order(Comparison, Arc<Bound>),
    /// A label selector's `<` or `>`, which reads nothing but 64-bit integers.
    Integer(Comparison, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    AtLeast,
    Greater,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bound {
    pub(crate) text: String,
    pub(crate) measure: Measure,
}

impl Comparison {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::AtLeast => ">=",
            Self::Greater => ">",
        }
    }

    fn allows(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::AtLeast => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
        }
    }

    /// Whether this comparison implies `other`, given how its bound compares with the other's.
    fn implies(self, other: Self, bounds: Ordering) -> bool {
        let upward = |comparison: Self| comparison.allows(Ordering::Greater);
        upward(self) == upward(other) && (other.allows(bounds) || bounds.is_eq() && self == other)
    }
}

impl Predicate {
    pub(crate) fn equals(value: String) -> Self {
        Self::In(Arc::new([value.into_boxed_str()]))
    }

    pub(crate) fn one_of(values: impl IntoIterator<Item = String>) -> Result<Self, Error> {
        let values = values.into_iter().take(limits::SET_VALUES + 1);
        let mut values: Vec<_> = values.map(String::into_boxed_str).collect();
        limits::check(values.len(), limits::SET_VALUES, "values in a set")?;
        values.sort_unstable();
        values.dedup();
        Ok(Self::In(values.into()))
    }

    pub(crate) fn order(comparison: Comparison, text: String) -> Result<Self, Error> {
        match Measure::parse(&text) {
            Some(measure) => Ok(Self::Order(comparison, Arc::new(Bound { text, measure }))),
            None => Err(Error::InvalidBound { bound: text }),
        }
    }

    /// The least and the greatest magnitude that an order test can accept.
    pub(crate) fn span(&self) -> Option<(i64, i64)> {
        let Self::Order(comparison, bound) = self else {
            return None;
        };
        Some(match comparison.allows(Ordering::Greater) {
            true => (bound.measure.magnitude(), i64::MAX),
            false => (i64::MIN, bound.measure.magnitude()),
        })
    }

    pub(crate) fn is_empty_set(&self) -> bool {
        matches!(self, Self::In(set) if set.is_empty())
    }

    #[inline]
    pub(crate) fn accepts(&self, text: &str) -> bool {
        match self {
            Self::Exists => true,
            // Equality compares lengths first, which settles most cases without reading the text.
            Self::In(set) if set.len() <= 4 => set.iter().any(|member| &**member == text),
            Self::In(set) => set.binary_search_by(|member| (**member).cmp(text)).is_ok(),
            Self::Order(comparison, bound) => {
                let place = bound.measure.place(text);
                place.is_some_and(|place| comparison.allows(place))
            }
            Self::Integer(comparison, bound) => text
                .parse::<i64>()
                .is_ok_and(|number| comparison.allows(number.cmp(bound))),
        }
    }

    /// Whether `other` accepts every present value that this accepts. May miss a true case.
    pub(crate) fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Exists) => true,
            (Self::In(set), _) => set.iter().all(|member| other.accepts(member)),
            (Self::Order(ours, a), Self::Order(theirs, b)) => {
                let bounds = b.measure.place(&a.text);
                bounds.is_some_and(|bounds| ours.implies(*theirs, bounds))
            }
            (Self::Integer(ours, a), Self::Integer(theirs, b)) => ours.implies(*theirs, a.cmp(b)),
            _ => false,
        }
    }

    /// Whether no present value passes both. May miss a true case.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::In(set), other) | (other, Self::In(set)) => {
                !set.iter().any(|member| other.accepts(member))
            }
            _ => false,
        }
    }
}

//! The written forms of selectors and paths. Each module both reads and prints its form.

mod cursor;
pub(crate) mod fields;
pub(crate) mod labels;
pub(crate) mod path;
mod text;

use std::sync::Arc;

use crate::predicate::Predicate;
use crate::{Error, Path};

/// One term as it was written, before anything is known of the kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Requirement {
    pub(crate) subject: Subject,
    pub(crate) predicate: Predicate,
    pub(crate) negated: bool,
    /// Set where the server's grammar and ours read the value differently. `predicate` is then the
    /// server's reading, and this one applies if the kind's server does not know the label.
    pub(crate) own_reading: Option<Arc<Result<Predicate, Error>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Label(Arc<str>),
    Field(Field),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    Path(Path),
    /// Not a path, so either an index's name or a mistake.
    Name(Arc<str>),
}

impl Field {
    pub(crate) fn new(label: &str) -> Self {
        path::parse(label).map_or_else(|_| Self::Name(label.into()), Self::Path)
    }
}

impl Requirement {
    pub(crate) fn new(subject: Subject, predicate: Predicate, negated: bool) -> Self {
        Self {
            subject,
            predicate,
            negated,
            own_reading: None,
        }
    }

    pub(crate) fn never_holds(&self) -> bool {
        !self.negated && self.predicate.is_empty_set()
    }

    pub(crate) fn always_holds(&self) -> bool {
        self.negated && self.predicate.is_empty_set()
    }
}

/// Prints a term in the shape that both selectors share. `value` prints one value, and is told
/// whether it stands in a set.
fn print_term(
    subject: &str,
    predicate: &Predicate,
    negated: bool,
    value: impl Fn(&str, bool) -> String,
) -> String {
    let not = if negated { "!" } else { "" };
    match predicate {
        Predicate::Exists => format!("{not}{subject}"),
        Predicate::In(set) => match &**set {
            [only] => format!("{subject}{not}={}", value(only, false)),
            members => {
                let members: Vec<_> = members.iter().map(|member| value(member, true)).collect();
                let operator = if negated { "notin" } else { "in" };
                format!("{subject} {operator} ({})", members.join(","))
            }
        },
        Predicate::Order(order, bound) => {
            format!("{subject}{}{}", order.symbol(), value(&bound.text, false))
        }
        Predicate::Integer(order, bound) => format!("{subject}{}{bound}", order.symbol()),
    }
}

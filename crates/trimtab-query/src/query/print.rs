//! Turning a query back into text.

use std::fmt;

use super::Query;
use crate::filter::{EVERYTHING, write_alternatives};
use crate::predicate::Predicate;
use crate::syntax::{Field, Requirement, Subject, fields, labels};
use crate::{Error, Key};

/// One alternative of a [`Query`], for [`Query::labels`] and [`Query::fields`] to read back.
///
/// The field selector may use more than the server's grammar. To make a request, use
/// [`Clause::for_server`](crate::Clause::for_server).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SelectorStrings {
    /// The label selector.
    pub labels: String,
    /// The field selector.
    pub fields: String,
}

impl Query {
    /// The selectors of each alternative, or the mistake that a builder method kept.
    ///
    /// "Nothing" has no selector, since an empty one means everything: it gives no alternatives.
    pub fn to_selectors(&self) -> Result<Vec<SelectorStrings>, Error> {
        self.check()?;
        let print = |terms: &Vec<Requirement>| {
            let mut printed = Printed::default();
            for term in terms.iter().filter(|term| !term.always_holds()) {
                printed.add(term);
            }
            SelectorStrings {
                labels: printed.labels.join(","),
                fields: printed.fields.join(","),
            }
        };
        Ok(self.possible_alternatives().map(print).collect())
    }
}

#[derive(Default)]
struct Printed {
    labels: Vec<String>,
    fields: Vec<String>,
}

impl Printed {
    fn add(&mut self, term: &Requirement) {
        let (predicate, negated) = (&term.predicate, term.negated);
        let field = match (&term.subject, predicate) {
            (Subject::Label(key), _) => match labels::print(key, predicate, negated) {
                Some(label) => return self.labels.push(label),
                None => self.label_as_field(key, predicate, negated),
            },
            (Subject::Field(Field::Path(path)), Predicate::In(verbatim))
                if term.own_reading.is_some() =>
            {
                fields::print_for_server(path.as_str(), verbatim, negated)
            }
            (Subject::Field(Field::Path(path)), _) => {
                fields::print(path.as_str(), predicate, negated)
            }
            (Subject::Field(Field::Name(name)), _) => {
                fields::print(&fields::print_name(name), predicate, negated)
            }
        };
        self.fields.push(field);
    }

    /// Prints a set with values that only a field selector can spell. A missing field reads as
    /// empty and a missing label does not, so the empty value needs a label term beside it.
    fn label_as_field(&mut self, key: &str, predicate: &Predicate, negated: bool) -> String {
        let path = Key::Label(key.into()).to_string();
        match predicate {
            Predicate::In(set) if predicate.accepts("") && negated => {
                self.labels.push(format!("{key}!="));
                let others = set.iter().filter(|value| !value.is_empty()).cloned();
                return fields::print(&path, &Predicate::In(others.collect()), true);
            }
            _ if predicate.accepts("") => self.labels.push(key.into()),
            _ => {}
        }
        fields::print(&path, predicate, negated)
    }
}

/// Prints `labels "app=web" and fields "spec.nodeName=a"`, with `or` between alternatives, or
/// `<everything>` or `<nothing>`. This is for people: no parser accepts it.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alternatives = match self.to_selectors() {
            Ok(alternatives) => alternatives,
            Err(error) => return write!(f, "<{error}>"),
        };
        let print = |SelectorStrings { labels, fields }| match (&*labels, &*fields) {
            ("", "") => EVERYTHING.into(),
            (_, "") => format!("labels {labels:?}"),
            ("", _) => format!("fields {fields:?}"),
            _ => format!("labels {labels:?} and fields {fields:?}"),
        };
        write_alternatives(f, alternatives.into_iter().map(print))
    }
}

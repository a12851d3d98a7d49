//! Terms built in code. A value given here is never parsed, so it needs no escaping.

use std::sync::LazyLock;

use super::Query;
use crate::Error;
use crate::predicate::{Comparison, Predicate};
use crate::syntax::{Field, Requirement, Subject, labels};

static NAME: LazyLock<Field> = LazyLock::new(|| Field::new("metadata.name"));
static NAMESPACE: LazyLock<Field> = LazyLock::new(|| Field::new("metadata.namespace"));
static OWNER: LazyLock<Field> = LazyLock::new(|| Field::new("metadata.ownerReferences[].uid"));

impl Query {
    /// Keeps the objects in one namespace.
    pub fn namespace(self, namespace: impl ToString) -> Self {
        self.field(NAMESPACE.clone(), equals(namespace), false)
    }

    /// Keeps the objects with this name.
    pub fn named(self, name: impl ToString) -> Self {
        self.field(NAME.clone(), equals(name), false)
    }

    /// Keeps the objects that have an owner reference to this UID.
    pub fn owned_by(self, uid: impl ToString) -> Self {
        self.field(OWNER.clone(), equals(uid), false)
    }

    /// Keeps the objects whose label has this value.
    pub fn label_eq(self, key: &str, value: impl ToString) -> Self {
        self.label(key, equals(value), false)
    }

    /// Keeps the objects that [`label_eq`](Self::label_eq) would drop.
    pub fn label_ne(self, key: &str, value: impl ToString) -> Self {
        self.label(key, equals(value), true)
    }

    /// Keeps the objects whose label has one of these values. An empty set matches nothing.
    pub fn label_in(self, key: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.label(key, one_of(values), false)
    }

    /// Keeps the objects that [`label_in`](Self::label_in) would drop.
    pub fn label_not_in(self, key: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.label(key, one_of(values), true)
    }

    /// Keeps the objects that have this label, even if it is empty.
    pub fn label_exists(self, key: &str) -> Self {
        self.label(key, Ok(Predicate::Exists), false)
    }

    /// Keeps the objects that lack this label.
    pub fn label_absent(self, key: &str) -> Self {
        self.label(key, Ok(Predicate::Exists), true)
    }

    /// Keeps the objects whose field has this value.
    pub fn field_eq(self, path: &str, value: impl ToString) -> Self {
        self.field(Field::new(path), equals(value), false)
    }

    /// Keeps the objects that [`field_eq`](Self::field_eq) would drop.
    pub fn field_ne(self, path: &str, value: impl ToString) -> Self {
        self.field(Field::new(path), equals(value), true)
    }

    /// Keeps the objects whose field has one of these values. An empty set matches nothing.
    pub fn field_in(self, path: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.field(Field::new(path), one_of(values), false)
    }

    /// Keeps the objects that [`field_in`](Self::field_in) would drop.
    pub fn field_not_in(self, path: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.field(Field::new(path), one_of(values), true)
    }

    /// Keeps the objects that have this field, even if it is empty.
    pub fn field_exists(self, path: &str) -> Self {
        self.field(Field::new(path), Ok(Predicate::Exists), false)
    }

    /// Keeps the objects that lack this field.
    pub fn field_absent(self, path: &str) -> Self {
        self.field(Field::new(path), Ok(Predicate::Exists), true)
    }

    /// Keeps the objects whose field is below a number, quantity or timestamp.
    pub fn field_lt(self, path: &str, bound: impl ToString) -> Self {
        self.order(path, Comparison::Less, bound)
    }

    /// Keeps the objects whose field is at most a number, quantity or timestamp.
    pub fn field_le(self, path: &str, bound: impl ToString) -> Self {
        self.order(path, Comparison::AtMost, bound)
    }

    /// Keeps the objects whose field is above a number, quantity or timestamp.
    pub fn field_gt(self, path: &str, bound: impl ToString) -> Self {
        self.order(path, Comparison::Greater, bound)
    }

    /// Keeps the objects whose field is at least a number, quantity or timestamp.
    pub fn field_ge(self, path: &str, bound: impl ToString) -> Self {
        self.order(path, Comparison::AtLeast, bound)
    }

    fn order(self, path: &str, comparison: Comparison, bound: impl ToString) -> Self {
        let predicate = Predicate::order(comparison, bound.to_string());
        self.field(Field::new(path), predicate, false)
    }

    fn field(self, field: Field, predicate: Result<Predicate, Error>, negated: bool) -> Self {
        self.term(Subject::Field(field), predicate, negated)
    }

    fn label(self, key: &str, predicate: Result<Predicate, Error>, negated: bool) -> Self {
        let predicate = check_label(key, labels::check_key).and(predicate);
        self.term(Subject::Label(key.into()), predicate, negated)
    }

    fn term(self, subject: Subject, predicate: Result<Predicate, Error>, negated: bool) -> Self {
        match predicate {
            Ok(predicate) => self.with(Requirement::new(subject, predicate, negated)),
            Err(error) => self.fail(error),
        }
    }
}

pub(super) fn check_label(text: &str, check: labels::Check) -> Result<(), Error> {
    check(text).map_err(|problem| Error::InvalidLabel {
        text: text.into(),
        problem,
    })
}

fn equals(value: impl ToString) -> Result<Predicate, Error> {
    Ok(Predicate::equals(value.to_string()))
}

fn one_of(values: impl IntoIterator<Item: ToString>) -> Result<Predicate, Error> {
    Predicate::one_of(values.into_iter().map(|value| value.to_string()))
}

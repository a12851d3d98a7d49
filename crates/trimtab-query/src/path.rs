//! Paths to fields, such as `status.conditions[type=Ready].status`.

use std::sync::Arc;

/// One step from a value to the values inside it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// An object's field or a map's key: `.name` or `['example.com/team']`.
    Field(Box<str>),
    /// Every element of a list: `[]`.
    Any,
    /// The element at a position, from zero: `[0]`.
    Index(usize),
    /// The elements in which one field has a value: `[type=Ready]`.
    Where {
        /// The field to compare.
        key: Box<str>,
        /// The value that it must have.
        value: Box<str>,
    },
}

/// The way from the top of an object to some of its fields. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path(Arc<[Step]>);

impl Path {
    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

//! Paths to fields, such as `status.conditions[type=Ready].status`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use crate::extract::Route;
use crate::{Error, Zero, syntax};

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

impl Step {
    /// Whether this step can reach any number of values, none included.
    pub(crate) fn fans_out(&self) -> bool {
        matches!(self, Self::Any | Self::Where { .. })
    }
}

/// The way from the top of an object to some of its fields. Cheap to clone.
#[derive(Clone)]
pub struct Path {
    shared: Arc<Spelled>,
    /// One bit for each step such as `[readOnly=false]` that a missing key satisfies too, because
    /// the kind leaves that zero out.
    zero_filters: u64,
}

struct Spelled {
    steps: Vec<Step>,
    text: String,
}

impl Path {
    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.shared.steps
    }

    /// The path's one canonical spelling.
    pub fn as_str(&self) -> &str {
        &self.shared.text
    }

    /// The parts of `json` that are at this path, nulls aside. They are the places that a query
    /// reads, with the contents of lists and objects, which a query does not see.
    pub fn reach<'j>(&self, json: &'j serde_json::Value) -> Vec<&'j serde_json::Value> {
        let mut found = Vec::new();
        Route::path(self).reach(json, &mut found);
        found
    }

    pub(crate) fn new(steps: Vec<Step>) -> Self {
        let text = syntax::path::print(&steps);
        Self {
            shared: Arc::new(Spelled { steps, text }),
            zero_filters: 0,
        }
    }

    pub(crate) fn of_fields<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        names.into_iter().map(|n| Step::Field(n.into())).collect()
    }

    pub(crate) fn is_metadata(&self) -> bool {
        matches!(self.steps().first(), Some(Step::Field(name)) if &**name == "metadata")
    }

    pub(crate) fn zero_filters(&self) -> u64 {
        self.zero_filters
    }

    /// This path as it reads on a kind that leaves out the zeros for which `zero` has a type, as
    /// [`Dialect::zero`](crate::Dialect::zero) does. The paths of a resolved query know them already.
    pub fn with_zeros(&self, zero: impl Fn(&Self) -> Option<Zero>) -> Self {
        let mut path = self.clone();
        for (at, step) in self.steps().iter().enumerate().take(u64::BITS as usize) {
            if let Step::Where { key, value } = step
                && matches!(&**value, "0" | "false")
            {
                let list = self.steps().iter().take(at).cloned();
                let key = list.chain([Step::Any, Step::Field(key.clone())]).collect();
                if zero(&key).is_some_and(|z| z.text() == &**value) {
                    path.zero_filters |= 1 << at;
                }
            }
        }
        path
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self::new(steps.into_iter().collect())
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        syntax::path::parse(text)
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str() && self.zero_filters == other.zero_filters
    }
}

impl Eq for Path {}

impl Hash for Path {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Path").field(&self.as_str()).finish()
    }
}

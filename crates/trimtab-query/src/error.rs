//! Why a query is refused.

use std::fmt;

/// A query that cannot be read, or cannot be asked of a kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A selector or path is malformed.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// A builder or a `LabelSelector` names a label that cannot exist.
    #[error("invalid label {text:?}: {problem}")]
    InvalidLabel {
        /// The key or value.
        text: String,
        /// The rule that it breaks.
        problem: &'static str,
    },
    /// One of a `LabelSelector`'s `matchExpressions` is invalid.
    #[error("invalid match expression {key:?} {operator:?}: {problem}")]
    InvalidExpression {
        /// Its key.
        key: String,
        /// Its operator.
        operator: String,
        /// The rule that it breaks.
        problem: &'static str,
    },
    /// A builder's order test has a bound that has no order.
    #[error("cannot compare with {bound:?}: use a number, a quantity or an RFC 3339 timestamp")]
    InvalidBound {
        /// The bound.
        bound: String,
    },
    /// The kind's schema has no such field.
    #[error("{kind} has no field {path}{}", advice(.nearest.as_deref(), .known))]
    UnknownField {
        /// The kind's name.
        kind: String,
        /// The path that was asked for.
        path: String,
        /// That path with the nearest spelling of the unknown step, if one is near.
        nearest: Option<String>,
        /// The fields that exist at that step.
        known: Vec<String>,
    },
    /// A path or a test does not fit the field's type.
    #[error("cannot use {path} on {kind}: {problem}")]
    WrongType {
        /// The kind's name.
        kind: String,
        /// The path that was asked for.
        path: String,
        /// What is there, and what to write instead.
        problem: String,
    },
    /// The query names a namespace, and the kind has none.
    #[error("{kind} is cluster-scoped: leave the namespace out of the query")]
    ClusterScoped {
        /// The kind's name.
        kind: String,
    },
    /// A path cannot be checked yet. Fetch the kind's schema and resolve the query again.
    #[error("the kind's OpenAPI schema is needed to check this query: fetch it and try again")]
    SchemaNeeded,
    /// An OpenAPI document is malformed.
    #[error("cannot read the server's OpenAPI document: {0}")]
    InvalidSchema(String),
    /// The query is past one of the [`limits`](crate::limits).
    #[error("the query has more than {limit} {what}: split it into smaller ones")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
}

fn advice(nearest: Option<&str>, known: &[String]) -> String {
    match nearest {
        Some(nearest) => format!(": did you mean {nearest}?"),
        None if known.is_empty() => String::new(),
        None => format!(": expected one of {}", known.join(", ")),
    }
}

/// A malformed selector or path. It prints the text around the fault, with a caret under it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SyntaxError {
    language: &'static str,
    problem: &'static str,
    position: usize,
    before: String,
    after: String,
}

impl SyntaxError {
    pub(crate) fn new(
        language: &'static str,
        text: &str,
        position: usize,
        problem: &'static str,
    ) -> Self {
        const CONTEXT: usize = 48;
        let (before, after) = text.split_at_checked(position).unwrap_or((text, ""));
        let start = before.char_indices().rev().take(CONTEXT).last();
        let before = start.and_then(|(start, _)| before.get(start..));
        Self {
            language,
            problem,
            position,
            before: before.unwrap_or("").chars().map(visible).collect(),
            after: after.chars().take(CONTEXT).map(visible).collect(),
        }
    }

    /// The offset of the fault in bytes, from zero.
    pub fn position(&self) -> usize {
        self.position
    }
}

/// Keeps control characters away from the terminal without moving the caret.
fn visible(c: char) -> char {
    if c.is_control() { '\u{fffd}' } else { c }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (language, position, problem) = (self.language, self.position, self.problem);
        writeln!(f, "invalid {language} at offset {position}: {problem}")?;
        writeln!(f, "  {}{}", self.before, self.after)?;
        write!(f, "  {}^", " ".repeat(self.before.chars().count()))
    }
}

impl std::error::Error for SyntaxError {}

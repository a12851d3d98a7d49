//! Terms that must all hold, and their split between the server and the client.

use std::fmt;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{EVERYTHING, Term, decided_by, read_key};
use crate::{Document, Key, ReadError, Values, limits};

/// One alternative of a [`Filter`](crate::Filter): an object matches if every term holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clause {
    terms: Vec<Term>,
}

/// A [`Clause`] in three parts that together mean the same. The strings are not URL-encoded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerSelectors {
    /// The `labelSelector` parameter.
    pub labels: String,
    /// The `fieldSelector` parameter.
    pub fields: String,
    /// What the server cannot do. The caller must apply it to every object that arrives.
    pub rest: Clause,
}

impl Clause {
    /// Matches every object.
    pub fn everything() -> Self {
        Self::new(Vec::new())
    }

    pub(crate) fn new(terms: Vec<Term>) -> Self {
        Self { terms }
    }

    /// Whether this has no terms.
    pub fn is_everything(&self) -> bool {
        self.terms.is_empty()
    }

    /// The terms, in the order in which they were written.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The only namespaces in which objects can match, sorted, if the clause names them. An empty
    /// list means that none can. They are users' text, and need not be valid names.
    pub fn namespaces(&self) -> Option<Vec<&str>> {
        self.pinned(&Key::Namespace)
    }

    /// The only names that can match, as for [`namespaces`](Self::namespaces).
    pub fn names(&self) -> Option<Vec<&str>> {
        self.pinned(&Key::Name)
    }

    /// If `term` is an order test, a range that has the [`magnitude`](crate::magnitude) of some
    /// value of every matching object. It may be empty. A sorted index can then find candidates.
    pub fn span(&self, term: &Term) -> Option<RangeInclusive<i64>> {
        let own = term.span()?;
        // With several values, each test may be passed by another.
        let alike = (self.terms.iter()).filter(|it| it.key == term.key && it.key.is_single());
        let narrow = |(a, b): (i64, i64), (c, d): (i64, i64)| (a.max(c), b.min(d));
        let (least, greatest) = alike.filter_map(Term::span).fold(own, narrow);
        Some(least..=greatest)
    }

    fn pinned(&self, key: &Key) -> Option<Vec<&str>> {
        let own: SmallVec<[_; 2]> = self.terms.iter().filter(|it| it.key == *key).collect();
        let terms = || own.iter().copied();
        let smallest = terms().filter_map(Term::allowed).min_by_key(|s| s.len())?;
        // No object has an empty one, and in a URL it would mean all of them.
        let is_possible = |text: &&str| {
            !text.is_empty() && terms().all(|term| term.predicate.accepts(text) != term.negated)
        };
        let members = smallest.iter().map(|text| &**text);
        Some(members.filter(is_possible).collect())
    }

    /// Whether `other` matches every object that this does. A `false` may be wrong; a `true` never.
    pub fn implies(&self, other: &Self) -> bool {
        self == other || other.terms.iter().all(|theirs| self.implies_term(theirs))
    }

    /// Whether `others` between them match every object that this does: one of them by itself, or
    /// one for each member of a set.
    pub(super) fn implies_any(&self, others: &[Self]) -> bool {
        let is_shared_out = |term: &Term| {
            // What each of the others asks beyond this clause, where that is about the term's key.
            let open = others.iter().filter_map(|other| {
                let unmet = other.terms.iter().filter(|it| !self.implies_term(it));
                let on_key = unmet.map(|it| (it.key == term.key).then_some(it));
                on_key.collect::<Option<SmallVec<[_; 1]>>>()
            });
            term.members().is_some_and(|mut members| {
                let open: Vec<_> = open.collect();
                members.all(|one| open.iter().any(|all| all.iter().all(|it| one.implies(it))))
            })
        };
        others.iter().any(|other| self.implies(other)) || self.terms.iter().any(is_shared_out)
    }

    fn implies_term(&self, theirs: &Term) -> bool {
        self.terms.iter().any(|ours| ours.implies(theirs))
    }

    /// Matches the object whose values `read` supplies, asking for no more than it needs.
    ///
    /// A key that cannot be read is an error only if every other term holds.
    pub fn matches_with<E>(
        &self,
        mut read: impl FnMut(&Key) -> Result<Values, E>,
    ) -> Result<bool, E> {
        let verdicts = self.terms.iter().map(|it| Ok(it.holds(&read(&it.key)?)));
        decided_by(false, verdicts)
    }

    /// Matches one object, as [`Filter::matches`](crate::Filter::matches) does.
    pub fn matches(&self, document: &impl Document) -> Result<bool, ReadError> {
        self.matches_with(|key| read_key(key, document))
    }

    /// Splits the clause into the terms that this kind's server can test and the rest.
    ///
    /// A namespace term is kept like any other, so the result is right whether or not the caller
    /// also puts the namespace in the URL.
    pub fn for_server(&self) -> ServerSelectors {
        let print = |term: &Term| term.as_server_label().or_else(|| term.as_server_field());
        let mut printed: Vec<_> = self.terms.iter().map(print).collect();
        fit_in_url(&mut printed);
        let (mut labels, mut fields, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for (term, printed) in self.terms.iter().zip(printed) {
            match (printed, &term.key) {
                (Some(text), Key::Label(_)) => labels.push(text),
                (Some(text), _) => fields.push(text),
                (None, _) => rest.push(term.clone()),
            }
        }
        ServerSelectors {
            labels: labels.join(","),
            fields: fields.join(","),
            rest: Self::new(rest),
        }
    }
}

/// Takes out the longest terms until the others fit. Access rules can depend on a short one.
fn fit_in_url(terms: &mut [Option<String>]) {
    let encoded = |b: u8| match b.is_ascii_alphanumeric() || b"-._".contains(&b) {
        true => 1,
        false => "%00".len(),
    };
    let size = |term: &Option<String>| -> usize {
        let bytes = term.iter().flat_map(|text| text.bytes().chain([b',']));
        bytes.map(encoded).sum()
    };
    let mut by_size: Vec<_> = terms.iter_mut().map(|term| (size(term), term)).collect();
    by_size.sort_by_key(|(size, _)| *size);
    let mut total = 0;
    for (size, term) in by_size {
        total += size;
        if total > limits::URL_BYTES {
            *term = None;
        }
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_everything() {
            return f.write_str(EVERYTHING);
        }
        let terms: Vec<_> = self.terms.iter().map(Term::to_string).collect();
        f.write_str(&terms.join(","))
    }
}

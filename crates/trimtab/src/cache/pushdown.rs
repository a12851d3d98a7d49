//! What to ask the server for, and what is left to test here.

use std::sync::Arc;

use trimtab_query::{Clause, Filter};

use super::Range;
use crate::api::{Resource, Selection, Selectors};

/// One clause within one range. Every list, page, watch and relist of it is made from this one
/// value, so none can lose a filter.
pub(crate) struct Pushdown {
    pub(crate) selection: Selection,
    /// The terms that the server cannot test.
    pub(crate) rest: Filter,
}

impl Pushdown {
    pub(crate) fn new(resource: &Arc<Resource>, range: Range<&str>, clause: &Clause) -> Self {
        let split = clause.for_server();
        // A namespace in the URL needs no right to the whole cluster.
        let pinned = || match clause.namespaces()?[..] {
            [only] if resource.namespaced => Some(only),
            _ => None,
        };
        let namespace = range.namespace().or_else(pinned);
        let mut fields = split.fields;
        if let Range::Name(_, name) = range {
            let name = name
                .replace('\\', r"\\")
                .replace(',', r"\,")
                .replace('=', r"\=");
            let comma = if fields.is_empty() { "" } else { "," };
            fields = format!("metadata.name={name}{comma}{fields}");
        }
        let selectors = Selectors {
            namespace: namespace.map(Into::into),
            labels: split.labels,
            fields,
        };
        Self {
            selection: Selection::new(resource, selectors),
            rest: split.rest.into(),
        }
    }
}

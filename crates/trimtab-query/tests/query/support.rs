use serde_json::{Value, json};
use trimtab_query::{Clause, Dialect, Error, Kind, Path, Query, Schema, Zero};

/// A kind with an open schema, until a test says otherwise.
pub(crate) struct TestKind {
    pub(crate) kind: Kind,
    pub(crate) namespaced: bool,
    pub(crate) schema: Option<Schema>,
    pub(crate) indexes: &'static [&'static str],
    pub(crate) zeros: &'static [(&'static str, Zero)],
    pub(crate) minor: Option<u32>,
}

pub(crate) fn kind(api_version: &str, kind: &str) -> TestKind {
    TestKind {
        kind: Kind::from_api_version(api_version, kind),
        namespaced: !matches!(kind, "Node" | "PersistentVolume"),
        schema: Some(Schema::open()),
        indexes: &[],
        zeros: &[],
        minor: None,
    }
}

pub(crate) fn pod() -> TestKind {
    kind("v1", "Pod")
}

pub(crate) fn widget() -> TestKind {
    kind("example.com/v1", "Widget")
}

pub(crate) fn fields(selector: &str) -> Query {
    let query = Query::new().fields(selector);
    query.unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn labels(selector: &str) -> Query {
    let query = Query::new().labels(selector);
    query.unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

impl TestKind {
    pub(crate) fn matches(&self, query: &Query, object: &Value) -> bool {
        let filter = query.resolve(self);
        let filter = filter.unwrap_or_else(|error| panic!("{query}: {error}"));
        filter.matches(object).unwrap()
    }

    #[track_caller]
    pub(crate) fn check(&self, object: &Value, matching: &[&str], failing: &[&str]) {
        for (selectors, expected) in [(matching, true), (failing, false)] {
            for selector in selectors {
                let matches = self.matches(&fields(selector), object);
                assert_eq!(matches, expected, "{selector:?} on {object}");
            }
        }
    }

    pub(crate) fn clause(&self, query: &Query) -> Clause {
        query.resolve(self).unwrap().clauses()[0].clone()
    }

    #[track_caller]
    pub(crate) fn refusal(&self, selector: &str) -> Error {
        let filter = Query::new().fields(selector).and_then(|q| q.resolve(self));
        filter
            .err()
            .unwrap_or_else(|| panic!("{selector:?} was accepted"))
    }
}

impl Dialect for TestKind {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn namespaced(&self) -> bool {
        self.namespaced
    }

    fn has_index(&self, name: &str) -> bool {
        self.indexes.contains(&name)
    }

    fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    fn zero(&self, path: &Path) -> Option<Zero> {
        let found = self.zeros.iter().find(|(text, _)| *text == path.as_str());
        found.map(|(_, zero)| *zero)
    }

    fn server_minor(&self) -> Option<u32> {
        self.minor
    }
}

//! Label and field selectors. An input is three selectors and an object in JSON.

use std::sync::LazyLock;

use serde_json::{Value, json};
use trimtab_query::{Dialect, Filter, Kind, Path, Query, Schema, Zero};
use trimtab_store::wire::{Message, Table};

use crate::{join, split};

struct KnownKind {
    kind: Kind,
    namespaced: bool,
    schema: Schema,
    message: Option<Message>,
}

impl Dialect for KnownKind {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn namespaced(&self) -> bool {
        self.namespaced
    }

    fn has_index(&self, _: &str) -> bool {
        false
    }

    fn schema(&self) -> Option<&Schema> {
        Some(&self.schema)
    }

    fn zero(&self, path: &Path) -> Option<Zero> {
        self.message?.zero(path)
    }
}

static KINDS: LazyLock<[KnownKind; 4]> = LazyLock::new(|| {
    ["Pod", "Node", "Event", "Widget"].map(|name| {
        let kind = Kind::new("", "v1", name);
        KnownKind {
            namespaced: name != "Node",
            schema: Schema::open(),
            message: Table::builtin().message(&kind),
            kind,
        }
    })
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let object = json!({
        "metadata": {"name": "a", "namespace": "n", "labels": {"a": "b", "x.io/n": "3"}},
        "spec": {"nodeName": "b", "n": "2Ki", "at": "2030-01-01T00:00:00Z", "l": [{"k": 1}, {}]},
    });
    [
        ["a=b", "a in (b,c,)", "a"],
        ["a in (b,c)", "a=b", "a==c"],
        ["x.io/n>2, !c", "x.io/n<9,a notin (c)", "a!=c"],
        ["spec.nodeName= b", "spec.host!=\\,\\=", "!spec.nodeName"],
        ["spec.n>=1.5e3", "spec.n>1Ki", "spec.at<2031-01-01"],
        ["spec.l[].k in (1,2)", "spec.l[k=1].k=1", "spec.l[].k=2"],
        [
            "metadata.labels['x.io/n']!=",
            "metadata.namespace=n,=",
            "@'a b'=\\u{a}",
        ],
        [
            "spec.hostNetwork=false",
            "spec.unschedulable notin (true)",
            "source=,kind=Pod",
        ],
        [
            "spec.containers[stdin=false].name",
            "metadata.generation<1",
            "metadata.name",
        ],
    ]
    .map(|[a, b, c]| join(&[a, b, c, &object.to_string()]))
    .into()
}

pub(crate) fn check(input: &[u8]) {
    let [selectors @ .., object] = split::<4>(input);
    let objects = [serde_json::from_str(object).unwrap_or_default(), json!({})];
    let parsed = selectors.iter().flat_map(|text| {
        let readings = [Query::new().labels(text), Query::new().fields(text)];
        readings.map(|query| query.map_err(|error| error.to_string()))
    });
    let queries: Vec<_> = parsed.flatten().collect();
    let kind = &KINDS[input.len() % KINDS.len()];
    let mut filters: Vec<_> = queries.iter().filter_map(|it| resolve(it, kind)).collect();
    for filter in &filters {
        check_split(filter, kind, &objects);
    }
    if let [_, others @ ..] = &filters[..] {
        let mut union = Filter::nothing();
        union.extend(others.iter().flat_map(Filter::clauses).cloned());
        filters.push(union);
    }
    check_implications(&filters, &objects);
}

fn parse(labels: &str, fields: &str) -> Query {
    Query::new().labels(labels).unwrap().fields(fields).unwrap()
}

/// Also checks that the query means the same once it is printed and parsed.
fn resolve(query: &Query, kind: &KnownKind) -> Option<Filter> {
    let printed = query.to_selectors().unwrap();
    let again = printed.iter().map(|it| parse(&it.labels, &it.fields));
    let again = again.fold(Query::nothing(), Query::or).resolve(kind).ok();
    let filter = query.resolve(kind).map_err(|error| error.to_string()).ok();
    assert_eq!(filter, again, "{query}");
    filter
}

/// What the server is sent and what is tested locally add up to the clause.
fn check_split(filter: &Filter, kind: &KnownKind, objects: &[Value]) {
    for clause in filter.clauses() {
        let parts = clause.for_server();
        let sent = parse(&parts.labels, &parts.fields).resolve(kind).unwrap();
        for object in objects {
            let split = sent.matches(object).unwrap() && parts.rest.matches(object).unwrap();
            assert_eq!(Ok(split), clause.matches(object), "{clause}");
        }
    }
}

fn check_implications(filters: &[Filter], objects: &[Value]) {
    for narrow in filters {
        for wide in filters.iter().filter(|wide| narrow.implies(wide)) {
            for object in objects.iter().filter(|it| narrow.matches(*it).unwrap()) {
                assert!(wide.matches(object).unwrap(), "{narrow} implies {wide}");
            }
        }
    }
}

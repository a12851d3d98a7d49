//! Whatever the indexes hold, an answer equals a plain scan.

use std::{collections::BTreeMap, num::NonZeroUsize};

use fastrand::Rng;
use trimtab_query::{Dialect, Filter, Key, Path, Query, Schema, Values, Zero, sort_key};
use trimtab_store::{Cursor, Error, IndexBuild, IndexFn, MAX_INDEXES, Window};

use super::*;

/// In the server's order `a-b/x` precedes `a/x`.
const NAMESPACES: [&str; 3] = ["a", "a-b", "b"];
const TEXTS: [&str; 6] = ["", "0", "1", "10", "x", "y"];
const PATHS: [&str; 9] = [
    "metadata.namespace",
    "metadata.name",
    "metadata.ownerReferences[].uid",
    "spec.text",
    "spec.count",
    "spec.items[].value",
    "spec.items[0].value",
    "spec.items[type=x].value",
    "types",
];

struct Widgets(Schema);

impl Dialect for Widgets {
    fn kind(&self) -> &Kind {
        static KIND: std::sync::LazyLock<Kind> = std::sync::LazyLock::new(kind);
        &KIND
    }

    fn namespaced(&self) -> bool {
        true
    }

    fn has_index(&self, name: &str) -> bool {
        name == "types"
    }

    fn schema(&self) -> Option<&Schema> {
        Some(&self.0)
    }

    fn zero(&self, path: &Path) -> Option<Zero> {
        (path.as_str() == "spec.count").then_some(Zero::Number)
    }
}

fn resolve(query: &Query) -> Filter {
    query.resolve(&Widgets(Schema::open())).unwrap()
}

fn types(widget: &Value) -> Vec<String> {
    let items = widget["spec"]["items"].as_array().into_iter().flatten();
    let types = items.filter_map(|item| item["type"].as_str());
    let sorted: std::collections::BTreeSet<_> = types.map(str::to_owned).collect();
    sorted.into_iter().collect()
}

fn values(widget: &Value, key: &Key) -> Values {
    let text = |text: String| trimtab_query::Value::Text(text.into());
    match key {
        Key::Index(_) => types(widget).into_iter().map(text).collect(),
        _ => key.extract(widget).unwrap(),
    }
}

fn text(rng: &mut Rng) -> &'static str {
    rng.choice(TEXTS).unwrap()
}

fn any_value(rng: &mut Rng) -> Value {
    match rng.u8(..8) {
        0 => Value::Null,
        1 => json!({}),
        2 => rng.u8(..12).into(),
        _ => text(rng).into(),
    }
}

fn any_widget(rng: &mut Rng, namespace: &str, name: &str) -> Value {
    let labels: BTreeMap<_, _> = (0..rng.u8(..3))
        .map(|_| (format!("l{}", rng.u8(..3)), text(rng)))
        .collect();
    let owners: Vec<_> = (0..rng.u8(..3))
        .map(|_| json!({ "uid": text(rng) }))
        .collect();
    let items: Vec<_> = (0..rng.u8(..4))
        .map(|_| json!({ "type": text(rng), "value": any_value(rng) }))
        .collect();
    json!({
        "metadata": { "namespace": namespace, "name": name, "resourceVersion": rng.u32(1..).to_string(),
            "labels": labels, "ownerReferences": owners },
        "spec": { "text": any_value(rng), "count": rng.bool().then(|| rng.u8(..3)), "items": items },
    })
}

fn and_any_term(rng: &mut Rng, query: Query) -> Query {
    let (label, path) = (format!("l{}", rng.u8(..3)), rng.choice(PATHS).unwrap());
    let set = [text(rng), text(rng)];
    let (ordered, bound) = (rng.choice(&PATHS[3..]).unwrap(), rng.u8(..12));
    match rng.u8(..17) {
        0 => query.label_eq(&label, set[0]),
        1 => query.label_not_in(&label, set),
        2 => query.label_exists(&label),
        3 => query.label_absent(&label),
        4 => query.namespace(rng.choice(NAMESPACES).unwrap()),
        5 => query.owned_by(set[0]),
        6 | 7 => query.field_eq(path, set[0]),
        8 => query.field_ne(path, set[0]),
        9 => query.field_in(path, set),
        10 => query.field_not_in(path, set),
        11 => query.field_exists(path),
        12 => query.field_absent(path),
        13 => query.field_lt(ordered, bound),
        14 => query.field_ge(ordered, bound),
        _ => query
            .field_gt(ordered, bound)
            .field_le(ordered, rng.u8(..12)),
    }
}

fn any_filter(rng: &mut Rng) -> Filter {
    let mut query = Query::nothing();
    for _ in 0..rng.u8(1..3) {
        query = query.or((0..rng.u8(1..4)).fold(Query::new(), |it, _| and_any_term(rng, it)));
    }
    resolve(&query)
}

/// A store, and the same objects by key in a plain map.
struct Twins {
    store: Store,
    packer: Packer,
    plain: BTreeMap<String, Value>,
    /// Indexes whose snapshot is getting older.
    building: Option<IndexBuild>,
}

impl Twins {
    fn new() -> Self {
        let mut store = Store::default();
        store.add_index("types", IndexFn::new(types));
        let (plain, building) = Default::default();
        Self {
            store,
            packer: packer(&DecodeBudget::new(0)),
            plain,
            building,
        }
    }

    fn change(&mut self, rng: &mut Rng, names: u32, removals: f64) {
        let (namespace, name) = (
            rng.choice(NAMESPACES).unwrap(),
            rng.u32(..names).to_string(),
        );
        let key = format!("{namespace}/{name}");
        let (old, was_there) = if rng.f64() < removals {
            (self.store.remove(namespace, &name), self.plain.remove(&key))
        } else {
            let widget = any_widget(rng, namespace, &name);
            let old = self.store.put(pack(&self.packer, &widget), None);
            (old, self.plain.insert(key, widget))
        };
        assert_eq!(old.is_some(), was_there.is_some());
    }

    fn stir_indexes(&mut self, rng: &mut Rng, filter: &Filter) {
        if let Some(build) = self.building.take() {
            self.store.install(build.run());
        }
        match rng.u8(..8) {
            0 => self.store.drop_unused_indexes(),
            1 => {}
            2 | 3 => self.building = self.store.plan_indexes(filter.keys()),
            _ => index(&mut self.store, filter),
        }
    }

    fn scan(&self, filter: &Filter) -> Vec<&str> {
        let matches = |widget| {
            filter
                .matches_with(|key| Ok::<_, ()>(values(widget, key)))
                .unwrap()
        };
        let matching = self.plain.iter().filter(|(_, widget)| matches(widget));
        matching.map(|(key, _)| key.as_str()).collect()
    }

    fn check(&self, rng: &mut Rng, filter: &Filter) {
        let mut expected = self.scan(filter);
        assert_eq!(
            keys(&self.store.select(filter).unwrap()),
            expected,
            "{filter}"
        );
        assert_eq!(self.store.count(filter), Ok(expected.len()));

        let sort_by = rng.choice(PATHS).filter(|_| rng.bool());
        let mut window = Window {
            sort_by: sort_by.map(|it| Query::resolve_key(it, &Widgets(Schema::open())).unwrap()),
            descending: rng.bool(),
            after: None,
            limit: NonZeroUsize::new(expected.len() / rng.usize(1..4)),
        };
        if let Some(key) = &window.sort_by {
            expected.sort_by_cached_key(|it| sort_key(&values(&self.plain[*it], key)));
        }
        if window.descending {
            expected.reverse();
        }
        let mut paged = Vec::new();
        loop {
            let page = self.store.page(filter, &window).unwrap();
            assert_eq!(page.total, expected.len());
            assert!(window.limit.is_none_or(|it| page.objects.len() <= it.get()));
            paged.extend(page.objects);
            let Some(next) = page.next else { break };
            window.after = Some(next.to_string().parse().unwrap());
        }
        assert_eq!(keys(&paged), expected, "{filter} {window:?}");
    }
}

fn index(store: &mut Store, filter: &Filter) {
    if let Some(build) = store.plan_indexes(filter.keys()) {
        store.install(build.run());
    }
}

fn keys(objects: &[Object]) -> Vec<&str> {
    objects.iter().map(Object::key).collect()
}

#[test]
fn answers_equal_a_plain_scan_under_random_changes() {
    for seed in 0..8 {
        let (mut rng, mut twins) = (Rng::with_seed(seed), Twins::new());
        for _ in 0..120 {
            (0..rng.u8(..5)).for_each(|_| twins.change(&mut rng, 12, 0.3));
            let filter = any_filter(&mut rng);
            twins.stir_indexes(&mut rng, &filter);
            twins.check(&mut rng, &filter);
        }
    }
}

#[test]
fn the_order_holds_while_a_large_store_grows_and_empties() {
    let (mut rng, mut twins) = (Rng::with_seed(1), Twins::new());
    let named = resolve(&Query::new().field_exists("metadata.name"));
    for removals in [0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.1] {
        (0..800).for_each(|_| twins.change(&mut rng, 200, removals));
        let (store, all) = (&twins.store, twins.scan(&Filter::everything()));
        assert_eq!(keys(&store.select(&Filter::everything()).unwrap()), all);
        assert_eq!(keys(&store.select(&named).unwrap()), all);
        assert_eq!(
            store.bytes(),
            store.iter().map(Object::stored_bytes).sum::<usize>()
        );
        for namespace in NAMESPACES {
            let within: Vec<_> = store.in_namespace(namespace).map(Object::key).collect();
            assert_eq!(
                within,
                twins.scan(&resolve(&Query::new().namespace(namespace)))
            );
        }
    }
}

#[test]
fn indexes_are_bounded_and_the_one_in_use_stays() {
    let (mut rng, mut twins) = (Rng::with_seed(2), Twins::new());
    let hot = resolve(&Query::new().label_eq("l0", "x"));
    index(&mut twins.store, &hot);
    for n in 1..3 * MAX_INDEXES {
        twins.change(&mut rng, 5, 0.2);
        let cold = resolve(&Query::new().label_ne(&format!("l{}", n % 80), "x"));
        index(&mut twins.store, &cold);
        twins.check(&mut rng, &cold);
        assert_eq!(twins.store.explain(&hot).unwrap().scanned, []);
        assert!(twins.store.indexes().count() <= MAX_INDEXES);
    }
    twins.store.drop_unused_indexes();
    twins.check(&mut rng, &hot);
    twins.store.drop_unused_indexes();
    assert_eq!(twins.store.indexes().next(), hot.keys().next());
    assert!(twins.store.indexes().count() <= 2);
}

#[test]
fn a_cursor_outlives_its_object_and_other_text_is_no_cursor() {
    let (mut rng, mut twins) = (Rng::with_seed(3), Twins::new());
    (0..30).for_each(|_| twins.change(&mut rng, 9, 0.0));
    let all = twins.store.select(&Filter::everything()).unwrap();
    let mut window = Window {
        limit: NonZeroUsize::new(3),
        ..Window::default()
    };
    window.after = twins
        .store
        .page::<Value>(&Filter::everything(), &window)
        .unwrap()
        .next;
    twins.store.remove(all[2].namespace(), all[2].name());
    let page = twins.store.page(&Filter::everything(), &window).unwrap();
    assert_eq!(keys(&page.objects), keys(&all[3..6]));
    assert_eq!("e30".parse::<Cursor>(), Err(Error::BadCursor));
}

#[test]
fn an_object_that_an_index_function_cannot_read_fails_only_the_queries_it_could_match() {
    for is_indexed in [false, true] {
        let (mut store, packer) = (Store::default(), packer(&DecodeBudget::new(0)));
        let panics_on_bad = |it: &Value| [it["type"].as_str().unwrap().to_owned()];
        store.add_index("types", IndexFn::new(panics_on_bad));
        for (name, kind) in [("good", json!("x")), ("bad", json!(1))] {
            let widget = json!({ "metadata": { "namespace": name, "name": name }, "type": kind });
            store.put(pack(&packer, &widget), None);
        }
        let wide = Query::new().field_ne("types", "y");
        let narrow = resolve(&wide.clone().namespace("good"));
        if is_indexed {
            index(&mut store, &narrow);
        }
        assert_eq!(keys(&store.select(&narrow).unwrap()), ["good/good"]);
        let error = store.select(&resolve(&wide)).unwrap_err();
        assert!(error.to_string().contains("bad/bad"), "{error}");

        store.add_index("types", IndexFn::new(|_: &Value| ["other"]));
        let error = store.select(&narrow).unwrap_err();
        assert!(error.to_string().contains("disagree"), "{error}");
    }
}

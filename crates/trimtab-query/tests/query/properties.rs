//! Laws that hold for any query. Values come from small pools, so that terms often match.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use trimtab_query::{Filter, Path, Query, Step, Zero};

use crate::support::{TestKind, fields, labels, pod, widget};

const PATHS: &[&str] = &[
    "spec.nodeName",
    "spec.host",
    "spec.hostNetwork",
    "spec.n",
    "spec.list[].v",
    "spec.list[k=1].v",
    "metadata.name",
    "metadata.labels.a",
];
const PLAIN: &[&str] = &["", "0", "1", "2", "false", "x"];
const AWKWARD: &[&str] = &[
    " x", "x ", " ", "'x'", "a,b=c", "(x)", "\\", "=", "\n", "é\0",
];
const TOKENS: &[&str] = &[
    "a",
    "spec.nodeName",
    "metadata",
    ".",
    "[",
    "]",
    "(",
    ")",
    "'",
    "\"",
    "\\",
    "\\u{",
    "}",
    ",",
    "=",
    "!",
    "<",
    ">",
    " ",
    " in ",
    " notin ",
    "1",
    "e",
    "Ki",
    "-",
    "é",
    "\0",
    "@",
    "2030-01-01",
];

fn kinds() -> [TestKind; 2] {
    let zeros = &[("spec.n", Zero::Number), ("spec.list[].v", Zero::Number)];
    [TestKind { zeros, ..pod() }, widget()]
}

fn text() -> impl Strategy<Value = &'static str> {
    prop_oneof![3 => select(PLAIN), 1 => select(AWKWARD)]
}

fn object() -> impl Strategy<Value = Value> {
    let value = || option::weighted(0.8, text());
    (vec(value(), 5), vec((value(), value()), 0..3)).prop_map(|(v, list)| {
        let list: Vec<_> = list.iter().map(|(k, v)| json!({"k": k, "v": v})).collect();
        json!({
            "metadata": {"name": v[0], "labels": {"a": v[1]}},
            "spec": {"nodeName": v[2], "hostNetwork": v[3], "n": v[4], "list": list},
        })
    })
}

fn term() -> impl Strategy<Value = Query> {
    (0..15, select(PATHS), vec(text(), 0..3), text(), 0..3).prop_map(
        |(form, path, set, value, n)| {
            let new = Query::new();
            match form {
                0 => new.label_in("a", set),
                1 => new.label_not_in("a", set),
                2 => new.label_exists("a"),
                3 => new.label_absent("a"),
                4 => labels(&format!("a>{n}")),
                5 => labels(&format!("a<{n}")),
                6 => new.field_in(path, set),
                7 => new.field_not_in(path, set),
                8 => new.field_exists(path),
                9 => new.field_absent(path),
                10 => new.field_lt(path, n),
                11 => new.field_le(path, n),
                12 => new.field_gt(path, n),
                13 => new.field_ge(path, n),
                _ => new.fields(&format!("{path}={value}")).unwrap_or_default(),
            }
        },
    )
}

fn query() -> impl Strategy<Value = Query> {
    let all = vec(term(), 0..3).prop_map(|t| t.into_iter().fold(Query::new(), Query::and));
    vec(all, 0..3).prop_map(|any| any.into_iter().fold(Query::nothing(), Query::or))
}

fn reparsed(query: &Query) -> Query {
    let selectors = query.to_selectors().unwrap();
    let parsed = selectors
        .iter()
        .map(|s| labels(&s.labels).and(fields(&s.fields)));
    parsed.fold(Query::nothing(), Query::or)
}

fn answers(filter: &Filter, objects: &[Value]) -> Vec<bool> {
    objects.iter().map(|o| filter.matches(o).unwrap()).collect()
}

fn any_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![4 => select(TOKENS).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn printing_then_parsing_keeps_the_meaning(query in query(), objects in vec(object(), 8)) {
        for kind in kinds() {
            if let Ok(filter) = query.resolve(&kind) {
                let again = reparsed(&query).resolve(&kind).unwrap();
                prop_assert_eq!(answers(&filter, &objects), answers(&again, &objects));
            }
        }
    }

    #[test]
    fn any_text_survives_printing(a in any_text(), b in any_text(), c in any_text()) {
        let filter = Step::Where { key: (*b).into(), value: (*c).into() };
        let path: Path = [Step::Field((*a).into()), filter].into_iter().collect();
        prop_assert_eq!(path.as_str().parse::<Path>().unwrap().steps().to_vec(), path.steps());
        let query = Query::new()
            .field_eq("spec.nodeName", &a)
            .field_not_in(path.as_str(), [&b, &c])
            .field_ne(&c, &b);
        prop_assert_eq!(reparsed(&query), query);
    }

    #[test]
    fn the_servers_part_and_the_rest_equal_the_clause(query in query(), objects in vec(object(), 8)) {
        for kind in kinds() {
            for clause in query.resolve(&kind).iter().flat_map(Filter::clauses) {
                let parts = clause.for_server();
                let sent = labels(&parts.labels).and(fields(&parts.fields));
                for object in &objects {
                    let split = kind.matches(&sent, object) && parts.rest.matches(object).unwrap();
                    prop_assert_eq!(split, clause.matches(object).unwrap());
                }
            }
        }
    }

    #[test]
    fn and_and_or_combine_answers(a in query(), b in query(), object in object()) {
        let [kind, _] = kinds();
        if a.resolve(&kind).is_ok() && b.resolve(&kind).is_ok() {
            let (in_a, in_b) = (kind.matches(&a, &object), kind.matches(&b, &object));
            prop_assert_eq!(kind.matches(&a.clone().and(b.clone()), &object), in_a && in_b);
            prop_assert_eq!(kind.matches(&a.or(b), &object), in_a || in_b);
        }
    }

    #[test]
    fn an_implied_filter_matches_no_fewer_objects(
        queries in vec(prop_oneof![1 => query(), 4 => term()], 24),
        objects in vec(object(), 16),
    ) {
        let [kind, _] = kinds();
        let filters = queries.iter().filter_map(|query| query.resolve(&kind).ok());
        let filters: Vec<_> = filters.map(|f| (answers(&f, &objects), f)).collect();
        for (in_narrow, narrow) in &filters {
            for (in_wide, wide) in filters.iter().filter(|(_, wide)| narrow.implies(wide)) {
                let sound = in_narrow.iter().zip(in_wide).all(|(n, w)| n <= w);
                prop_assert!(sound, "{} does not imply {}", narrow, wide);
            }
        }
    }

    #[test]
    fn any_input_is_refused_with_a_message_or_prints_back(texts in vec(any_text(), 20), object in object()) {
        for text in texts {
            for parsed in [Query::new().labels(&text), Query::new().fields(&text)] {
                if let Ok(query) = &parsed {
                    for kind in kinds() {
                        let again = reparsed(query).resolve(&kind);
                        prop_assert_eq!(again.ok(), query.resolve(&kind).ok());
                    }
                }
                match parsed.and_then(|query| query.resolve(&pod())) {
                    Ok(filter) => prop_assert!(filter.matches(&object).is_ok()),
                    Err(error) => prop_assert!(!error.to_string().is_empty()),
                }
            }
        }
    }
}

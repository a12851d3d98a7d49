use serde_json::json;
use trimtab_query::{Error, Query, limits};

use crate::support::{fields, labels, widget};

#[test]
fn a_set_of_ten_thousand_long_values_prints_parses_and_matches() {
    let name = |n| format!("{n:0>200}");
    let query = Query::new().field_in("a", (0..10_000).map(name));
    let parsed = fields(&query.to_selectors().unwrap()[0].fields);
    assert!(widget().matches(&parsed, &json!({"a": name(9_999)})));
    assert!(!widget().matches(&parsed, &json!({"a": name(10_000)})));
}

#[test]
fn a_query_at_a_limit_is_answered() {
    let longest = format!("a={}", "x".repeat(limits::SELECTOR_BYTES - 2));
    let widest = Query::new().field_not_in("a", 0..limits::SET_VALUES);
    let sets = limits::VALUES / limits::SET_VALUES;
    for (query, matches) in [
        (fields(&longest), false),
        (fields(&"a,".repeat(limits::TERMS)), true),
        (fields(&["a"; limits::PATH_STEPS].join(".")), false),
        (
            (0..sets).fold(Query::new(), |query, _| query.and(widest.clone())),
            true,
        ),
    ] {
        assert_eq!(widget().matches(&query, &json!({"a": "x"})), matches);
    }
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let either = || labels("a").or(labels("b"));
    let new = Query::new;
    let set = format!("a in ({})", ",".repeat(limits::SET_VALUES));
    for (query, expected) in [
        (
            new().fields(&"a".repeat(limits::SELECTOR_BYTES + 1)),
            "bytes in a selector",
        ),
        (new().fields(&"a,".repeat(limits::TERMS + 1)), "terms"),
        (new().labels(&set), "values in a set"),
        (new().fields(&set), "values in a set"),
        (Ok(new().field_in("a", 0_u64..)), "values in a set"),
        (
            Ok(new().field_exists(&format!("a{}", "[]".repeat(100_000)))),
            "steps in a path",
        ),
        (
            Ok((0..64).fold(new(), |query, _| query.and(either()))),
            "terms",
        ),
        (
            Ok((0..5_000).fold(new(), |query, _| query.or(new()))),
            "alternatives",
        ),
        (
            Ok(
                (0..4).fold(new().field_in("a", 0..limits::SET_VALUES), |query, _| {
                    query.and(either())
                }),
            ),
            "values",
        ),
    ] {
        match query.and_then(|query| query.resolve(&widget())) {
            Err(Error::TooLarge { what, .. }) => assert_eq!(what, expected),
            other => panic!("too many {expected} gave {:?}", other.err()),
        }
    }
}

use serde_json::json;
use trimtab_query::{Key, Path, Query, Value, Zero, magnitude, sort_key};

use crate::support::{fields, kind, pod, widget};

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

#[test]
fn scalars_are_extracted_as_the_server_prints_them() {
    let object = json!({"a": [true, -1, 2.0, 0.5, 1e21, 1e-7, null, {}, []]});
    let values = Key::Path("a[]".parse().unwrap()).extract(&object).unwrap();
    assert_eq!(
        values[..6],
        ["true", "-1", "2", "0.5", "1e+21", "1e-7"].map(text)
    );
    assert_eq!(
        values[6..],
        [Value::Absent, Value::Composite, Value::Composite]
    );
}

#[test]
fn a_missing_list_key_means_the_same_to_a_query_and_in_a_tree() {
    let object =
        json!({"a": [{"v": "lacks"}, {"k": false, "v": "has"}, {"k": 2.0, "v": "two"}, 1]});
    let zero = |_: &Path| Some(Zero::Boolean);
    for (path, omits_zeros, expected) in [
        ("a[k=false].v", false, &["has"][..]),
        ("a[k=false].v", true, &["lacks", "has"]),
        ("a[k=].v", false, &["lacks"]),
        ("a[k=2].v", true, &["two"]),
        ("a[k=other].v", true, &[]),
    ] {
        let path: Path = path.parse().unwrap();
        let path = path.with_zeros(|key| zero(key).filter(|_| omits_zeros));
        assert_eq!(path.reach(&object), expected, "{path}");
        let values = Key::Path(path).extract(&object).unwrap();
        assert_eq!(
            values[..],
            expected.iter().map(|it| text(it)).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_larger_value_never_has_a_smaller_magnitude() {
    let numbers = "-1e2000 -9e998 -1Ki -1k -1 -1e-999 -1e-2000 0 9e-2000 1e-1001 9e-1001 1e-1000 1n 999m 1 \
                   1.0000000000000001 9 10 1k 1Ki 8Ei 9.9e998 1e999 9e999 1e2000";
    let times = "0001-01-01 1969-12-31T23:59:59.9999999Z 1970-01-01 2030-01-01T01:00:00+02:00 \
                 2030-01-01T00:00:00Z 9999-01-01";
    for ascending in [numbers, times] {
        let places: Vec<_> = ascending
            .split(' ')
            .map(|it| magnitude(it).unwrap())
            .collect();
        assert!(places.is_sorted(), "{places:?}");
    }
}

#[test]
fn sorting_puts_absent_first_then_sizes_then_times_then_text() {
    let sorted = [
        "-10",
        "-9",
        "0",
        "100m",
        "9",
        "10",
        "1k",
        "1Ki",
        "2030-01-01T01:00:00+02:00",
        "2030-01-01T00:00:00Z",
        "",
        "10a",
        "9a",
        "a",
    ];
    let values = [Value::Absent].into_iter().chain(sorted.map(text));
    let keys: Vec<_> = values.map(|value| sort_key(&[value])).collect();
    assert!(keys.is_sorted_by(|a, b| a < b), "{keys:?}");
    assert_eq!(sort_key(&[]), sort_key(&[Value::Absent]));
}

#[test]
fn a_sort_key_resolves_aliases_and_says_what_it_reads() {
    let job = Query::resolve_key("status.successful", &kind("batch/v1", "Job")).unwrap();
    assert_eq!(job.to_string(), "status.succeeded");
    assert!(!job.is_metadata());
    let source = Query::resolve_key("source", &kind("v1", "Event")).unwrap();
    assert_eq!(source.paths().len(), 2);
    assert!(
        Query::resolve_key("metadata.uid", &pod())
            .unwrap()
            .is_metadata()
    );
    assert!(Query::resolve_key("metadata.labels", &pod()).is_err());
}

#[test]
fn postings_answer_only_terms_that_no_missing_value_satisfies() {
    let wanted = |selector| {
        let clause = pod().clause(&fields(selector));
        clause.terms()[0].wanted().map(|values| values.join("|"))
    };
    assert_eq!(wanted("a in (c,b,c)").as_deref(), Some("b|c"));
    for selector in ["a=", "a!=b", "a", "a>1", "spec.hostNetwork=false"] {
        assert_eq!(wanted(selector), None, "{selector}");
    }
}

#[test]
fn a_clause_pins_only_namespaces_and_names_that_can_match() {
    let query = fields("metadata.namespace in (a,b,c,),metadata.namespace!=b,metadata.name!=x");
    let clause = widget().clause(&query);
    assert_eq!(
        (clause.namespaces(), clause.names()),
        (Some(vec!["a", "c"]), None)
    );
    let clause = widget().clause(&Query::new().namespace("").named("x"));
    assert_eq!(
        (clause.namespaces(), clause.names()),
        (Some(vec![]), Some(vec!["x"]))
    );
}

#[test]
fn a_narrower_filter_implies_a_wider_one_and_not_the_reverse() {
    let filter = |selector| fields(selector).resolve(&widget()).unwrap();
    for (narrow, wide) in [
        ("a=1,b=2", "b=2"),
        ("a=1", "a in (1,2)"),
        ("a notin (1,2)", "a!=1"),
        ("a=1", "a!=2"),
        ("a=1", "a"),
        ("a>2", "a>=2"),
        ("a<1Gi", "a<2Gi"),
        ("!a", "a!=1"),
        ("a[]=1", "a[]>0"),
        ("a", ""),
    ] {
        assert!(
            filter(narrow).implies(&filter(wide)),
            "{narrow} implies {wide}"
        );
        assert!(
            !filter(wide).implies(&filter(narrow)),
            "{wide} implies {narrow}"
        );
    }
    assert!(!filter("a[]=1").implies(&filter("a[]!=2")));
}

#[test]
fn a_set_implies_alternatives_that_share_out_its_members() {
    let either = fields("a=1,b=1").or(fields("a in (2,3)")).or(fields("c=4"));
    let either = either.resolve(&widget()).unwrap();
    for (selector, expected) in [
        ("a in (1,2,3),b=1", true),
        ("c in (1,2),b=1,a in (1,3)", true),
        ("a in (1,2)", false),
        ("a in (1,2,4),b=1", false),
        ("a in (1,2,),b=1", false),
        ("a notin (1,2),b=1", false),
    ] {
        let filter = fields(selector).resolve(&widget()).unwrap();
        assert_eq!(filter.implies(&either), expected, "{selector}");
    }
}

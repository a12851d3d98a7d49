use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};
use trimtab_query::{Error, Query};

use crate::support::{labelled, labels, pod};

#[test]
fn a_label_selector_means_what_it_means_in_kubernetes() {
    let object = labelled(json!({"env": "prod", "blank": "", "size": "010", "notin": "in"}));
    let matching = [
        "",
        " \r\n",
        "env",
        "!gone",
        "env == prod",
        "gone!=x",
        "gone!=",
        "gone notin (a)",
        "blank=",
        "blank in ()",
        "blank in (a,)",
        "blank in (a,,b)",
        "blank=,env",
        "size>9",
        "size<11",
        "notin in (in)",
        "! gone , env in(dev,prod)",
    ];
    let failing = [
        "gone",
        "!blank",
        "env=Prod",
        "gone=",
        "gone in ()",
        "env notin (prod)",
        "size=10",
        "size>10",
        "env>0",
        "gone<5",
        "env=prod,env=dev",
    ];
    for selector in matching.iter().chain(&failing) {
        let expected = matching.contains(selector);
        assert_eq!(
            pod().matches(&labels(selector), &object),
            expected,
            "{selector}"
        );
    }
}

#[test]
fn a_malformed_label_selector_is_refused_at_its_fault() {
    for (selector, position) in [
        ("env=prod,", 9),
        (",env", 0),
        ("env in prod", 7),
        ("env in (a b)", 10),
        ("env in (a", 9),
        ("!env=x", 4),
        ("env>=1", 4),
        ("env>-1", 4),
        ("env IN (a)", 4),
        ("env='a'", 4),
        ("a,Upper.io/b", 2),
        ("\0env=x", 0),
        ("env=x \0y", 6),
        ("\u{feff}env", 0),
    ] {
        match Query::new().labels(selector) {
            Err(Error::Syntax(error)) => assert_eq!(error.position(), position, "{error}"),
            other => panic!("{selector:?} gave {other:?}"),
        }
    }
}

fn convert(selector: Value) -> Result<Query, Error> {
    let selector: Option<LabelSelector> = serde_json::from_value(selector).unwrap();
    Query::new().selector(selector.as_ref())
}

#[test]
fn an_absent_selector_is_nothing_and_an_empty_one_is_everything() {
    assert!(convert(json!(null)).unwrap().is_nothing());
    assert!(convert(json!({})).unwrap().is_everything());
}

#[test]
fn a_selector_struct_keeps_every_term() {
    let query = convert(json!({"matchLabels": {"a": "1"}, "matchExpressions": [
        {"key": "a", "operator": "In", "values": ["2", ""]},
        {"key": "b", "operator": "NotIn", "values": ["3"]},
        {"key": "c", "operator": "Exists", "values": []},
        {"key": "d", "operator": "DoesNotExist"},
    ]}));
    assert_eq!(query.unwrap(), labels("a=1,a in (2,),b!=3,c,!d"));
}

#[test]
fn one_invalid_term_fails_the_whole_selector_struct() {
    for expression in [
        json!({"key": "a", "operator": "in", "values": ["x"]}),
        json!({"key": "a", "operator": "NotIn"}),
        json!({"key": "a", "operator": "Exists", "values": ["x"]}),
        json!({"key": "a", "operator": "NotIn", "values": ["x,y"]}),
        json!({"key": "a b", "operator": "DoesNotExist"}),
    ] {
        let selector = json!({"matchLabels": {"ok": "1"}, "matchExpressions": [expression]});
        assert!(convert(selector).is_err(), "{expression}");
    }
    assert!(convert(json!({"matchLabels": {"a": "-"}})).is_err());
}

#[test]
fn a_builder_keeps_a_bad_key_for_resolve_even_beside_everything_or_nothing() {
    let bad = || Query::new().label_absent("a,b");
    for query in [bad(), Query::new().or(bad()), Query::nothing().and(bad())] {
        assert!(!query.is_everything() && !query.is_nothing());
        assert!(query.to_selectors().is_err());
        assert!(matches!(
            query.resolve(&pod()),
            Err(Error::InvalidLabel { .. })
        ));
    }
}

#[test]
fn nothing_never_prints_as_everything() {
    let empty_set = Query::new().label_in("a", [""; 0]);
    for query in [Query::nothing(), Query::nothing().named("x"), empty_set] {
        assert_eq!(query.to_selectors().unwrap(), []);
        assert_eq!(query.resolve(&pod()).unwrap().to_string(), "<nothing>");
        assert!(Query::new().labels(&query.to_string()).is_err());
        assert!(Query::new().fields(&query.to_string()).is_err());
    }
}

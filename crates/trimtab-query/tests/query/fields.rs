use serde_json::json;
use trimtab_query::{Error, Key, Query, Value, Zero};

use crate::support::{TestKind, fields, kind, labelled, pod, widget};

#[test]
fn the_servers_labels_keep_their_spaces_and_quotes_and_other_terms_do_not() {
    let spaced = json!({"reason": " a ", "type": "'b'"});
    let event = kind("v1", "Event");
    event.check(
        &spaced,
        &["reason= a ", "type='b'"],
        &["reason=a", "reason = a "],
    );
    let plain = json!({"reason": "a"});
    event.check(
        &plain,
        &["reason = a ", ",=,reason==a,!=,"],
        &["reason= a "],
    );
    widget().check(&plain, &["reason= a ", "reason in ( b , a )\r\n"], &[]);
    widget().check(&spaced, &[r"reason=\ a\ ", r"type=\'b'"], &["reason= a "]);
    assert!(
        widget()
            .refusal("type='b'")
            .to_string()
            .contains("not quoted")
    );
}

#[test]
fn a_value_that_looks_like_a_set_stays_the_servers_value() {
    let object = json!({"reason": "x in (a", "type": "b)"});
    kind("v1", "Event").check(&object, &["reason=x in (a,type=b)"], &[]);
}

#[test]
fn aliases_and_defaults_apply_to_sets_too() {
    pod().check(
        &json!({"spec": {"nodeName": "n"}, "status": {"podIPs": [{"ip": "a"}]}}),
        &[
            "spec.host in (m,n)",
            "spec.hostNetwork in (false,x)",
            "status.podIPs=",
            "status.podIPs",
            "status.podIPs[].ip=a",
            "status.phase in (,x)",
        ],
        &[
            "spec.host notin (m,n)",
            "spec.hostNetwork=",
            "spec.hostNetwork",
            "status.podIPs in (a,b)",
        ],
    );
    let job = kind("batch/v1", "Job");
    job.check(
        &json!({}),
        &["status.successful in (0,1)", "status.succeeded<1"],
        &[],
    );
    job.check(
        &json!({"status": {"succeeded": 2}}),
        &["status.successful=2"],
        &[],
    );
    let event = kind("v1", "Event");
    let both = json!({"source": {"component": "a"}, "reportingComponent": "b"});
    event.check(&both, &["source=a"], &["source=b"]);
    let new = json!({"source": {"component": ""}, "reportingComponent": "b"});
    event.check(&new, &["source in (b,c)"], &["source="]);
    assert_eq!(
        fields("spec.host=n").resolve(&pod()),
        fields("spec.nodeName=n").resolve(&pod())
    );
}

#[test]
fn a_custom_kind_does_not_borrow_a_built_in_namesakes_aliases() {
    let object = json!({"spec": {"host": "h", "nodeName": "n"}});
    kind("example.com/v1", "Pod").check(&object, &["spec.host=h", "spec.hostNetwork="], &[]);
}

#[test]
fn a_missing_value_is_zero_only_where_the_kind_leaves_zeros_out() {
    let object = json!({"spec": {"n": null}, "mounts": [{"name": "m"}]});
    widget().check(
        &object,
        &["spec.n=", "!spec.n", "spec.n!=0", "mounts[ro=].name=m"],
        &["spec.n=0", "spec.n<1", "spec.n>=0", "mounts[ro=false]"],
    );
    let zeros = &[
        ("spec.n", Zero::Number),
        ("mounts[].ro", Zero::Boolean),
        ("gone[].n", Zero::Number),
    ];
    TestKind { zeros, ..pod() }.check(
        &object,
        &[
            "spec.n=0",
            "spec.n<1",
            "!spec.n",
            "mounts[].ro=false",
            "mounts[ro=false].name=m",
        ],
        &[
            "spec.n=",
            "spec.n",
            "spec.n>0",
            "gone[].n=0",
            "mounts[ro=true]",
        ],
    );
}

#[test]
fn a_positive_term_needs_any_element_and_a_negative_one_needs_all() {
    widget().check(
        &json!({"none": [], "rows": [[1], [2, 3]], "c": [
            {"status": "True", "type": "Ready"}, {"type": "Full", "status": "False"}, 7, null,
        ]}),
        &[
            "c[].status=True",
            "c[].status=False",
            "c[type=Ready].status=True",
            "c[1].type=Full",
            "c[ type = Full ].type=Full",
            "c[type=Ready]",
            "c[type=Gone].status!=True",
            "c[9].type=",
            "none",
            "!none[]",
            "none[]!=",
            "rows[][]=3",
            "rows[1][0]=2",
            "c[]=7",
        ],
        &[
            "c[].status!=True",
            "c[type=Ready].status=False",
            "c[type=Gone].status=",
            "c[0].type=Full",
            "c[type=Ready].type.x",
            "none[]=",
            "rows[0][1]",
            "c=",
            "c.type",
            "c[3]",
        ],
    );
}

#[test]
fn order_is_exact_for_numbers_quantities_and_timestamps() {
    widget().check(
        &json!({"big": 9_007_199_254_740_993_u64, "neg": -2.5, "disk": "1Gi", "cpu": "500m",
                "at": "2030-01-01T12:00:00Z", "word": "many"}),
        &[
            "big>9007199254740992",
            "big=9007199254740993",
            "neg<-2.4",
            "neg>-1e1",
            "neg=-2.5",
            "disk>1G",
            "disk>=1024Mi",
            "disk<=1073741824",
            "cpu<1",
            "cpu >= .5",
            "cpu>0",
            "cpu<1e999",
            "at>2030-01-01T12:30:00+01:00",
            "at<2030-01-01T12:00:00.000001Z",
            "at>2030-01-01",
        ],
        &[
            "big<=9007199254740992",
            "disk>1Gi",
            "cpu>0.5",
            "word>0",
            "word<=0",
            "at>0",
            "neg>=-0",
            "big>2000-01-01",
        ],
    );
}

#[test]
fn kind_and_api_version_come_from_the_dialect() {
    kind("apps/v1", "Deployment").check(
        &json!({"kind": "PartialObjectMetadata"}),
        &["kind=Deployment", "apiVersion in (apps/v1,v1)", "kind"],
        &["kind=", "kind!=Deployment", "!apiVersion"],
    );
}

#[test]
fn a_label_read_as_a_field_is_empty_when_missing() {
    let object = labelled(json!({"a.io/b": "x"}));
    let matching = [
        "metadata.labels['a.io/b']=x",
        r#"metadata.labels["a.io/b"]"#,
        "metadata.labels.c=",
    ];
    pod().check(&object, &matching, &["metadata.labels.c"]);
}

#[test]
fn a_namespace_on_a_cluster_scoped_kind_is_refused_unless_the_server_accepts_it() {
    let error = Query::new().namespace("a").resolve(&kind("v1", "Node"));
    assert!(matches!(error, Err(Error::ClusterScoped { .. })));
    let volume = kind("v1", "PersistentVolume");
    volume.check(
        &json!({}),
        &["metadata.namespace="],
        &["metadata.namespace=a"],
    );
}

#[test]
fn an_index_name_wins_over_a_path_and_needs_no_schema() {
    let indexes = &[
        "spec.owner",
        ".metadata.controller",
        "by node",
        "spec.nodeName",
    ];
    let pod = TestKind {
        indexes,
        schema: None,
        ..pod()
    };
    for (query, name) in [
        (fields("spec.owner=a"), "spec.owner"),
        (fields(".metadata.controller=a"), ".metadata.controller"),
        (fields("@'by node'=a"), "by node"),
        (Query::new().field_eq("by node", "a"), "by node"),
    ] {
        let clause = pod.clause(&query);
        let term = &clause.terms()[0];
        assert_eq!(term.key(), &Key::Index(name.into()));
        assert!(term.holds(&[Value::Text("b".into()), Value::Text("a".into())]));
        assert!(clause.matches(&json!({})).is_err());
    }
    assert_eq!(
        pod.clause(&fields("spec.nodeName=a")).for_server().fields,
        "spec.nodeName=a"
    );
}

#[test]
fn a_builders_value_is_never_parsed() {
    let value = " a,b=c\\ (d) ";
    let query = Query::new()
        .field_eq("x", value)
        .owned_by("u")
        .field_ge("n", 3);
    let owners = json!([{"uid": "t"}, {"uid": "u"}]);
    let object = json!({"x": value, "n": 3, "metadata": {"ownerReferences": owners}});
    assert!(widget().matches(&query, &object));
    assert!(!widget().matches(&query.field_lt("n", 3), &object));
}

#[test]
fn a_builders_bad_path_or_bound_is_reported_by_resolve() {
    let bad_path = Query::new()
        .field_not_in("a..b", [""; 0])
        .resolve(&widget());
    assert!(matches!(bad_path, Err(Error::Syntax(_))));
    let bad_bound = Query::new().field_gt("a", "lots").resolve(&widget());
    assert!(matches!(bad_bound, Err(Error::InvalidBound { .. })));
}

#[test]
fn a_malformed_field_selector_is_refused_at_its_fault() {
    for (selector, position) in [
        ("a=b=c", 3),
        (r"a=b\c", 3),
        ("a=b, ", 5),
        ("a..b=c", 2),
        ("a[=b]", 2),
        ("a[*]", 2),
        ("a['b=c", 2),
        ("a[b='c']", 4),
        ("a in (b", 7),
        ("a in ('b')", 6),
        ("a in (b) c", 9),
        ("a>b", 2),
        ("!a=b", 2),
        ("a like b", 2),
        ("[0]=a", 0),
        ("\u{feff}a!=b", 0),
    ] {
        match widget().refusal(selector) {
            Error::Syntax(error) => assert_eq!(error.position(), position, "{error}"),
            other => panic!("{selector:?} gave {other:?}"),
        }
    }
}

#[test]
fn a_syntax_error_draws_a_caret_and_no_control_characters() {
    let message = widget().refusal("é=\u{1b},b in c").to_string();
    let lines: Vec<_> = message.lines().skip(1).collect();
    assert_eq!(lines, ["  é=\u{fffd},b in c", "           ^"]);
}

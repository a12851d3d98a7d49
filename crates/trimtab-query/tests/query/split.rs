use trimtab_query::Query;

use crate::support::{TestKind, fields, kind, labels, pod};

fn split(kind: &TestKind, query: &Query) -> [String; 3] {
    let parts = kind.clause(query).for_server();
    [parts.labels, parts.fields, parts.rest.to_string()]
}

#[test]
fn the_server_gets_what_it_supports_and_the_rest_stays_local() {
    let query = fields("spec.host=n,status.phase notin (A,B),status.podIP in (a,b),spec.x=1")
        .and(labels("a in (2,1),!b,c>1"))
        .field_eq("metadata.labels.d", "e")
        .field_eq("metadata.labels.f", "");
    let expected = [
        "a in (1,2),!b,c>1,d=e",
        "spec.nodeName=n,status.phase!=A,status.phase!=B",
        "status.podIP in (a,b),spec.x=1,metadata.labels.f=",
    ];
    assert_eq!(split(&pod(), &query), expected);
}

#[test]
fn a_path_is_sent_under_the_servers_alias() {
    let [_, sent, _] = split(&kind("batch/v1", "Job"), &fields("status.succeeded=0"));
    assert_eq!(sent, "status.successful=0");
}

#[test]
fn a_label_value_that_the_server_would_refuse_is_never_sent() {
    let query = Query::new()
        .label_eq("a", "x,b=y")
        .label_not_in("c", ["ok", "no)"]);
    let [sent, _, rest] = split(&pod(), &query);
    assert_eq!(sent, "");
    assert_eq!(
        rest,
        r"metadata.labels.a=x\,b\=y,metadata.labels.c notin (no\),ok)"
    );
}

#[test]
fn a_label_newer_than_the_oldest_server_waits_for_the_servers_version() {
    for (minor, expected) in [(None, ""), (Some(30), ""), (Some(31), "spec.type=NodePort")] {
        let service = TestKind {
            minor,
            ..kind("v1", "Service")
        };
        assert_eq!(split(&service, &fields("spec.type=NodePort"))[1], expected);
    }
}

#[test]
fn a_set_too_long_for_a_url_stays_local_and_the_short_terms_still_go() {
    let query = Query::new()
        .label_in("a", 0..10_000)
        .field_not_in("spec.nodeName", 0..10_000);
    let parts = pod()
        .clause(&query.named("n").label_exists("b"))
        .for_server();
    assert_eq!((&*parts.labels, &*parts.fields), ("b", "metadata.name=n"));
    assert_eq!(parts.rest.terms().len(), 2);
}

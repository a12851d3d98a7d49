use serde_json::json;
use trimtab_query::{Error, Query, Schema};

use crate::support::{TestKind, fields, pod, widget};

fn tree() -> TestKind {
    let reference = |name| json!({"$ref": format!("#/components/schemas/{name}")});
    let document = json!({"openapi": "3.0.0", "components": {"schemas": {
        "Widget": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
            "properties": {"metadata": {"type": "object"}, "root": {"allOf": [reference("Branch")]}},
        },
        "Branch": {"type": "object", "properties": {
            "weight": {"type": "integer"},
            "born": {"type": "string", "format": "date-time"},
            "children": {"type": "array", "items": reference("Branch")},
            "named": {"type": "object", "additionalProperties": reference("Branch")},
            "circle": reference("Circle"),
        }},
        "Circle": reference("Circle"),
    }}});
    let schema = Schema::from_openapi(document.to_string().as_bytes(), &widget().kind);
    TestKind {
        schema: Some(schema.unwrap()),
        ..widget()
    }
}

#[test]
fn paths_through_recursive_types_are_checked_to_their_end() {
    let query = fields("root.children[weight=1].named.any.children[0].weight>1,root.circle.x");
    assert!(query.resolve(&tree()).is_ok());
    let error = tree()
        .refusal("root.children[].named.any.wieght!=1")
        .to_string();
    assert!(
        error.ends_with("did you mean root.children[].named.any.weight?"),
        "{error}"
    );
}

#[test]
fn a_refusal_says_how_to_mend_the_path() {
    for (selector, advice) in [
        (
            "root.children[wight=1]",
            "did you mean root.children[weight=1]?",
        ),
        ("root.height.x", "did you mean root.weight.x?"),
        ("nonsense", "expected one of metadata, root"),
        ("root.children.weight=1", "write root.children[].weight"),
        ("root.children.0.weight=1", "write root.children[0].weight"),
        ("metadata.finalizers!=x", "write metadata.finalizers[]"),
        ("metadata.finalizers[a=b]", "use []"),
        (
            "metadata.labels.a.io/b=x",
            "write metadata.labels['a.io/b']",
        ),
        ("metadata.Name=x", "did you mean metadata.name?"),
        ("root=x", "such as root.born"),
        ("root[]", "root is an object, not a list"),
        ("root.children[named=x]", "choose elements by a scalar"),
        ("root.born>5", "is a time"),
        ("root.weight>2030-01-01", "is a number"),
        (".root", "not with a dot"),
    ] {
        let error = tree().refusal(selector).to_string();
        assert!(error.contains(advice), "{selector}: {error}");
    }
}

#[test]
fn only_paths_outside_metadata_and_the_servers_labels_need_a_schema() {
    let pod = TestKind {
        schema: None,
        ..pod()
    };
    let query =
        fields("spec.nodeName,status.phase notin (A,B),!metadata.deletionTimestamp,kind=Pod");
    assert!(query.owned_by("u").label_exists("a").resolve(&pod).is_ok());
    assert_eq!(pod.refusal("spec.priority=1"), Error::SchemaNeeded);
    assert!(matches!(
        pod.refusal("metadata.uuid"),
        Error::UnknownField { .. }
    ));
}

#[test]
fn an_impossible_alternative_still_reports_its_unknown_field() {
    let query = Query::new().field_in("kind", ["Other"]).field_exists("rot");
    assert!(matches!(
        query.resolve(&tree()),
        Err(Error::UnknownField { .. })
    ));
}

#[test]
fn an_unpublished_kind_is_open_but_a_broken_document_is_an_error() {
    let read = |document: &str| Schema::from_openapi(document.as_bytes(), &widget().kind);
    let schema = Some(read(r#"{"openapi": "3.0.0"}"#).unwrap());
    TestKind { schema, ..widget() }.check(&json!({"a": 1}), &["a=1"], &[]);
    for document in [
        "",
        "<html>",
        r#"{"kind": "Status"}"#,
        r#"{"openapi": "3.0.0", "comp"#,
    ] {
        assert!(
            matches!(read(document), Err(Error::InvalidSchema(_))),
            "{document}"
        );
    }
}

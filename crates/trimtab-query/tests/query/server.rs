//! Published schemas and split selectors, against a real API server.

use serde_json::{Value, json};
use trimtab_query::{Error, Query, Schema};
use trimtab_testkit::{ControlPlane, eventually};

use crate::support::{TestKind, fields, kind, pod, widget};

async fn get(uri: &str) -> Result<String, String> {
    let request = http::Request::get(uri).body(Vec::new()).unwrap();
    let client = ControlPlane::shared().await.client();
    let reply = client.request_text(request).await;
    reply.map_err(|error| format!("{uri}: {error}"))
}

async fn published(kind: TestKind, group_path: &str) -> TestKind {
    let uri = format!("/openapi/v3/{group_path}");
    let document = eventually("the schema is published", || get(&uri), Result::is_ok).await;
    let schema = Schema::from_openapi(document.unwrap().as_bytes(), &kind.kind);
    TestKind {
        schema: Some(schema.unwrap()),
        ..kind
    }
}

async fn list(collection: &str, labels: &str, fields: &str) -> Vec<Value> {
    let parameters = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("labelSelector", labels), ("fieldSelector", fields)])
        .finish();
    let list = get(&format!("{collection}?{parameters}")).await.unwrap();
    let list: Value = serde_json::from_str(&list).unwrap();
    list["items"].as_array().unwrap().clone()
}

#[track_caller]
fn check_paths(kind: &TestKind, accepted: &str, refused: &[(&str, &str)]) {
    assert_eq!(fields(accepted).resolve(kind).err(), None);
    for (selector, advice) in refused {
        let error = kind.refusal(selector).to_string();
        assert!(error.contains(advice), "{selector}: {error}");
    }
}

#[tokio::test]
async fn built_in_paths_are_checked_against_the_published_schema() {
    check_paths(
        &published(pod(), "api/v1").await,
        "spec.containers[].resources.limits['a.io/gpu']>0,status.startTime<2030-01-01,\
         spec.containers[name=a].livenessProbe.httpGet.port=http,spec.nodeSelector.disk=ssd",
        &[
            ("status.phse!=Failed", "did you mean status.phase?"),
            ("spec.containers.image=x", "write spec.containers[].image"),
            ("spec.overhead.cpu.value=1", "has nothing inside it"),
        ],
    );
    let definition = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    check_paths(
        &published(definition, "apis/apiextensions.k8s.io/v1").await,
        "spec.versions[].schema.openAPIV3Schema.properties.a.properties.b.default.c=1",
        &[(
            "spec.versions[].schema.openAPIV3Schema.not.not.typ",
            "not.not.type?",
        )],
    );
}

#[tokio::test]
async fn the_metadata_fields_known_without_a_schema_are_the_published_ones() {
    let deployment = published(kind("apps/v1", "Deployment"), "apis/apps/v1").await;
    let known = |path: &str| match deployment.refusal(&format!("{path}.unknown")) {
        Error::UnknownField { known, .. } => known,
        other => panic!("{other}"),
    };
    for path in [
        "metadata",
        "metadata.ownerReferences[]",
        "metadata.managedFields[]",
    ] {
        assert_eq!(known(path), known(&format!("spec.template.{path}")));
    }
}

#[tokio::test]
async fn the_server_accepts_every_built_in_label_that_it_is_sent() {
    let reference = [
        "kind",
        "namespace",
        "name",
        "uid",
        "apiVersion",
        "resourceVersion",
        "fieldPath",
    ];
    let event = |object, more| {
        format!(
            "{} reason type {more}",
            reference.map(|f| format!("{object}.{f}")).join(" ")
        )
    };
    let pod = "spec.nodeName spec.host spec.restartPolicy spec.schedulerName spec.hostNetwork \
               spec.serviceAccountName status.phase status.podIP status.nominatedNodeName";
    for (api_version, name, labels) in [
        ("v1", "Pod", pod),
        (
            "v1",
            "Event",
            &event("involvedObject", "source reportingComponent"),
        ),
        (
            "events.k8s.io/v1",
            "Event",
            &event("regarding", "reportingController"),
        ),
        ("batch/v1", "Job", "status.succeeded metadata.namespace"),
        ("v1", "ReplicationController", "status.replicas"),
        ("v1", "Secret", "type metadata.name"),
        ("v1", "Service", "spec.type spec.clusterIP"),
        ("v1", "Node", "spec.unschedulable"),
        ("v1", "Namespace", "status.phase"),
        (
            "certificates.k8s.io/v1",
            "CertificateSigningRequest",
            "spec.signerName",
        ),
        (
            "resource.k8s.io/v1",
            "ResourceSlice",
            "spec.nodeName spec.driver",
        ),
    ] {
        let kind = TestKind {
            minor: Some(34),
            ..kind(api_version, name)
        };
        let query = labels
            .split(' ')
            .fold(Query::new(), |q, label| q.field_eq(label, "\\,= !"));
        let parts = kind.clause(&query).for_server();
        assert!(parts.rest.is_everything(), "{name} keeps {}", parts.rest);
        let root = if api_version == "v1" { "api" } else { "apis" };
        let collection = format!("/{root}/{api_version}/{}s", name.to_lowercase());
        assert!(list(&collection, "", &parts.fields).await.is_empty());
    }
}

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .spec.color}, {jsonPath: .spec.count}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              color: {type: string}
              count: {type: integer}
              port: {x-kubernetes-int-or-string: true}
              any: {x-kubernetes-preserve-unknown-fields: true}
              rows:
                type: array
                x-kubernetes-preserve-unknown-fields: true
                items: {type: object, properties: {id: {type: string}}}
              loose:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties: {id: {type: string}}
";

#[tokio::test]
async fn a_custom_resource_gives_the_same_objects_split_or_matched_locally() {
    let plane = ControlPlane::shared().await;
    let namespace = plane.namespace().await.unwrap();
    plane.apply_yaml(&namespace, WIDGETS).await.unwrap();
    for (name, labels, spec) in [
        (
            "a",
            json!({"t": ""}),
            json!({"color": " r,=\\", "count": 0}),
        ),
        ("b", json!({"t": "7"}), json!({"color": "r", "port": 80})),
        ("c", json!({}), json!({"count": 9_007_199_254_740_993_u64})),
    ] {
        let metadata = json!({"name": name, "labels": labels});
        let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec});
        plane.apply(&namespace, &object).await.unwrap();
    }
    let widget = published(widget(), "apis/example.com/v1").await;
    check_paths(
        &widget,
        "spec.port>1,spec.any=1,spec.any[].x,spec.loose.x.y,spec.rows[].x,metadata.uid=a",
        &[
            ("spec.colour=r", "spec.color?"),
            ("spec.port.x", "nothing inside"),
            ("spec.loose.id.x", "nothing inside"),
        ],
    );

    let collection = format!("/apis/example.com/v1/namespaces/{namespace}/widgets");
    let all = list(&collection, "", "").await;
    let new = Query::new;
    for (query, expected, all_sent) in [
        (fields(r"spec.color= r\,\=\\"), "a", true),
        (fields("spec.color= r"), "", true),
        (fields("spec.color = r"), "b", true),
        (fields("spec.count="), "b", true),
        (fields("spec.count notin (0,9007199254740992)"), "bc", true),
        (fields("spec.count>0"), "c", false),
        (fields("spec.port= 80"), "b", false),
        (new().label_in("t", ["", "7"]).label_ne("t", ""), "b", true),
        (new().label_ne("t", "7,t=7"), "abc", false),
        (new().label_not_in("t", 0..4_000), "ac", true),
        (new().field_not_in("spec.count", 0..1_300), "bc", true),
    ] {
        let clause = widget.clause(&query);
        let parts = clause.for_server();
        assert_eq!(parts.rest.is_everything(), all_sent, "{query}");
        let sent = list(&collection, &parts.labels, &parts.fields).await;
        for (objects, clause) in [(&all, &clause), (&sent, &parts.rest)] {
            let found = objects.iter().filter(|o| clause.matches(*o).unwrap());
            let names: String = found
                .filter_map(|o| o["metadata"]["name"].as_str())
                .collect();
            assert_eq!(names, expected, "{query}");
        }
    }
}

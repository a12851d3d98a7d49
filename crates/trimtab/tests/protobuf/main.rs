//! Our reading of the real server's protobuf, against the same server's JSON.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "test helpers")]

mod server;

use std::fmt::Debug;

use http::Method;
use k8s_openapi::{
    ByteString,
    api::{apps::v1 as apps, coordination::v1::Lease, core::v1 as core},
};
use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use server::{JSON, PROTOBUF, Served, discover, get, second_fields, send, unwrap_envelope};
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, Format, ManagedFields, Message, Table};
use trimtab_testkit::{ControlPlane, eventually};

/// These are defined outside `k8s.io/api`, so the table lacks them.
const READ_AS_JSON: [&str; 2] = ["APIService", "CustomResourceDefinition"];

#[tokio::test]
async fn json_from_protobuf_equals_the_servers_own_for_every_kind() {
    let plane = ControlPlane::shared().await;
    let client = plane.client();
    let namespace = plane.namespace().await.unwrap();
    let fixtures = fixtures(plane.url(), &namespace);
    let mut served = discover(&client).await;
    served.retain(|served| !READ_AS_JSON.contains(&served.kind.kind.as_str()));
    served.retain(|served| served.supports("create"));

    let kinds = served.iter().map(|served| &served.kind);
    let lacking: Vec<_> = kinds
        .filter(|kind| !fixtures.iter().any(|fixture| kind_of(fixture) == **kind))
        .collect();
    assert!(lacking.is_empty(), "add to fixtures.yaml: {lacking:?}");

    for fixture in &fixtures {
        let kind = kind_of(fixture);
        let served = served.iter().find(|served| served.kind == kind).unwrap();
        let url = served.url(Some(&namespace));
        if served.supports("list") {
            create(&client, &url, fixture).await;
        } else {
            compare_replies(&client, &url, fixture).await;
        }
    }
    // Whole lists bring in the server's own objects, and each fixture in the kind's other versions.
    for served in served.iter().filter(|served| served.supports("list")) {
        compare_lists(&client, served).await;
    }

    let url = format!("/api/v1/namespaces/{namespace}/pods/rich");
    send(&client, Method::DELETE, &url, JSON, None).await;
    let accept = format!("{PROTOBUF};as=PartialObjectMetadata;g=meta.k8s.io;v=v1");
    let (partial, whole) = (
        get(&client, &url, &accept).await,
        get(&client, &url, JSON).await,
    );
    let partial = checked(Table::builtin().metadata_only(), unwrap_envelope(&partial));
    let header = partial.header().unwrap();
    assert!(header.terminating);
    assert_eq!(header, Encoded::json(&whole).header().unwrap());
    assert_eq!(
        to_json(partial, &Kind::new("", "v1", "Pod")),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": parse(&whole)["metadata"]})
    );
}

fn fixtures(server: &str, namespace: &str) -> Vec<Value> {
    let key = rcgen::KeyPair::generate().unwrap();
    let request = rcgen::CertificateParams::default().serialize_request(&key);
    let request = json!(ByteString(request.unwrap().pem().unwrap().into_bytes()));
    let text = include_str!("fixtures.yaml")
        .replace("$SERVER", server)
        .replace("$NAMESPACE", namespace)
        .replace("$SIGNING_REQUEST", &request.to_string());
    serde_saphyr::from_str(&text).unwrap()
}

async fn create(client: &Client, url: &str, fixture: &Value) {
    send(client, Method::POST, url, JSON, Some(fixture)).await;
    if let Some(status) = fixture.get("status") {
        let url = format!(
            "{url}/{}/status",
            fixture["metadata"]["name"].as_str().unwrap()
        );
        let patch = json!({"status": status});
        send(client, Method::PATCH, &url, JSON, Some(&patch)).await;
    }
}

/// Reviews and bindings are not stored, so each is asked twice.
async fn compare_replies(client: &Client, url: &str, fixture: &Value) {
    let url = format!("{url}?dryRun=All");
    let protobuf = send(client, Method::POST, &url, PROTOBUF, Some(fixture)).await;
    let mut theirs = parse(&send(client, Method::POST, &url, JSON, Some(fixture)).await);
    let kind = kind_of(&theirs);
    let object = checked(message(&kind), unwrap_envelope(&protobuf));
    let mut ours = to_json(object, &kind);
    for reply in [&mut ours, &mut theirs] {
        // These two hold the time of the request.
        let metadata = reply["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| key != "creationTimestamp" && key != "managedFields");
        // The server lists rules in a different order each time.
        for path in ["/status/resourceRules", "/status/nonResourceRules"] {
            if let Some(Value::Array(rules)) = reply.pointer_mut(path) {
                rules.sort_by_key(Value::to_string);
            }
        }
    }
    assert_same(&ours, &theirs, &kind);
}

async fn compare_lists(client: &Client, served: &Served) {
    let (kind, url) = (&served.kind, served.url(None));
    let (protobuf, json) = eventually(
        "nothing changes between two lists",
        || async {
            let before = parse(&get(client, &url, JSON).await)["items"].take();
            let protobuf = get(client, &url, PROTOBUF).await;
            let after = parse(&get(client, &url, JSON).await)["items"].take();
            (before == after).then_some((protobuf, after))
        },
        Option::is_some,
    )
    .await
    .unwrap();
    let items = second_fields(unwrap_envelope(&protobuf));
    let json = json.as_array().unwrap();
    assert!(!items.is_empty() && items.len() == json.len(), "{kind}");

    for (bytes, mut theirs) in items.into_iter().zip(json.iter().cloned()) {
        let object = checked(message(kind), bytes);
        let text = theirs.to_string();
        assert_eq!(object.header(), Encoded::json(text.as_bytes()).header());
        theirs["apiVersion"] = kind.api_version().into();
        theirs["kind"] = kind.kind.as_str().into();
        assert_same(&to_json(object, kind), &theirs, kind);
        let compare_typed = match kind.kind.as_str() {
            "Pod" => assert_typed::<core::Pod>,
            "Node" => assert_typed::<core::Node>,
            "Service" => assert_typed::<core::Service>,
            "Secret" => assert_typed::<core::Secret>,
            "ConfigMap" => assert_typed::<core::ConfigMap>,
            "Deployment" => assert_typed::<apps::Deployment>,
            "ControllerRevision" => assert_typed::<apps::ControllerRevision>,
            "Lease" => assert_typed::<Lease>,
            _ => assert_typed::<Value>,
        };
        compare_typed(object, kind, theirs.to_string().as_bytes());
    }
}

fn assert_typed<T: DeserializeOwned + PartialEq + Debug>(
    object: Encoded,
    kind: &Kind,
    json: &[u8],
) {
    let ours: T = object.decode(kind, ManagedFields::Keep).unwrap();
    assert_eq!(ours, serde_json::from_slice(json).unwrap());
}

fn assert_same(ours: &Value, theirs: &Value, kind: &Kind) {
    assert!(ours == theirs, "{kind}: {}", json_patch::diff(ours, theirs));
}

fn message(kind: &Kind) -> Message {
    let message = Table::builtin().message(kind);
    assert!(message.is_some(), "the table lacks {kind}");
    message.unwrap()
}

fn checked(message: Message, bytes: &[u8]) -> Encoded<'_> {
    message.check(bytes).unwrap();
    let format = Format::Protobuf(message);
    Encoded { format, bytes }
}

fn to_json(object: Encoded, kind: &Kind) -> Value {
    parse(&serde_json::to_vec(&object.serializable(kind, ManagedFields::Keep)).unwrap())
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

fn kind_of(object: &Value) -> Kind {
    let text = |key: &str| object[key].as_str().unwrap();
    Kind::from_api_version(text("apiVersion"), text("kind"))
}

//! Queries, filters and kinds that other runtimes get wrong.

use k8s_openapi::api::apps::v1::Deployment;
use kube::core::{DynamicObject, PartialObjectMeta};

use super::*;

async fn with_pods() -> Fixture {
    let f = Fixture::new().await;
    for (name, node, phase) in [
        ("done", "n1", "Succeeded"),
        ("elsewhere", "n2", "Running"),
        ("failed", "n1", "Failed"),
        ("pending", "n1", "Pending"),
        ("running", "n1", "Running"),
    ] {
        f.put_pod(name, node, phase).await;
    }
    assert_eq!(f.client.list::<Pod>(&f.here()).await.unwrap().len(), 5);
    f.until_watches(1).await;
    f.proxy.clear();
    f
}

#[tokio::test]
async fn negated_field_terms_are_answered_from_undeclared_indexes_with_no_request() {
    let f = with_pods().await;
    let selector = "spec.nodeName=n1,status.phase!=Succeeded,status.phase!=Failed";
    let active = f.here().fields(selector).unwrap();
    let pods = f.client.list::<Pod>(&active).await.unwrap();
    assert_eq!(names(&pods), ["pending", "running"]);
    let indexes = f.status(&kind_of::<Pod>()).indexes;
    for path in ["spec.nodeName", "status.phase"] {
        assert!(indexes.iter().any(|it| it == path), "{indexes:?}");
    }
    f.put_pod("running", "n1", "Succeeded").await;
    let list = || async { names(&f.client.list::<Pod>(&active).await.unwrap()) };
    eventually("the finished Pod leaves", list, |it| it == &["pending"]).await;
    assert_eq!(f.proxy.requests().len(), 0);
}

#[tokio::test]
async fn typed_and_dynamic_reads_share_named_indexes_with_no_request() {
    let f = with_pods().await;
    let (typed, dynamic) = (f.client.of::<Pod>(), f.client.dynamic(kind_of::<Pod>()));
    dynamic.add_index("host", |pod: &DynamicObject| {
        pod.data["spec"]["nodeName"].as_str().map(str::to_owned)
    });
    for _ in 0..2 {
        typed.add_index("phase", |pod: &Pod| pod.status.clone()?.phase);
    }
    let query = f.here().fields("host=n1,phase=Running").unwrap();
    let as_typed = typed.list(&query).await.unwrap();
    let as_dynamic = dynamic.list(&query).await.unwrap();
    assert_eq!(names(&as_typed), ["running"]);
    assert_eq!(names(&as_dynamic), ["running"]);
    assert!(as_typed[0].ptr_eq(&as_dynamic[0]));
    assert_eq!(f.proxy.requests().len(), 0);
}

async fn a_filter_reaches_every_request(has_starting_version: bool) {
    let f = Fixture::with(|options| {
        options.api.page_size = 2;
        options.cache.streaming_lists = has_starting_version;
    })
    .await;
    let kind = widgets(plane().await).await;
    let put = async |name: &str, team: &str| {
        let body = json!({ "metadata": { "labels": { "team": team } } });
        f.outside.put(&kind, (&f.ns, name), body).await
    };
    let mut last = Value::Null;
    for n in 0..10 {
        last = put(&format!("w{n}"), ["ours", "theirs"][n % 2]).await;
    }
    let ours = f.here().label_eq("team", "ours");
    let mut scope = Scope::new().matching(ours.clone());
    if has_starting_version {
        scope = scope.starting_at(last["metadata"]["resourceVersion"].as_str().unwrap());
    }
    f.client.cache().declare_kind(kind.clone(), scope).unwrap();
    let objects = f.client.dynamic(kind.clone());
    let mut events = objects.subscribe(&Query::new()).within_scope();
    let replayed = names(&replay(&mut events).await);
    assert_eq!(replayed, ["w0", "w2", "w4", "w6", "w8"]);

    f.until_watches(1).await;
    f.proxy.cut(Request::is_watch);
    put("x0", "theirs").await;
    put("x1", "ours").await;
    assert_eq!(take(&mut events, 1).await, ["added x1"]);
    f.unseen(async {
        put("y0", "theirs").await;
        put("y1", "ours").await;
    })
    .await;
    assert_eq!(take(&mut events, 1).await, ["added y1"]);
    assert_eq!(objects.count(&ours).await.unwrap(), 7);
    f.until_watches(1).await;

    assert_eq!(f.status(&kind).objects, 7);
    assert!(f.proxy.count(|it| it.param("continue").is_some()) >= 2);
    assert!(f.proxy.count(is_resumption) > 0);
    let loads = f.proxy.matching(is_load);
    let is_from_version = loads[0].param("resourceVersion").is_some();
    assert_eq!(is_from_version, has_starting_version);
    for request in f.proxy.matching(|it| is_load(it) || it.is_watch()) {
        let selector = request.param("labelSelector");
        assert_eq!(selector, Some("team=ours"), "{request:?}");
    }
}

#[tokio::test]
async fn a_custom_resources_filter_reaches_pages_resumed_watches_and_relists() {
    a_filter_reaches_every_request(false).await;
}

#[tokio::test]
async fn a_custom_resources_filter_survives_a_starting_resource_version() {
    a_filter_reaches_every_request(true).await;
}

#[tokio::test]
async fn a_selector_of_expressions_alone_selects_just_its_deployments() {
    let f = Fixture::new().await;
    for (name, labels) in [
        ("api", json!({ "app": "api" })),
        ("bare", json!({})),
        ("canary", json!({ "app": "web", "canary": "" })),
        ("other", json!({ "app": "other" })),
        ("web", json!({ "app": "web" })),
    ] {
        let body = json!({ "metadata": { "labels": labels }, "spec": {
            "selector": { "matchLabels": { "a": "b" } },
            "template": { "metadata": { "labels": { "a": "b" } },
                "spec": { "containers": [{ "name": "app", "image": "app" }] } } } });
        let kind = kind_of::<Deployment>();
        f.outside.put(&kind, (&f.ns, name), body).await;
    }
    let selector = serde_json::from_value(json!({ "matchExpressions": [
        { "key": "app", "operator": "In", "values": ["web", "api"] },
        { "key": "canary", "operator": "DoesNotExist" },
    ] }))
    .unwrap();
    for client in [f.client.clone(), f.client.live()] {
        for (selector, expected) in [(Some(&selector), &["api", "web"][..]), (None, &[])] {
            let query = f.here().selector(selector).unwrap();
            let found = client.list::<Deployment>(&query).await.unwrap();
            assert_eq!(names(&found), expected);
        }
    }
}

/// Checks the handle, and the kind that each self-describing view decodes.
fn assert_is_config_map<K>(object: &Object<K>) {
    assert_eq!(*object.kind(), maps());
    let metadata = object.view::<Metadata>().decode().unwrap();
    assert_eq!(
        (&*metadata.api_version, &*metadata.kind),
        ("v1", "ConfigMap")
    );
    if object.kept().is_none() {
        let dynamic = object.view::<DynamicObject>().decode().unwrap();
        let types = dynamic.types.as_ref().unwrap();
        assert_eq!((&*types.api_version, &*types.kind), ("v1", "ConfigMap"));
        object.view::<ConfigMap>().decode().unwrap();
    }
    let partial = object.view::<PartialObjectMeta<ConfigMap>>();
    let types = partial.decode().unwrap().types.clone();
    assert_eq!(types.unwrap().kind, "ConfigMap");
}

async fn every_object_knows_its_kind<K: trimtab::View>(f: &Fixture, view: trimtab::Objects<K>) {
    f.put("listed", "1").await;
    let listed = view.list(&f.here()).await.unwrap();
    assert_is_config_map(&listed[0]);
    let mut events = view.subscribe(&f.here());
    assert_is_config_map(&replay(&mut events).await[0]);
    f.put("a", "1").await;
    f.put("a", "2").await;
    f.remove("a").await;
    for expected in ["added a", "changed a", "deleted a", "deleted listed"] {
        if expected == "deleted listed" {
            f.unseen(f.remove("listed")).await;
        }
        let event = next_event(&mut events).await;
        assert_eq!(describe(&event), expected);
        assert_is_config_map(event.object().unwrap());
        if let Event::Changed { old, .. } = &event {
            assert_is_config_map(old);
        }
    }
}

#[tokio::test]
async fn objects_in_lists_and_all_events_know_their_kind_in_every_view_and_format() {
    for is_json in [false, true] {
        let fixture = || Fixture::with(move |it| it.api.protobuf = !is_json);
        let f = fixture().await;
        every_object_knows_its_kind(&f, f.client.of::<ConfigMap>()).await;
        let f = fixture().await;
        every_object_knows_its_kind(&f, f.client.dynamic(maps())).await;
        let f = fixture().await;
        f.declare(Scope::new().metadata_only());
        every_object_knows_its_kind(&f, f.client.of::<ConfigMap>().view::<Metadata>()).await;
    }
}

#[tokio::test]
async fn a_set_is_within_selectors_that_share_out_its_members() {
    let f = Fixture::new().await;
    let [red, green] = ["red", "green"].map(|colour| f.here().label_eq("v", colour));
    f.declare(Scope::new().matching(red).matching(green).refuse_outside());
    for colour in ["blue", "green", "red"] {
        f.put(colour, colour).await;
    }
    let within = f.here().label_in("v", ["red", "green"]);
    assert_eq!(f.names(&within).await, ["green", "red"]);
    let beyond = f.here().label_in("v", ["red", "blue"]);
    assert!(f.client.list::<ConfigMap>(&beyond).await.is_err());
}

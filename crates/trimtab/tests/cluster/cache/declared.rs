//! Declared scopes are honoured, and never answer in part.

use super::*;

fn is_outside<T>(read: trimtab::Result<T>) -> bool {
    matches!(read, Err(Error::OutsideScope { .. }))
}

#[tokio::test]
async fn a_read_beyond_a_selector_goes_to_the_server() {
    let f = Fixture::new().await;
    let ours = f.here().label_eq("v", "1");
    f.declare(Scope::new().matching(ours.clone()));
    f.put("a", "1").await;
    f.put("b", "1").await;
    assert_eq!(f.names(&ours).await, ["a", "b"]);
    f.put("b", "stripped").await;
    f.until_names(&ours, &["a"]).await;
    assert_eq!(f.value("b").await.unwrap(), "stripped");
    assert_eq!(f.value("absent").await, None);
    assert_eq!(f.names(&f.here()).await, ["a", "b"]);
    assert_eq!(f.status(&maps()).objects, 1);
    let late = f.client.cache().declare::<ConfigMap>(Scope::new());
    assert!(matches!(late, Err(Error::ScopeTooLate { .. })));
}

#[tokio::test]
async fn a_read_beyond_a_strict_scope_is_refused_by_name() {
    let (f, other) = (Fixture::new().await, namespace().await);
    let scope = Scope::new().namespaces([&f.ns]).refuse_outside();
    f.declare(scope.matching(Query::new().label_eq("v", "1")));
    f.put("a", "1").await;
    f.put("b", "2").await;
    let objects = f.client.of::<ConfigMap>();
    assert_eq!(f.names(&f.here().label_eq("v", "1")).await, ["a"]);
    let within = objects.list_within_scope(&Query::new()).await.unwrap();
    assert_eq!(names(&within), ["a"]);
    assert!(is_outside(objects.get((&f.ns, "b")).await));
    assert!(is_outside(objects.list(&f.here()).await));
    assert!(is_outside(
        objects.list(&Query::new().label_eq("v", "1")).await
    ));
    assert!(is_outside(
        next_result(&mut objects.subscribe(&f.here())).await
    ));
    let error = objects.get((&other, "a")).await.unwrap_err();
    assert!(error.to_string().contains(&other), "{error}");
}

#[tokio::test]
async fn terms_that_the_server_lacks_still_limit_what_is_stored() {
    let f = Fixture::new().await;
    let ours = f.here().field_gt("data.v", 5);
    f.declare(Scope::new().matching(ours.clone()));
    f.put("a", "9").await;
    f.put("b", "1").await;
    let mut events = f.follow(&ours).await;
    f.put("a", "1").await;
    f.put("b", "9").await;
    assert_eq!(take(&mut events, 2).await, ["left a", "added b"]);
    assert_eq!(f.status(&maps()).objects, 1);
}

#[tokio::test]
async fn an_object_moves_between_two_selectors_without_a_false_delete_in_either_order() {
    for slow in ["v=1", "v=2"] {
        let f = Fixture::new().await;
        let [one, two] = ["1", "2"].map(|value| f.here().label_eq("v", value));
        let also = f.here().named("both");
        f.declare(Scope::new().matching(one.clone().or(two.clone()).or(also)));
        f.put("both", "1").await;
        f.put("moving", "1").await;
        f.put("neither", "0").await;
        let mut events = f
            .client
            .of::<ConfigMap>()
            .subscribe(&f.here())
            .within_scope();
        assert_eq!(replay(&mut events).await.len(), 2);
        f.until_watches(3).await;

        let is_slow = move |it: &Request| it.param("labelSelector") == Some(slow);
        let hold = f.proxy.rule(is_slow, Fault::Hold);
        f.put("moving", "2").await;
        assert_eq!(take(&mut events, 1).await, ["changed moving"]);
        hold.remove();
        assert_quiet(&mut events).await;
        assert_eq!(f.names(&one.or(two)).await, ["both", "moving"]);
        f.put("moving", "0").await;
        assert_eq!(take(&mut events, 1).await, ["left moving"]);
        f.remove("both").await;
        assert_eq!(take(&mut events, 1).await, ["deleted both"]);
        assert_eq!(f.status(&maps()).objects, 0);
    }
}

#[tokio::test]
async fn a_metadata_scope_fetches_no_body_and_a_typed_read_goes_to_the_server() {
    let f = Fixture::new().await;
    f.declare(Scope::new().metadata_only());
    f.put("a", "1").await;
    let metadata = f.client.of::<ConfigMap>().view::<Metadata>();
    let count = async |query: Query| metadata.count(&query).await.unwrap();
    assert_eq!(count(f.here().label_eq("v", "1")).await, 1);
    f.hold_watches(1).await;
    for request in f.proxy.matching(|it| it.resource == "configmaps") {
        assert!(request.accept.contains("PartialObjectMetadata"));
    }
    f.write("a", "2").await.unwrap();
    assert_eq!(count(f.here().label_eq("v", "2")).await, 1);
    assert_eq!(count(f.here().field_eq("data.v", "2")).await, 1);
    assert_eq!(f.value("a").await.unwrap(), "2");
}

#[derive(serde::Deserialize)]
struct Slim {
    data: std::collections::BTreeMap<String, String>,
}

#[tokio::test]
async fn a_scope_of_some_paths_cuts_objects_and_write_replies_and_refuses_other_fields() {
    let f = Fixture::new().await;
    f.declare(
        Scope::new()
            .only::<Slim>(["data.v"])
            .unwrap()
            .refuse_outside(),
    );
    let body = json!({ "data": { "v": "1", "cut": "x" } });
    f.outside.put(&maps(), (&f.ns, "a"), body.clone()).await;
    let (typed, here) = (f.client.of::<ConfigMap>(), f.here());
    let slim = typed.view::<Slim>();
    assert_eq!(slim.count(&here).await.unwrap(), 1);
    f.hold_watches(1).await;
    typed
        .apply(&named(&maps(), (&f.ns, "b"), body))
        .await
        .unwrap();
    for name in ["a", "b"] {
        let read = slim.require((&f.ns, name)).await.unwrap();
        assert_eq!(read.data.keys().collect::<Vec<_>>(), ["v"]);
    }
    let by_cut_field = slim.list(&here.clone().field_absent("data.cut")).await;
    for error in [
        by_cut_field.unwrap_err(),
        typed.list(&here).await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("does not keep"), "{error}");
    }
}

#[tokio::test]
async fn namespaces_come_and_go_and_leaving_is_no_deletion() {
    let (f, user) = Fixture::as_user("cache-namespaces").await;
    let other = namespace().await;
    for (namespace, name) in [(&f.ns, "a"), (&other, "b")] {
        f.grant(&user, namespace, &["list", "watch"]).await;
        f.put_in(namespace, name, "1").await;
    }
    let (cache, objects) = (f.client.cache(), f.client.of::<ConfigMap>());
    cache.set_namespaces([&f.ns]);
    let mut events = objects.subscribe(&Query::new()).within_scope();
    assert_eq!(names(&replay(&mut events).await), ["a"]);
    cache.set_namespaces([&f.ns, &other]);
    assert_eq!(take(&mut events, 1).await, ["added b"]);
    f.until_watches(2).await;
    cache.set_namespaces([&other]);
    assert_eq!(take(&mut events, 1).await, ["outofscope a"]);
    assert_eq!(f.until_watches(1).await[0].namespace, other);
    assert_eq!(f.names(&f.here()).await, ["a"]);
    assert_eq!(f.status(&maps()).objects, 1);
}

#[tokio::test]
async fn confining_a_cluster_wide_watch_keeps_the_objects_that_stay() {
    let (f, other) = (Fixture::new().await, namespace().await);
    let ours = Query::new().label_eq("v", &f.ns);
    f.declare(Scope::new().matching(ours.clone()));
    f.put("a", &f.ns).await;
    f.put_in(&other, "b", &f.ns).await;
    let mut events = f.client.of::<ConfigMap>().subscribe(&ours).within_scope();
    assert_eq!(replay(&mut events).await.len(), 2);
    f.client.cache().set_namespaces([&f.ns]);
    assert_eq!(take(&mut events, 1).await, ["outofscope b"]);
    f.put("c", &f.ns).await;
    assert_eq!(take(&mut events, 1).await, ["added c"]);
    assert_eq!(f.until_watches(1).await[0].namespace, f.ns);
}

#[tokio::test]
async fn a_warm_scope_keeps_its_watch_when_unused() {
    let f = Fixture::with(|options| options.cache.idle_after = A_WHILE / 10).await;
    f.declare(Scope::new().keep_warm());
    drop(f.follow(&f.here()).await);
    let watches = || async { f.status(&maps()).watches.len() };
    consistently(A_WHILE, "the watch stays", watches, |&it| it == 1).await;
}

#[tokio::test]
async fn a_subscriber_is_told_when_its_namespace_is_no_longer_cached() {
    let f = Fixture::new().await;
    let mut events = f.follow(&f.here()).await;
    f.client.cache().set_namespaces(["another"]);
    assert!(is_outside(next_result(&mut events).await));
    f.put("a", "1").await;
    f.client.cache().set_namespaces([&f.ns]);
    assert_eq!(take(&mut events, 1).await, ["added a"]);
}

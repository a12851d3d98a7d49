//! Watches follow what is read.

use k8s_openapi::api::core::v1::{ComponentStatus, Namespace, Secret};

use super::*;

#[tokio::test]
async fn a_get_of_one_secret_watches_that_name_alone() {
    let (f, kind) = (Fixture::new().await, kind_of::<Secret>());
    let put = async |name: &str, value: &str| {
        let body = json!({ "data": { "v": value } });
        f.outside.put(&kind, (&f.ns, name), body).await;
    };
    put("read", "MQ==").await;
    put("other", "MQ==").await;
    let read = || async {
        let secret = f.client.require::<Secret>((&f.ns, "read")).await.unwrap();
        secret.data.as_ref().unwrap()["v"].0.clone()
    };
    assert_eq!(read().await, b"1");
    put("read", "Mg==").await;
    eventually("the change arrives", read, |it| it == b"2").await;
    assert_eq!(f.status(&kind).objects, 1);
    for request in f.proxy.matching(|it| it.resource == "secrets") {
        assert_eq!(request.namespace, f.ns);
        assert_eq!(request.param("fieldSelector"), Some("metadata.name=read"));
    }
}

#[tokio::test]
async fn many_names_share_one_metadata_watch_and_load_no_other_body() {
    let f = Fixture::new().await;
    let all = f.put_many(60, "1").await;
    for name in &all[..50] {
        assert_eq!(f.value(name).await.unwrap(), "1");
    }
    assert_eq!(f.value("later").await, None);
    let watch = f.until_watches(1).await.remove(0);
    assert!(watch.accept.contains("PartialObjectMetadata"));

    f.put("m059", "2").await;
    f.put("m000", "2").await;
    f.remove("m020").await;
    f.put("later", "1").await;
    f.until_value("m000", Some("2")).await;
    f.until_value("m020", None).await;
    f.until_value("later", Some("1")).await;
    assert_eq!(f.status(&maps()).objects, 50);
    for request in f.proxy.matching(|it| it.resource == "configmaps") {
        let is_named = !request.name.is_empty() || request.param("fieldSelector").is_some();
        assert!(is_named || request.accept.contains("PartialObjectMetadata"));
        assert!(!all[50..].contains(&request.name) && request.namespace == f.ns);
    }
}

async fn merged() -> Fixture {
    merge_names(Fixture::new().await).await
}

/// With `m000` to `m004` read, on one merged watch.
pub(super) async fn merge_names(f: Fixture) -> Fixture {
    for name in f.put_many(5, "1").await {
        f.value(&name).await;
    }
    f.until_watches(1).await;
    f
}

#[tokio::test]
async fn merged_names_see_own_writes_and_what_an_expired_watch_missed() {
    let f = merged().await;
    f.unseen(async {
        f.write("m000", "own").await.unwrap();
        f.client.delete::<ConfigMap>((&f.ns, "m001")).await.unwrap();
        assert_eq!(f.value("m000").await.unwrap(), "own");
        assert_eq!(f.value("m001").await, None);
        f.put("m000", "theirs").await;
        f.remove("m004").await;
    })
    .await;
    f.until_value("m000", Some("theirs")).await;
    f.until_value("m004", None).await;
}

#[tokio::test]
async fn a_namespace_takes_over_from_its_names_without_an_event() {
    let f = merged().await;
    let mut events = f.follow(&f.here().named("m004")).await;
    assert_eq!(f.names(&f.here()).await.len(), 5);
    assert_eq!(f.status(&maps()).watches.len(), 1);
    f.remove("m004").await;
    assert_eq!(take(&mut events, 1).await, ["deleted m004"]);
    let watch = f.until_watches(1).await.remove(0);
    assert!(!watch.accept.contains("PartialObjectMetadata"));
}

#[tokio::test]
async fn a_wider_list_that_is_older_never_takes_a_name_back_in_time() {
    let f = Fixture::with(|options| options.cache.streaming_lists = false).await;
    f.put("changed", "1").await;
    f.put("deleted", "1").await;
    let three = ["added", "changed", "deleted"];
    let mut events = f.follow(&f.here().field_in("metadata.name", three)).await;
    f.until_watches(3).await;
    f.proxy.clear();
    let is_wide = |it: &Request| it.param("fieldSelector").is_none();
    let list = f
        .proxy
        .rule(move |it| is_wide(it) && is_load(it), Fault::Hold);
    let watch = f
        .proxy
        .rule(move |it| is_wide(it) && it.is_watch(), Fault::Hold);
    let overtake = async {
        let answered = || async { f.proxy.count(|it| is_load(it) && it.status.is_some()) };
        eventually("the list is made", answered, |&it| it == 1).await;
        f.put("added", "1").await;
        f.put("changed", "2").await;
        f.put("changed", "3").await;
        f.remove("deleted").await;
        take(&mut events, 4).await;
        list.remove();
    };
    let here = f.here();
    assert_eq!(
        tokio::join!(f.names(&here), overtake).0,
        ["added", "changed"]
    );
    assert_eq!(f.value("changed").await.unwrap(), "3");
    watch.remove();
    f.put("deleted", "reborn").await;
    assert_eq!(take(&mut events, 1).await, ["added deleted"]);
    f.until_watches(1).await;
}

#[tokio::test]
async fn a_relist_touches_only_its_own_namespace() {
    let (f, other) = (Fixture::new().await, namespace().await);
    f.put("a", "1").await;
    f.put_in(&other, "b", "1").await;
    let both = Query::new().field_in("metadata.namespace", [&f.ns, &other]);
    let mut events = f.follow(&both).await;
    let watches = f.until_watches(2).await;
    assert!(watches.iter().all(|it| !it.namespace.is_empty()));
    let ns = f.ns.clone();
    f.proxy.rule_times(1, is_resumption, Fault::Expire);
    f.proxy.cut(|it| it.namespace == ns);
    let relists = || async { f.status(&maps()).relists };
    eventually("it relists", relists, |&it| it > 0).await;
    assert_quiet(&mut events).await;
    assert_eq!(f.names(&both).await.len(), 2);
}

#[tokio::test]
async fn unused_watches_and_indexes_go_and_followed_ones_stay() {
    let f = Fixture::with(|options| options.cache.idle_after = Duration::from_millis(500)).await;
    let other = namespace().await;
    f.put("a", "1").await;
    f.put_in(&other, "b", "1").await;
    let mut events = f.follow(&f.here()).await;
    let elsewhere = Query::new().namespace(&other).label_eq("v", "1");
    assert_eq!(f.names(&elsewhere).await, ["b"]);
    let status = || async { f.status(&maps()) };
    let idle = eventually("they go", status, |it| {
        it.watches.len() + it.indexes.len() == 1
    })
    .await;
    assert_eq!(idle.objects, 1);
    assert_eq!(f.until_watches(1).await[0].namespace, f.ns);
    f.put("a", "2").await;
    assert_eq!(take(&mut events, 1).await, ["changed a"]);
    f.put_in(&other, "c", "1").await;
    assert_eq!(f.names(&elsewhere).await, ["b", "c"]);
}

#[tokio::test]
async fn a_cluster_scoped_kind_is_read_by_name_and_whole() {
    let f = Fixture::new().await;
    for name in [&*f.ns, "default", "kube-system", "kube-public"] {
        assert_eq!(
            f.client.require::<Namespace>(name).await.unwrap().name(),
            name
        );
    }
    assert!(f.client.get::<Namespace>("absent").await.unwrap().is_none());
    let all = f.client.list::<Namespace>(&Query::new()).await.unwrap();
    assert!(names(&all).contains(&f.ns));
    f.until_watches(1).await;
}

#[tokio::test]
async fn a_kind_that_cannot_be_watched_is_polled() {
    let often = |it: &mut trimtab::client::Options| it.cache.poll_interval = A_WHILE / 10;
    let f = Fixture::with(often).await;
    // The real reply would make the server probe the well-known ports of other components.
    let serve = |name: &str| {
        let list = json!({ "metadata": {}, "items": [{ "metadata": { "name": name } }] });
        let is_list = |it: &Request| it.resource == "componentstatuses";
        f.proxy.rule(is_list, Fault::Fail(Reply::json(200, list)))
    };
    let first = serve("a");
    let mut events = f.client.of::<ComponentStatus>().subscribe(&Query::new());
    assert_eq!(take(&mut events, 2).await, ["added a", "synced"]);
    assert_quiet(&mut events).await;
    serve("b");
    first.remove();
    assert_eq!(take(&mut events, 2).await, ["added b", "deleted a"]);
    assert_eq!(f.proxy.count(Request::is_watch), 0);
}

#[tokio::test]
async fn merged_names_stay_current_when_their_watches_open_and_fail_at_once() {
    let f = merged().await;
    let broken = Fault::Fail(Reply::json(200, json!("no event")));
    f.proxy.rule(Request::is_watch, broken);
    f.proxy.cut(Request::is_watch);
    f.put("m004", "2").await;
    f.until_value("m004", Some("2")).await;
}

#[tokio::test]
async fn merged_names_are_fetched_again_after_an_outage_that_may_hide_a_restore() {
    let f = merged().await;
    let mut events = f.follow(&f.here().named("m004")).await;
    let outage = f.proxy.refuse();
    next_error(&mut events).await;
    f.proxy.clear();
    outage.remove();
    let fetches = || async { f.proxy.count(|it| it.name == "m004") };
    eventually("it is fetched", fetches, |&it| it > 0).await;
    assert_quiet(&mut events).await;
}

#[tokio::test]
async fn a_list_that_outlasts_the_idle_time_is_not_dropped_under_its_reader() {
    let f = Fixture::with(|options| options.cache.idle_after = A_WHILE / 4).await;
    f.put("a", "1").await;
    f.proxy.rule(is_load, Fault::Delay(A_WHILE));
    assert_eq!(f.names(&f.here()).await, ["a"]);
}

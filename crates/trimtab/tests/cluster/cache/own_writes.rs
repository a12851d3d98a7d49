//! A client's writes are visible to its next read, while the watch is held back.

use trimtab_testkit::proxy::Rule;

use super::*;

/// With `a` at `1`, and the namespace's watch held back.
async fn held(f: Fixture) -> (Fixture, Subscription<ConfigMap>, Rule) {
    f.put("a", "1").await;
    let mut events = f.client.of().subscribe(&f.here()).within_scope();
    replay(&mut events).await;
    let hold = f.hold_watches(1).await;
    (f, events, hold)
}

async fn until_settled(f: &Fixture) {
    let count = || async { f.status(&maps()).own_writes };
    eventually("the watch has passed every write", count, |&it| it == 0).await;
}

fn generated(f: &Fixture) -> ConfigMap {
    let mut map = f.map("", "new");
    (map.metadata.name, map.metadata.generate_name) = (None, Some("made-".into()));
    map
}

#[tokio::test]
async fn gets_lists_and_indexes_see_writes_but_events_come_from_the_watch() {
    let (f, mut events, hold) = held(Fixture::new().await).await;
    let new = f.here().label_eq("v", "new");
    assert!(f.names(&new).await.is_empty());
    f.proxy.clear();
    f.write("a", "new").await.unwrap();
    let made = f.client.create(&generated(&f)).await.unwrap();
    assert_eq!(f.value("a").await.unwrap(), "new");
    assert_eq!(f.names(&new).await, ["a", made.name()]);
    assert!(f.names(&f.here().label_eq("v", "1")).await.is_empty());
    assert_eq!(f.proxy.count(|it| !it.is_write()), 0);
    assert_quiet(&mut events).await;
    // The indexes hold the own writes, which a replay must see past.
    for (value, expected) in [("1", &["added a", "synced"][..]), ("new", &["synced"])] {
        let mut late = f
            .client
            .of::<ConfigMap>()
            .subscribe(&f.here().label_eq("v", value));
        assert_eq!(take(&mut late, expected.len()).await, expected);
    }

    hold.remove();
    let expected = ["changed a".to_owned(), format!("added {}", made.name())];
    assert_eq!(take(&mut events, 2).await, expected);
    until_settled(&f).await;
}

#[tokio::test]
async fn a_filtered_cache_sees_writes_that_enter_and_leave_it() {
    let f = Fixture::new().await;
    let ours = f.here().label_eq("v", "1");
    f.declare(Scope::new().matching(ours.clone()));
    let (f, mut events, hold) = held(f).await;
    f.write("a", "2").await.unwrap();
    f.write("b", "1").await.unwrap();
    assert_eq!(f.names(&ours).await, ["b"]);
    assert_eq!(f.status(&maps()).objects, 1);
    hold.remove();
    assert_eq!(take(&mut events, 2).await, ["unknown a", "added b"]);
    until_settled(&f).await;
}

#[tokio::test]
async fn a_dry_run_and_a_reply_that_the_watch_has_passed_are_ignored() {
    let f = Fixture::new().await;
    let mut events = f.follow(&f.here()).await;
    f.client.dry_run().create(&f.map("a", "1")).await.unwrap();
    assert_eq!(f.value("a").await, None);

    let hold = f.proxy.rule(Request::is_write, Fault::Hold);
    let overtake = async {
        assert_eq!(take(&mut events, 1).await, ["added a"]);
        f.remove("a").await;
        assert_eq!(take(&mut events, 1).await, ["deleted a"]);
        hold.remove();
    };
    tokio::join!(f.write("a", "1"), overtake).0.unwrap();
    assert_eq!(f.value("a").await, None);
}

#[tokio::test]
async fn a_deleted_object_stays_gone_while_its_older_states_arrive() {
    let (f, mut events, hold) = held(Fixture::new().await).await;
    f.put("a", "2").await;
    f.put("unseen", "1").await;
    f.write("own", "1").await.unwrap();
    for name in ["a", "own", "unseen"] {
        f.client.delete::<ConfigMap>((&f.ns, name)).await.unwrap();
    }
    assert!(f.names(&f.here()).await.is_empty());
    hold.remove();
    for _ in 0..6 {
        next_event(&mut events).await;
        assert!(f.names(&f.here()).await.is_empty());
    }
    f.put("a", "reborn").await;
    f.put("unseen", "reborn").await;
    f.until_names(&f.here(), &["a", "unseen"]).await;
    until_settled(&f).await;
}

#[tokio::test]
async fn a_tombstone_gives_way_to_an_own_successor_and_to_a_later_list() {
    let (f, mut events, _) = held(Fixture::new().await).await;
    f.client.delete::<ConfigMap>((&f.ns, "a")).await.unwrap();
    f.write("a", "2").await.unwrap();
    assert_eq!(f.value("a").await.unwrap(), "2");
    f.client.delete::<ConfigMap>((&f.ns, "a")).await.unwrap();
    f.force_relist();
    assert_eq!(take(&mut events, 1).await, ["deleted a"]);
    until_settled(&f).await;
    assert_eq!(f.value("a").await, None);
}

#[tokio::test]
async fn removing_the_last_finalizer_is_a_deletion() {
    let (f, _events, _) = held(Fixture::new().await).await;
    let set = async |finalizers: Value| {
        let patch = Patch::Merge(json!({ "metadata": { "finalizers": finalizers } }));
        f.client.patch::<ConfigMap>((&f.ns, "a"), &patch).await
    };
    set(json!(["trimtab.test/hold"])).await.unwrap();
    f.client.delete::<ConfigMap>((&f.ns, "a")).await.unwrap();
    let read = f.client.list::<ConfigMap>(&f.here()).await.unwrap();
    assert!(read[0].is_terminating());
    set(Value::Null).await.unwrap();
    assert_eq!(f.value("a").await, None);
}

#[tokio::test]
async fn after_a_write_of_unknown_outcome_the_next_read_asks_the_server() {
    let (f, _events, _) = held(Fixture::new().await).await;
    f.proxy.rule(Request::is_write, Fault::LoseReply);
    f.client.create(&f.map("b", "1")).await.unwrap_err();
    assert_eq!(f.names(&f.here()).await, ["a", "b"]);
    f.client.delete::<ConfigMap>((&f.ns, "a")).await.ok();
    assert_eq!(f.value("a").await, None);
    f.client.create(&generated(&f)).await.unwrap_err();
    assert_eq!(f.names(&f.here().label_eq("v", "new")).await.len(), 1);
}

#[tokio::test]
async fn a_cancelled_write_and_a_contradicted_one_make_the_next_read_ask() {
    let (f, _events, _) = held(Fixture::new().await).await;
    f.put("b", "theirs").await;
    let taken = f.client.create(&f.map("b", "ours")).await.unwrap_err();
    assert!(taken.is_already_exists());
    assert_eq!(f.value("b").await.unwrap(), "theirs");

    f.proxy.rule(Request::is_write, Fault::Hold);
    let answered = || async {
        f.proxy
            .count(|it| it.verb == "patch" && it.status.is_some())
    };
    tokio::select! {
        _ = f.write("a", "2") => panic!("the reply was not held"),
        _ = eventually("the server has written", answered, |&it| it == 1) => {}
    }
    assert_eq!(f.value("a").await.unwrap(), "2");
}

#[tokio::test]
async fn a_write_through_another_version_is_visible() {
    let (f, v1) = (Fixture::new().await, widgets(plane().await).await);
    let v2 = Kind::new(&*v1.group, "v2", "Widget");
    let read = f.client.dynamic(v1);
    assert_eq!(read.count(&f.here()).await.unwrap(), 0);
    f.hold_watches(1).await;
    let widget = named(&v2, (&f.ns, "w"), json!({}));
    f.client.dynamic(v2).apply(&widget).await.unwrap();
    let found = read.list(&f.here()).await.unwrap();
    assert_eq!(found[0].kind().version, "v1");
}

#[tokio::test]
async fn past_the_bound_on_own_writes_reads_wait_for_a_list() {
    let (f, _events, _) = held(Fixture::with(|it| it.cache.own_writes = 2).await).await;
    for name in ["b", "c", "d", "e"] {
        f.write(name, "1").await.unwrap();
        assert!(f.status(&maps()).own_writes <= 2);
    }
    assert_eq!(f.names(&f.here()).await, ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_write_during_the_first_list_is_not_undone_by_it() {
    let f = Fixture::with(|options| options.cache.streaming_lists = false).await;
    f.put("a", "1").await;
    f.put("b", "1").await;
    f.proxy.rule(Request::is_watch, Fault::Hold);
    let hold = f.proxy.rule_times(1, is_load, Fault::Hold);
    let write = async {
        let answered = || async { f.proxy.count(|it| is_load(it) && it.status.is_some()) };
        eventually("the list is made", answered, |&it| it == 1).await;
        f.write("a", "2").await.unwrap();
        f.client.delete::<ConfigMap>((&f.ns, "b")).await.unwrap();
        hold.remove();
    };
    let here = f.here();
    assert_eq!(tokio::join!(f.names(&here), write).0, ["a"]);
    assert_eq!(f.value("a").await.unwrap(), "2");
}

#[tokio::test]
async fn a_first_list_after_an_own_write_is_consistent_despite_a_starting_version() {
    let f = Fixture::new().await;
    f.declare(Scope::new().starting_at("1"));
    f.write("a", "1").await.unwrap();
    assert_eq!(f.names(&f.here()).await, ["a"]);
    assert_eq!(f.proxy.matching(is_load)[0].param("resourceVersion"), None);
}

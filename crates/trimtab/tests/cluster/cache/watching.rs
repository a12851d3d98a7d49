//! Staying in step through broken watches, expiry and restores.

use trimtab_store::wire::Table;

use super::*;

#[tokio::test]
async fn a_cut_watch_resumes_after_its_last_event_without_a_list() {
    let f = Fixture::new().await;
    let mut events = f.follow(&f.here()).await;
    let seen = f.put("a", "1").await;
    assert_eq!(take(&mut events, 1).await, ["added a"]);
    f.hold_watches(1).await;
    f.put("a", "2").await;
    f.put("a", "3").await;
    f.proxy.clear();
    let cut_at = std::time::Instant::now();
    f.proxy.cut(Request::is_watch);
    assert_eq!(take(&mut events, 1).await, ["changed a"]);
    // After a longer gap the cache rightly lists, since the server may have been restored.
    if cut_at.elapsed() < Duration::from_secs(2) {
        assert_eq!(take(&mut events, 1).await, ["changed a"]);
        assert_eq!(f.proxy.count(is_load), 0);
        let resumed = &f.proxy.matching(is_resumption)[0];
        let version = seen["metadata"]["resourceVersion"].as_str();
        assert_eq!(resumed.param("resourceVersion"), version);
    }
    f.until_value("a", Some("3")).await;
}

#[tokio::test]
async fn a_relist_is_applied_as_a_difference() {
    let f = Fixture::new().await;
    for name in ["changed", "deleted", "recreated", "same"] {
        f.put(name, "1").await;
    }
    let mut events = f.follow(&f.here()).await;
    let same = f.client.list::<ConfigMap>(&f.here()).await.unwrap().pop();
    f.unseen(async {
        f.put("added", "1").await;
        f.put("changed", "2").await;
        f.remove("deleted").await;
        f.remove("recreated").await;
        f.put("recreated", "1").await;
    })
    .await;
    let mut taken = Vec::new();
    for _ in 0..5 {
        let event = next_event(&mut events).await;
        if let Event::Removed {
            last,
            final_state_missed,
            ..
        } = &event
        {
            assert!(final_state_missed);
            assert_eq!(last.decode().unwrap().data.as_ref().unwrap()["v"], "1");
        }
        taken.push(describe(&event));
    }
    let at = |wanted| taken.iter().position(|it| it == wanted).unwrap();
    assert!(at("deleted recreated") < at("added recreated"));
    for wanted in ["added added", "changed changed", "deleted deleted"] {
        at(wanted);
    }
    assert_quiet(&mut events).await;
    let after = f.client.list::<ConfigMap>(&f.here()).await.unwrap().pop();
    assert!(after.unwrap().ptr_eq(&same.unwrap()));
    assert!(f.status(&maps()).relists > 0);
}

#[tokio::test]
async fn a_watch_refused_with_http_410_starts_over() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    let mut events = f.follow(&f.here()).await;
    f.hold_watches(1).await;
    f.remove("a").await;
    let gone = Fault::Fail(Reply::status(410));
    f.proxy.rule_times(1, is_resumption, gone);
    f.proxy.cut(Request::is_watch);
    assert_eq!(take(&mut events, 1).await, ["deleted a"]);
    assert!(f.status(&maps()).relists > 0);
}

#[tokio::test]
async fn an_expired_page_token_or_a_cut_list_never_gives_a_partial_answer() {
    for fault in [Fault::Fail(Reply::status(410)), Fault::CutAfter(300)] {
        let f = Fixture::with(|options| {
            options.api.page_size = 2;
            options.cache.streaming_lists = false;
        })
        .await;
        let all = f.put_many(5, "1").await;
        let is_later_page = |it: &Request| it.param("continue").is_some();
        let rule = f.proxy.rule_times(1, is_later_page, fault);
        assert_eq!(f.names(&f.here()).await, all);
        assert_eq!(rule.hits(), 1);
    }
}

#[tokio::test]
async fn a_throttled_list_waits_as_long_as_it_is_told() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    let busy = Fault::Fail(Reply::status(429).retry_after(1));
    f.proxy.rule_times(1, is_load, busy);
    assert_eq!(f.names(&f.here()).await, ["a"]);
    let loads = f.proxy.matching(is_load);
    assert!(loads[1].received - loads[0].received >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_dead_connection_is_replaced() {
    let f = Fixture::with(|options| {
        options.api.watch_timeout = Duration::from_secs(1);
        options.api.silence = Duration::from_millis(500);
    })
    .await;
    let mut events = f.follow(&f.here()).await;
    let stall = || async { f.proxy.stall(|it| it.is_watch() && it.status.is_some()) };
    eventually("a watch is silenced", stall, |&count| count > 0).await;
    f.put("a", "1").await;
    assert_eq!(take(&mut events, 1).await, ["added a"]);
}

#[tokio::test]
async fn a_server_that_never_ends_the_initial_events_is_listed_instead() {
    for fault in [Fault::StallAfter(1), Fault::Fail(Reply::status(400))] {
        let f = Fixture::with(|options| options.api.silence = Duration::from_millis(500)).await;
        f.put("a", "1").await;
        let is_streaming = |it: &Request| it.param("sendInitialEvents").is_some();
        let rule = f.proxy.rule(is_streaming, fault);
        assert_eq!(f.names(&f.here()).await, ["a"]);
        assert_eq!(rule.hits(), 1);
    }
}

#[tokio::test]
async fn watches_that_open_and_fail_at_once_do_not_freeze_the_cache() {
    let f = Fixture::with(|options| options.cache.streaming_lists = false).await;
    let broken = Fault::Fail(Reply::json(200, json!("no event")));
    f.proxy.rule(Request::is_watch, broken);
    assert!(f.names(&f.here()).await.is_empty());
    f.put("a", "1").await;
    f.until_names(&f.here(), &["a"]).await;
}

#[tokio::test]
async fn watches_that_keep_failing_at_one_event_do_not_freeze_the_cache() {
    let nameless = json!({ "type": "ADDED", "object": { "metadata": {} } });
    let failure = json!({ "type": "ERROR", "object": { "status": "Failure", "code": 500 } });
    let past_the_start = Duration::from_millis(1100);
    let thaws = async |event: Value, lag: Duration| {
        let f = Fixture::with(|options| options.cache.streaming_lists = false).await;
        f.proxy.rule(Request::is_watch, Fault::Lag(lag));
        f.proxy
            .rule(Request::is_watch, Fault::Fail(Reply::events([event])));
        assert!(f.names(&f.here()).await.is_empty());
        f.put("a", "1").await;
        f.until_names(&f.here(), &["a"]).await;
    };
    tokio::join!(
        thaws(nameless, Duration::ZERO),
        thaws(failure, past_the_start)
    );
}

/// Aggregated servers with storage of their own may give a deletion no version of its own.
#[tokio::test]
async fn a_deletion_that_repeats_the_last_version_is_not_lost() {
    let f = Fixture::with(|options| options.cache.streaming_lists = false).await;
    let last = f.put("a", "1").await;
    let deleted = Reply::events([json!({ "type": "DELETED", "object": last })]);
    f.proxy
        .rule_times(1, Request::is_watch, Fault::Fail(deleted));
    let mut events = f.follow(&f.here()).await;
    assert_eq!(take(&mut events, 1).await, ["deleted a"]);
}

#[tokio::test]
async fn reads_outlast_a_short_outage_fail_in_a_long_one_and_heal() {
    for stale_after in [Duration::from_secs(600), Duration::ZERO] {
        let f = Fixture::with(|options| options.cache.stale_after = stale_after).await;
        f.put("a", "1").await;
        let mut events = f.follow(&f.here()).await;
        let outage = f.proxy.refuse();
        next_error(&mut events).await;
        f.remove("a").await;
        let read = f.client.list::<ConfigMap>(&f.here()).await;
        let state = f.status(&maps()).watches[0].state;
        if stale_after.is_zero() {
            assert!(matches!(read, Err(Error::NotSynced { .. })), "{read:?}");
            assert_eq!(state, WatchState::Failed);
        } else {
            assert_eq!(names(&read.unwrap()), ["a"]);
            assert_eq!(state, WatchState::Reconnecting);
        }
        outage.remove();
        assert_eq!(take(&mut events, 1).await, ["deleted a"]);
        let read = || f.client.get::<ConfigMap>((&f.ns, "a"));
        eventually("reads heal", read, |it| matches!(it, Ok(None)))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_read_that_cannot_load_is_not_synced_and_never_absent() {
    let f = Fixture::with(|options| options.cache.sync_timeout = A_WHILE).await;
    f.proxy.rule(is_load, Fault::Stall);
    let error = f.client.get::<ConfigMap>((&f.ns, "a")).await.unwrap_err();
    assert!(matches!(error, Error::NotSynced { .. }), "{error}");
    assert!(error.to_string().contains(&f.ns) && !error.is_not_found());
}

#[tokio::test]
async fn catching_up_makes_reads_wait_for_what_the_server_has() {
    let f = Fixture::new().await;
    assert!(f.names(&f.here()).await.is_empty());
    f.hold_watches(1).await;
    f.put("a", "1").await;
    f.client.cache().catch_up();
    assert_eq!(f.names(&f.here()).await, ["a"]);
}

#[tokio::test]
async fn a_field_first_seen_in_mid_watch_switches_to_json_and_is_not_dropped() {
    let table = Table::builtin().without_field("ConfigMap", "data");
    let f = Fixture::with(|options| options.api.protobuf_table = table).await;
    f.outside.put(&maps(), (&f.ns, "plain"), json!({})).await;
    let mut events = f.follow(&f.here()).await;
    assert!(f.status(&maps()).protobuf);
    f.put("rich", "1").await;
    assert_eq!(take(&mut events, 1).await, ["added rich"]);
    assert_eq!(f.value("rich").await.unwrap(), "1");
    assert!(!f.status(&maps()).protobuf);

    f.unseen(f.remove("rich")).await;
    assert_eq!(take(&mut events, 1).await, ["deleted rich"]);
    assert_quiet(&mut events).await;
}

#[tokio::test]
async fn a_restored_database_is_noticed_and_lost_writes_are_forgotten() {
    let plane = ControlPlane::start().await.unwrap();
    let f = Fixture::on(&plane, &plane.config(), |_| {}).await;
    let writer = Fixture::on(&plane, &plane.config(), |_| {}).await;
    f.put("kept", "old").await;
    let snapshot = plane.snapshot().await.unwrap();
    f.put_many(200, "lost").await;
    f.put("kept", "lost").await;
    let mut events = f.follow(&f.here().label_eq("v", "new")).await;
    f.hold_watches(1).await;
    f.write("own", "lost").await.unwrap();
    assert!(writer.names(&writer.here()).await.is_empty());
    writer.hold_watches(1).await;

    plane.restore(&snapshot).await.unwrap();
    // This client's watch stays silent, so only the reply to its write can tell.
    writer.write("own", "new").await.unwrap();
    assert_eq!(writer.value("own").await.unwrap(), "new");

    f.proxy.cut(Request::is_watch);
    f.put("fresh", "new").await;
    assert_eq!(take(&mut events, 1).await, ["added fresh"]);
    let here = f.here();
    let list = || async { f.client.list::<ConfigMap>(&here).await.map(|it| names(&it)) };
    let is_restored = |it: &Result<Vec<_>, _>| it.as_ref().is_ok_and(|it| it == &["fresh", "kept"]);
    eventually("lost objects go", list, is_restored)
        .await
        .unwrap();
    assert_eq!(f.value("kept").await.unwrap(), "old");
    f.write("kept", "new").await.unwrap();
    assert_eq!(f.value("kept").await.unwrap(), "new");
    assert_eq!(take(&mut events, 1).await, ["added kept"]);
}

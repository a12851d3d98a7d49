use trimtab::api::Error;
use trimtab_testkit::Fault;

use super::*;

#[tokio::test]
async fn a_watch_reports_the_selected_changes_in_every_format() {
    let f = Fixture::new().await;
    for kind in f.both_kinds().await {
        for (name, metadata_only) in [("a", false), ("b", true)] {
            let selection = Selection {
                metadata_only,
                ..f.picked(&kind).await
            };
            let mut watch = f.watch_from_now(&selection).await;
            f.put(&kind, "excluded", "yes").await;
            f.put(&kind, name, "no").await;
            f.put(&kind, name, "yes").await;
            let patch = f.request(Verb::Patch, &kind, name).await;
            f.api
                .send(patch.body(
                    "application/merge-patch+json",
                    r#"{"data":{"a":"b"}}"#.into(),
                ))
                .await
                .unwrap();
            f.put(&kind, name, "no").await;
            for what in ["added", "modified", "deleted"] {
                assert_eq!(next(&mut watch).await.unwrap(), format!("{what} {name}"));
            }
        }
    }
}

#[tokio::test]
async fn initial_events_end_with_a_bookmark() {
    let f = Fixture::new().await;
    // Events bypass the watch cache, so they stream with any etcd.
    let event = json!({ "apiVersion": "v1", "kind": "Event", "metadata": { "name": "a", "labels": { "pick": "yes" } },
        "involvedObject": { "namespace": f.namespace } });
    f.plane.apply(&f.namespace, &event).await.unwrap();
    for _ in ["protobuf", "json"] {
        for metadata_only in [false, true] {
            let selection = Selection {
                metadata_only,
                ..f.picked(&core("Event")).await
            };
            let mut watch = f
                .api
                .watch(&selection, WatchFrom::InitialEvents)
                .await
                .unwrap();
            assert_eq!(next(&mut watch).await.unwrap(), "added a");
            assert_eq!(next(&mut watch).await.unwrap(), "synced");
        }
        f.api.use_json(&core("Event"));
    }
}

#[tokio::test]
async fn a_cached_kind_streams_or_says_that_it_cannot() {
    let f = Fixture::new().await;
    for kind in f.both_kinds().await {
        let selection = f.picked(&kind).await;
        // An old API server refuses at once, and an old etcd inside the stream.
        let first = match f.api.watch(&selection, WatchFrom::InitialEvents).await {
            Ok(mut watch) => next(&mut watch).await,
            Err(error) => Err(error),
        };
        match first {
            Ok(event) => assert_eq!(event, "synced"),
            Err(error) => assert!(error.is_streaming_unsupported(), "{error}"),
        }
    }
}

#[tokio::test]
async fn a_server_without_streaming_lists_says_so() {
    let plane = ControlPlane::builder()
        .api_server_flag("--feature-gates=WatchList=false")
        .start()
        .await
        .unwrap();
    let api = Api::new(plane.config()).unwrap();
    let selection = Selection::new(
        &api.resource(&core("ConfigMap")).await.unwrap(),
        Selectors::default(),
    );
    let error = api
        .watch(&selection, WatchFrom::InitialEvents)
        .await
        .unwrap_err();
    assert!(
        error.is_streaming_unsupported() && error.is_invalid(),
        "{error}"
    );
}

#[tokio::test]
async fn a_quiet_watch_lasts_until_the_server_ends_it() {
    let f = Fixture::with(|options| {
        options.watch_timeout = Duration::from_secs(3);
        options.silence = Duration::from_secs(2);
    })
    .await;
    let mut watch = f
        .watch_from_now(&f.picked(&core("PodTemplate")).await)
        .await;
    for _ in 0..2 {
        assert_eq!(next(&mut watch).await.unwrap(), "end");
    }
}

#[tokio::test]
async fn a_dead_connection_is_noticed_even_by_a_reader_that_keeps_cancelling() {
    let f = Fixture::with(|options| {
        options.watch_timeout = Duration::from_secs(1);
        options.silence = Duration::from_millis(200);
    })
    .await;
    f.proxy.rule(|request| request.is_watch(), Fault::Hold);
    let mut watch = f.watch_from_now(&f.picked(&core("ConfigMap")).await).await;
    for _ in 0..1000 {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(20), watch.next()).await {
            assert!(
                matches!(outcome, Err(Error::TimedOut { .. })),
                "{outcome:?}"
            );
            return;
        }
    }
    panic!("the silence went unnoticed");
}

#[tokio::test]
async fn a_frame_that_is_cut_or_stalls_is_an_error() {
    let f = Fixture::with(|options| options.silence = Duration::from_millis(200)).await;
    for kind in f.both_kinds().await {
        for (name, fault) in [
            ("a", Fault::CutAfter(10_000)),
            ("b", Fault::StallAfter(10_000)),
        ] {
            f.proxy.rule_times(1, |request| request.is_watch(), fault);
            let mut watch = f.watch_from_now(&f.picked(&kind).await).await;
            f.put(&kind, name, "yes").await;
            for _ in 0..2 {
                assert!(next(&mut watch).await.is_err());
            }
        }
    }
}

#[tokio::test]
async fn a_watch_needs_the_verb_and_a_version() {
    let f = Fixture::new().await;
    let statuses = Selection::new(
        &f.resource(&core("ComponentStatus")).await,
        Selectors::default(),
    );
    assert!(!statuses.resource.supports("watch"));
    assert!(
        f.api
            .watch(&statuses, WatchFrom::After("1".to_owned()))
            .await
            .unwrap_err()
            .is_method_not_allowed()
    );
    let outcome = f
        .api
        .watch(
            &f.picked(&core("Pod")).await,
            WatchFrom::After(String::new()),
        )
        .await;
    assert!(matches!(outcome, Err(Error::BadRequest { .. })));
}

#[tokio::test]
async fn lists_and_watches_can_run_in_spawned_tasks() {
    let f = Fixture::new().await;
    f.put(&core("ConfigMap"), "a", "yes").await;
    let task = tokio::spawn(async move {
        let selection = f.picked(&f.api.find("cm").await.unwrap().kind).await;
        let mut watch = f.watch_from_now(&selection).await;
        f.put(&core("ConfigMap"), "b", "yes").await;
        (
            list(&f.api, &selection).await.unwrap().len(),
            next(&mut watch).await.unwrap(),
        )
    });
    assert_eq!(task.await.unwrap(), (2, "added b".to_owned()));
}

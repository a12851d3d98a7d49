use trimtab::api::{
    Error,
    raw::{RowObject, Rows},
};
use trimtab_testkit::{Fault, Reply};

use super::*;

#[tokio::test]
async fn every_page_keeps_the_selectors_in_every_format() {
    let f = Fixture::with(|options| options.page_size = 2).await;
    for (kind, is_json) in f.both_kinds().await.into_iter().zip([false, true]) {
        let mut selection = f.picked(&kind).await;
        assert_eq!(list(&f.api, &selection).await.unwrap(), []);
        for name in ["a", "b", "c", "excluded", "f", "g"] {
            f.put(&kind, name, "yes").await;
        }
        f.put(&kind, "d", "no").await;
        for metadata_only in [false, true] {
            f.proxy.clear();
            selection.metadata_only = metadata_only;
            let expected =
                ["a", "b", "c", "f", "g"].map(|name| (name.to_owned(), is_json && !metadata_only));
            assert_eq!(list(&f.api, &selection).await.unwrap(), expected);
            assert_eq!(
                f.proxy.count(|request| request.param("continue").is_some()),
                2
            );
        }
    }
}

#[tokio::test]
async fn a_listed_object_equals_the_servers_own_json() {
    let f = Fixture::new().await;
    for kind in f.both_kinds().await {
        let stored = f.put(&kind, "a", "yes").await;
        let version = stored["metadata"]["resourceVersion"].as_str().unwrap();
        let mut listing = f
            .api
            .list(
                &f.picked(&kind).await,
                ListFrom::AtLeast(version.to_owned()),
            )
            .await
            .unwrap();
        assert_eq!(
            decode(listing.next().await.unwrap().unwrap(), &kind),
            stored
        );
        assert!(listing.next().await.unwrap().is_none());
        assert!(listing.resource_version().parse::<u64>().unwrap() >= version.parse().unwrap());
    }
}

#[tokio::test]
async fn objects_arrive_before_the_list_ends_and_a_cut_or_silent_list_is_an_error() {
    let f = Fixture::with(|options| options.silence = Duration::from_secs(1)).await;
    for kind in f.both_kinds().await {
        for name in ["a", "b", "c"] {
            f.put(&kind, name, "yes").await;
        }
        let selection = f.picked(&kind).await;
        f.proxy
            .rule_times(1, |request| request.verb == "list", Fault::CutAfter(48_000));
        assert!(list(&f.api, &selection).await.is_err());

        f.proxy.rule_times(
            1,
            |request| request.verb == "list",
            Fault::StallAfter(48_000),
        );
        let mut listing = f.api.list(&selection, ListFrom::Now).await.unwrap();
        assert!(listing.next().await.unwrap().is_some());
        for _ in 0..2 {
            assert!(matches!(listing.next().await, Err(Error::TimedOut { .. })));
        }

        let silence = listing.next().await.unwrap_err();
        for _ in 0..3 {
            listing.restart(silence.clone()).await.unwrap();
            let first = listing.next().await.unwrap().unwrap();
            assert_eq!(first.header().unwrap().name, "a");
        }
        assert!(listing.restart(silence).await.is_err());
    }
}

#[tokio::test]
async fn a_reply_that_is_no_list_is_not_an_empty_one() {
    let f = Fixture::new().await;
    let selection = f.picked(&core("ConfigMap")).await;
    let endless = json!({ "metadata": { "continue": "again" }, "items": [] });
    for reply in [
        Reply::text(200, "Please log in"),
        Reply::json(200, json!({})),
        Reply::json(200, endless),
    ] {
        let rule = f.proxy.rule(|_| true, Fault::Fail(reply));
        assert!(matches!(
            list(&f.api, &selection).await,
            Err(Error::BadReply { .. })
        ));
        rule.remove();
    }
}

#[tokio::test]
async fn compaction_expires_page_tokens_and_watches() {
    let plane = ControlPlane::builder()
        .api_server_flag("--watch-cache=false")
        .start()
        .await
        .unwrap();
    let mut options = quick_options();
    options.page_size = 1;
    let api = Api::with_options(plane.config(), options).unwrap();
    let selection = Selection::new(
        &api.resource(&core("Namespace")).await.unwrap(),
        Selectors::default(),
    );
    plane.namespace().await.unwrap();
    let old = api.current_version(&selection).await.unwrap();
    let mut listing = api.list(&selection, ListFrom::Now).await.unwrap();
    assert!(listing.next().await.unwrap().is_some());
    for _ in 0..2 {
        plane.namespace().await.unwrap();
    }
    plane.compact().await.unwrap();

    assert!(listing.next().await.err().unwrap().is_expired());
    for _ in ["protobuf", "json"] {
        let mut watch = api
            .watch(&selection, WatchFrom::After(old.clone()))
            .await
            .unwrap();
        assert!(next(&mut watch).await.unwrap_err().is_expired());
        api.use_json(&selection.resource.kind);
    }
}

#[tokio::test]
async fn a_version_from_the_future_is_reported_without_a_retry() {
    let f = Fixture::new().await;
    let selection = f.picked(&core("ConfigMap")).await;
    let error = f
        .api
        .list(&selection, ListFrom::AtLeast("99999999999".to_owned()))
        .await
        .unwrap_err();
    assert!(error.is_version_too_large(), "{error}");
    assert_eq!(f.proxy.count(|request| request.status == Some(504)), 1);
}

#[tokio::test]
async fn tables_come_in_pages_and_can_be_watched() {
    let f = Fixture::with(|options| options.page_size = 1).await;
    for kind in f.both_kinds().await {
        for (name, pick) in [("a", "yes"), ("b", "no"), ("c", "yes")] {
            f.put(&kind, name, pick).await;
        }
        let selection = f.picked(&kind).await;
        let mut version = String::new();
        for carried in [RowObject::None, RowObject::Metadata, RowObject::Whole] {
            let (mut pages, mut names) = (f.api.rows(&selection, carried), Vec::new());
            while let Some(page) = pages.next().await.unwrap() {
                assert_eq!(page.columns[0].name, "Name");
                for row in page.rows {
                    let has_data = row
                        .object()
                        .map(|object| decode(object, &kind).get("data").is_some());
                    assert_eq!(
                        has_data,
                        (carried != RowObject::None).then_some(carried == RowObject::Whole)
                    );
                    names.push(row.cells[0].clone());
                }
                version = page.resource_version;
            }
            assert_eq!(names, ["a", "c"]);
        }
        let mut watch = f
            .api
            .watch_rows(&selection, RowObject::Metadata, &version)
            .await
            .unwrap();
        f.put(&kind, "d", "yes").await;
        let Some(WatchEvent::Added(table)) = watch.next().await.unwrap() else {
            panic!("no row was added");
        };
        assert_eq!(Rows::from_event(table).unwrap().rows[0].cells[0], "d");
    }
}

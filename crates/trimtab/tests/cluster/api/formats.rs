use trimtab_store::wire::Table;

use super::*;

async fn without_config_map_data() -> Fixture {
    Fixture::with(|options| {
        options.protobuf_table = Table::builtin().without_field("ConfigMap", "data")
    })
    .await
}

#[tokio::test]
async fn an_unknown_field_in_mid_watch_switches_the_kind_to_json_and_loses_nothing() {
    let (f, log) = (without_config_map_data().await, Log::capture());
    let kind = core("ConfigMap");
    let selection = f.picked(&kind).await;
    let mut watch = f.watch_from_now(&selection).await;
    let plain = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "a", "labels": { "pick": "yes" } } });
    let plain = f.plane.apply(&f.namespace, &plain).await.unwrap();
    let rich = f.put(&kind, "b", "yes").await;
    f.api
        .send(f.request(Verb::Delete, &kind, "a").await)
        .await
        .unwrap();

    assert_eq!(next(&mut watch).await.unwrap(), "added a");
    for _ in 0..2 {
        assert!(next(&mut watch).await.unwrap_err().is_format_changed());
    }
    let after = WatchFrom::After(
        plain["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .to_owned(),
    );
    let mut watch = f.api.watch(&selection, after).await.unwrap();
    let Some(WatchEvent::Added(object)) = watch.next().await.unwrap() else {
        panic!("the object was skipped");
    };
    assert_eq!(decode(object, &kind), rich);
    assert_eq!(log.count("fetching as JSON"), 1);
}

#[tokio::test]
async fn an_unknown_field_in_a_list_switches_that_kind_alone() {
    let f = without_config_map_data().await;
    f.put(&core("ConfigMap"), "a", "yes").await;
    let selection = f.picked(&core("ConfigMap")).await;
    assert!(
        list(&f.api, &selection)
            .await
            .unwrap_err()
            .is_format_changed()
    );
    assert_eq!(
        list(&f.api, &selection).await.unwrap(),
        [("a".to_owned(), true)]
    );
    let namespaces = Selection::new(&f.resource(&core("Namespace")).await, Selectors::default());
    assert!(!list(&f.api, &namespaces).await.unwrap()[0].1);
}

#[tokio::test]
async fn a_kind_that_the_table_lacks_is_logged_once() {
    let (f, log) = (Fixture::new().await, Log::capture_at(tracing::Level::DEBUG));
    for kind in f.both_kinds().await {
        for _ in 0..2 {
            list(&f.api, &f.picked(&kind).await).await.unwrap();
        }
    }
    assert_eq!(log.count("fetching as JSON"), 1);
}

#[tokio::test]
async fn an_empty_metadata_list_in_json_is_empty() {
    let f = Fixture::with(|options| options.protobuf = false).await;
    let selection = Selection {
        metadata_only: true,
        ..f.picked(&core("ConfigMap")).await
    };
    assert_eq!(list(&f.api, &selection).await.unwrap(), []);
    f.put(&core("ConfigMap"), "a", "yes").await;
    assert_eq!(
        list(&f.api, &selection).await.unwrap(),
        [("a".to_owned(), true)]
    );
}

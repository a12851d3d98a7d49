//! Custom kinds that come, change and go.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use super::*;

#[tokio::test]
async fn a_subscription_waits_for_its_kind_and_outlives_its_removal() {
    let (f, group) = (Fixture::new().await, "late.cache.trimtab.test");
    let kind = Kind::new(group, "v1", "Widget");
    let (objects, here) = (f.client.dynamic(kind.clone()), f.here());
    let mut events = objects.subscribe(&here);
    assert!(next_error(&mut events).await.is_no_such_kind());
    assert!(objects.list(&here).await.unwrap_err().is_no_such_kind());

    install_widgets(plane().await, group, &any_spec()).await;
    assert_eq!(take(&mut events, 1).await, ["synced"]);
    f.outside.put(&kind, (&f.ns, "a"), json!({})).await;
    assert_eq!(take(&mut events, 1).await, ["added a"]);

    let definitions = kube::Api::<CustomResourceDefinition>::all(f.outside.0.clone());
    let name = format!("widgets.{group}");
    definitions
        .delete(&name, &Default::default())
        .await
        .unwrap();
    assert_eq!(take(&mut events, 1).await, ["deleted a"]);
    let is_missing = |it: &Result<_, Error>| it.as_ref().is_err_and(Error::is_no_such_kind);
    eventually("reads say so", || objects.find((&f.ns, "a")), is_missing)
        .await
        .unwrap_err();

    install_widgets(plane().await, group, &any_spec()).await;
    f.outside.put(&kind, (&f.ns, "b"), json!({})).await;
    assert_eq!(take(&mut events, 1).await, ["added b"]);
}

#[tokio::test]
async fn a_kind_in_a_new_version_of_a_known_group_is_found() {
    let (f, group) = (Fixture::new().await, "growing.cache.trimtab.test");
    install_widgets(plane().await, group, &any_spec()).await;
    f.client.api().preferred(group, "Widget").await.unwrap();
    let mut gadgets = widget_definition(group, &any_spec()).to_string();
    for (old, new) in [
        ("widget", "gadget"),
        ("Widget", "Gadget"),
        ("v1", "v3"),
        ("v2", "v4"),
    ] {
        gadgets = gadgets.replace(old, new);
    }
    let gadgets = serde_json::from_str(&gadgets).unwrap();
    plane().await.install_crd(&gadgets).await.unwrap();
    let found = f.client.api().preferred(group, "Gadget").await.unwrap();
    let objects = f.client.dynamic(found.kind.clone());
    assert_eq!(objects.count(&f.here()).await.unwrap(), 0);
}

#[tokio::test]
async fn a_new_default_changes_cached_objects_under_the_same_version() {
    let group = "default.cache.trimtab.test";
    let spec = |size: Value| json!({ "type": "object", "properties": { "size": size } });
    let kind = install_widgets(plane().await, group, &spec(json!({ "type": "integer" }))).await;
    let (whole, by_name) = (Fixture::new().await, Fixture::new().await);
    let (ns, names) = (&whole.ns, ["a", "b", "c", "d"]);
    for name in names {
        whole
            .outside
            .put(&kind, (ns, name), json!({ "spec": {} }))
            .await;
    }
    let readers = [&whole, &by_name].map(|f| f.client.dynamic(kind.clone()));
    assert_eq!(readers[0].count(&whole.here()).await.unwrap(), 4);
    for name in names {
        readers[1].require((ns, name)).await.unwrap();
    }
    whole.hold_watches(1).await;
    by_name.hold_watches(1).await;
    install_widgets(
        plane().await,
        group,
        &spec(json!({ "type": "integer", "default": 7 })),
    )
    .await;
    let api = whole.outside.api(&kind, ns);
    let stored = || async { api.get("d").await.unwrap().data["spec"]["size"].clone() };
    eventually("the server has the default", stored, |it| *it == 7).await;
    whole.force_relist();
    by_name.force_relist();
    for reader in readers {
        let size =
            || async { reader.require((ns, "d")).await.unwrap().data["spec"]["size"].clone() };
        eventually("the cache has the default", size, |it| *it == 7).await;
    }
}

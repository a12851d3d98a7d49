//! Gets, lists, pages and indexes.

use trimtab::client::{Explanation, Paging};

use super::*;

#[tokio::test]
async fn lists_gets_and_subscriptions_follow_the_server_and_own_writes() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    assert_eq!(f.value("a").await.unwrap(), "1");
    assert_eq!(f.value("absent").await, None);
    assert_eq!(f.names(&f.here()).await, ["a"]);
    let mut events = f.follow(&f.here()).await;

    f.put("b", "1").await;
    f.until_names(&f.here().label_eq("v", "1"), &["a", "b"])
        .await;
    f.write("a", "2").await.unwrap();
    assert_eq!(f.names(&f.here().field_eq("data.v", "2")).await, ["a"]);
    f.client.delete::<ConfigMap>((&f.ns, "b")).await.unwrap();
    assert_eq!(f.value("b").await, None);
    assert_eq!(
        take(&mut events, 3).await,
        ["added b", "changed a", "deleted b"]
    );
}

#[tokio::test]
async fn all_views_share_one_watch_and_no_read_is_older_than_its_event() {
    let f = Fixture::new().await;
    let (typed, dynamic) = (f.client.of::<ConfigMap>(), f.client.dynamic(maps()));
    let mut events = typed.view::<Metadata>().subscribe(&f.here());
    replay(&mut events).await;
    for value in ["1", "2", "3"] {
        f.put("a", value).await;
        let event = next_event(&mut events).await;
        let read = dynamic.find((&f.ns, "a")).await.unwrap().unwrap();
        assert!(read.ptr_eq(event.object().unwrap()));
        assert_eq!(f.value("a").await.unwrap(), value);
    }
    f.until_watches(1).await;
}

#[tokio::test]
async fn a_query_with_one_result_examines_one_object() {
    let f = Fixture::new().await;
    f.put_many(40, "common").await;
    let owner = f.put("owner", "rare").await;
    let uid = owner["metadata"]["uid"].as_str().unwrap();
    let owners = json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid }]);
    let child = json!({ "metadata": { "ownerReferences": owners } });
    f.outside.put(&maps(), (&f.ns, "child"), child).await;
    for query in [
        f.here().label_eq("v", "rare"),
        f.here().field_eq("data.v", "rare"),
        f.here().owned_by(uid),
    ] {
        let explained = f.client.of::<ConfigMap>().explain(&query).await.unwrap();
        let Explanation::Cached(plan) = explained else {
            panic!("{query} went to the server");
        };
        assert_eq!((plan.examined, plan.matched, plan.stored), (1, 1, 42));
    }
}

#[tokio::test]
async fn readers_share_objects_and_their_decoded_values() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    let here = f.here();
    let read = async || f.client.list::<ConfigMap>(&here).await.unwrap().remove(0);
    let (first, second) = (read().await, read().await);
    assert!(first.ptr_eq(&second));
    let (first, second) = (first.decode().unwrap(), second.decode().unwrap());
    assert!(std::ptr::eq(&*first, &*second));
}

#[tokio::test]
async fn cache_and_server_give_the_same_pages_in_the_servers_order() {
    let f = Fixture::new().await;
    f.put_many(25, "1").await;
    let (api, mut expected) = (f.outside.api(&maps(), &f.ns), Vec::new());
    let mut params = kube::api::ListParams::default().limit(10);
    for _ in 0..3 {
        let page = api.list(&params).await.unwrap();
        params.continue_token = page.metadata.continue_;
        let page = page.items.into_iter().map(|it| it.metadata.name.unwrap());
        expected.push(page.collect::<Vec<_>>());
    }
    for client in [f.client.clone(), f.client.live()] {
        let (objects, mut cursor) = (client.of::<ConfigMap>(), None);
        for expected in &expected {
            let paging = Paging::new().limit(10).after(cursor);
            let page = objects.page(&f.here(), &paging).await.unwrap();
            assert_eq!((&names(&page.objects), page.total), (expected, 25));
            cursor = page.next;
        }
        assert_eq!(cursor, None);
    }
}

#[tokio::test]
async fn a_misspelt_path_is_an_error_and_matching_nothing_watches_nothing() {
    let f = Fixture::new().await;
    let misspelt = f.here().field_ne("status.phse", "Failed");
    let error = f.client.list::<Pod>(&misspelt).await.unwrap_err();
    assert!(error.to_string().contains("status.phase"), "{error}");
    assert!(f.names(&Query::nothing()).await.is_empty());
    assert_eq!(f.proxy.count(is_load), 0);
}

#[tokio::test]
async fn a_name_with_selector_syntax_in_it_is_just_a_name() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    for name in ["a,metadata.name=a", "a\\", " a", "a=b", "A", "a&b#c"] {
        assert_eq!(f.value(name).await, None, "{name}");
    }
    assert_eq!(f.value("a").await.unwrap(), "1");
}

#[derive(serde::Deserialize)]
struct Widget {
    spec: Size,
}

#[derive(serde::Deserialize)]
struct Size {
    size: u32,
}

#[tokio::test]
async fn a_malformed_object_is_a_decode_error_that_spares_the_rest_and_heals() {
    let (f, kind) = (Fixture::new().await, widgets(plane().await).await);
    let put = async |name: &str, size: Value| {
        let body = json!({ "spec": { "size": size } });
        f.outside.put(&kind, (&f.ns, name), body).await;
    };
    put("before", json!("big")).await;
    put("good", json!(1)).await;
    put("turning", json!(1)).await;
    let objects = f.client.dynamic(kind.clone()).view::<Widget>();
    let mut events = objects.subscribe(&f.here());
    assert_eq!(replay(&mut events).await.len(), 3);
    put("during", json!("big")).await;
    put("turning", json!("big")).await;
    let taken = take(&mut events, 2).await;
    assert_eq!(taken, ["added during", "changed turning"]);

    assert_eq!(objects.list(&f.here()).await.unwrap().len(), 4);
    let good = objects.require((&f.ns, "good")).await.unwrap();
    assert_eq!(good.spec.size, 1);
    objects.add_index("size", |it: &Widget| [it.spec.size.to_string()]);
    let by_index = f.here().field_eq("size", 2);
    assert!(matches!(
        objects.list(&by_index).await,
        Err(Error::Store(_))
    ));
    for name in ["before", "during", "turning"] {
        let error = objects.get((&f.ns, name)).await.unwrap_err();
        assert!(!error.is_not_found() && error.to_string().contains(name));
        put(name, json!(2)).await;
        next_event(&mut events).await;
        assert_eq!(objects.require((&f.ns, name)).await.unwrap().spec.size, 2);
    }
    assert_eq!(objects.count(&by_index).await.unwrap(), 3);
}

#[tokio::test]
async fn a_sorted_page_indexes_its_path() {
    let f = Fixture::new().await;
    for (name, value) in [("a", "9"), ("b", "10"), ("c", "2")] {
        f.put(name, value).await;
    }
    let largest = Paging::new().sort_by("data.v").descending().limit(2);
    let page = f.client.of::<ConfigMap>().page(&f.here(), &largest).await;
    assert_eq!(names(&page.unwrap().objects), ["b", "a"]);
    assert!(f.status(&maps()).indexes.contains(&"data.v".into()));
}

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Deserialize, Serialize)]
struct Slim {
    spec: Spec,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    parts: Vec<Part>,
}

#[derive(Deserialize, Serialize)]
struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    size: u32,
}

async fn widget(f: &Fixture, parts: Value) -> Kind {
    let kind = widgets(f.plane).await;
    let body = json!({ "spec": { "newer": true, "parts": parts } });
    f.outside.put(&kind, (&f.ns, "w"), body).await;
    kind
}

#[tokio::test]
async fn an_update_through_a_slim_type_keeps_the_fields_that_it_lacks_whatever_is_cached() {
    let partial = Scope::new().only::<Slim>(["spec.parts[].name", "spec.parts[].size"]);
    let as_json = Scope::new().only::<Value>(["spec.parts[].size"]).unwrap();
    let scopes = [
        Scope::new(),
        partial.unwrap().refuse_outside(),
        as_json,
        Scope::new().metadata_only(),
    ];
    for scope in scopes {
        let f = Fixture::new().await;
        let part = |name: &str, size: u32| json!({ "name": name, "size": size, "colour": name });
        let kind = widget(&f, json!([part("a", 1), part("b", 2), part("c", 3)])).await;
        f.client.cache().declare_kind(kind.clone(), scope).unwrap();
        let slim = f.client.dynamic(kind.clone()).view::<Slim>();
        let edit = |slim: &mut Slim| {
            slim.spec.parts.remove(0);
            slim.spec.parts[1].size = 9;
            slim.spec.parts.reverse();
        };
        slim.update((&f.ns, "w"), edit).await.unwrap();
        let expected = json!({ "newer": true, "parts": [part("c", 9), part("b", 2)] });
        assert_eq!(f.stored(&kind, "w").await["spec"], expected);
    }
}

#[tokio::test]
async fn an_update_is_refused_where_list_elements_cannot_be_matched() {
    let f = Fixture::new().await;
    let kind = widget(&f, json!([{ "size": 1, "x": 1 }, { "size": 2, "x": 2 }])).await;
    let edit = |slim: &mut Slim| {
        slim.spec.parts.pop();
        slim.spec.parts[0].size = 7;
    };
    let slim = f.client.dynamic(kind).view::<Slim>();
    let error = slim.update((&f.ns, "w"), edit).await.unwrap_err();
    assert!(error.to_string().contains("spec.parts"), "{error}");
    assert_eq!(f.writes(), 0);
}

#[tokio::test]
async fn an_update_that_changes_nothing_sends_nothing() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    f.client
        .update((&f.ns, "a"), |map| set(map, "v", "1"))
        .await
        .unwrap();
    assert_eq!(f.writes(), 0);
}

#[tokio::test]
async fn an_update_from_a_stale_cache_runs_again_and_keeps_the_other_change() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    f.freeze(maps()).await;
    f.put("a", "2").await;
    f.put("unseen", "1").await;
    for name in ["a", "unseen"] {
        f.client
            .update((&f.ns, name), |map| set(map, "w", "x"))
            .await
            .unwrap();
    }
    assert_eq!(
        f.stored(&maps(), "a").await["data"],
        json!({ "v": "2", "w": "x" })
    );
    assert_eq!(f.value("a").await.unwrap(), "2");
    assert_eq!(f.stored(&maps(), "unseen").await["data"]["w"], "x");
}

fn increment(map: &mut ConfigMap) {
    let count: u32 = map.data.as_ref().unwrap()["v"].parse().unwrap();
    set(map, "v", &(count + 1).to_string());
}

#[tokio::test]
async fn concurrent_updates_lose_nothing() {
    let f = Fixture::new().await;
    f.put("a", "0").await;
    let updates = (0..8).map(|_| f.client.update((&f.ns, "a"), increment));
    futures::future::try_join_all(updates).await.unwrap();
    assert_eq!(f.value("a").await.unwrap(), "8");
}

#[tokio::test]
async fn an_update_that_may_have_been_applied_is_not_run_again() {
    let f = Fixture::new().await;
    f.put("a", "0").await;
    f.proxy.rule_times(1, Request::is_write, Fault::LoseReply);
    let error = f.client.update((&f.ns, "a"), increment).await.unwrap_err();
    assert!(error.is_outcome_unknown(), "{error}");
    assert_eq!(f.value("a").await.unwrap(), "1");
}

#[tokio::test]
async fn an_update_of_an_object_spares_its_successor() {
    let f = Fixture::new().await;
    let first = f.write("a", "0").await.unwrap();
    f.freeze(maps()).await;
    f.remove("a").await;
    f.put("a", "5").await;
    assert!(
        f.client
            .update(&first, increment)
            .await
            .unwrap_err()
            .is_not_found()
    );
    assert_eq!(f.stored(&maps(), "a").await["data"]["v"], "5");
}

#[tokio::test]
async fn a_replace_is_conditional_only_if_it_names_a_version() {
    let f = Fixture::new().await;
    assert!(
        f.client
            .replace(&f.map("a", "0"))
            .await
            .unwrap_err()
            .is_not_found()
    );
    f.put("a", "1").await;
    let mut read = ConfigMap::clone(&f.client.require((&f.ns, "a")).await.unwrap());
    set(&mut read, "w", "x");
    f.client.replace(&read).await.unwrap();
    assert_eq!(f.stored(&maps(), "a").await["data"]["w"], "x");
    assert!(f.client.replace(&read).await.unwrap_err().is_conflict());
    f.client.replace(&f.map("a", "3")).await.unwrap();
    assert_eq!(f.stored(&maps(), "a").await["data"], json!({ "v": "3" }));
}

#[tokio::test]
async fn a_replace_keeps_the_fields_that_the_type_lacks() {
    #[derive(Deserialize, Serialize)]
    struct LabelsOnly {
        metadata: kube::core::ObjectMeta,
    }
    let f = Fixture::new().await;
    f.put("a", "1").await;
    let mut metadata = f.map("a", "1").metadata;
    metadata.labels = None;
    let slim = f.client.dynamic(maps()).view();
    slim.replace(&LabelsOnly { metadata }).await.unwrap();
    let stored = f.stored(&maps(), "a").await;
    assert_eq!(stored["metadata"]["labels"], Value::Null);
    assert_eq!(stored["data"]["v"], "1");
}

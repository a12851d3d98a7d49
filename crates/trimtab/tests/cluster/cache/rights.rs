//! Missing rights are prompt, local errors that heal.

use super::*;

async fn until_listed(f: &Fixture, query: &Query, count: usize) {
    let objects = f.client.of::<ConfigMap>();
    let is_whole = |it: &trimtab::Result<usize>| it.as_ref().ok() == Some(&count);
    eventually("the read heals", || objects.count(query), is_whole)
        .await
        .unwrap();
}

#[tokio::test]
async fn with_only_get_a_get_goes_live_and_a_list_names_what_is_missing() {
    let (f, user) = Fixture::as_user("cache-only-get").await;
    f.put("a", "1").await;
    let refused = f.client.get::<ConfigMap>((&f.ns, "a")).await;
    assert!(refused.unwrap_err().is_forbidden());
    f.grant(&user, &f.ns, &["get"]).await;
    for value in ["2", "3"] {
        f.put("a", value).await;
        assert_eq!(f.value("a").await.unwrap(), value);
    }
    let error = f.client.list::<ConfigMap>(&f.here()).await.unwrap_err();
    let text = error.to_string();
    assert!(error.is_forbidden() && text.contains("configmaps") && text.contains(&f.ns));
    assert!(text.contains("cannot list") || text.contains("cannot watch"));

    f.grant(&user, &f.ns, &["list", "watch"]).await;
    until_listed(&f, &f.here(), 1).await;
    f.until_watches(1).await;
    assert_eq!(f.value("a").await.unwrap(), "3");
}

#[tokio::test]
async fn the_right_to_list_without_the_right_to_watch_is_reported() {
    let plane = plane().await;
    let user = plane.user("cache-only-list").unwrap();
    let f = Fixture::on(plane, &user.config(), |it| it.cache.streaming_lists = false).await;
    f.grant(&user, &f.ns, &["list"]).await;
    let here = f.here();
    let read = || f.client.list::<ConfigMap>(&here);
    let error = eventually("it fails", read, Result::is_err)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("cannot watch"), "{error}");
    consistently(A_WHILE, "it keeps failing", read, Result::is_err).await;
    f.grant(&user, &f.ns, &["watch"]).await;
    until_listed(&f, &here, 0).await;
}

#[tokio::test]
async fn a_forbidden_namespace_is_reported_while_the_others_work() {
    let (f, user) = Fixture::as_user("cache-one-namespace").await;
    let closed = namespace().await;
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    f.put_in(&closed, "b", "1").await;
    f.client.cache().set_namespaces([&f.ns, &closed]);
    let objects = f.client.of::<ConfigMap>();
    let mut events = objects.subscribe(&Query::new()).within_scope();
    let error = next_error(&mut events).await;
    assert!(error.is_forbidden() && error.to_string().contains(&closed));
    f.put("a", "1").await;
    assert_eq!(take(&mut events, 1).await, ["added a"]);
    assert_eq!(f.names(&f.here()).await, ["a"]);
    let across = objects.list_within_scope(&Query::new()).await;
    assert!(across.unwrap_err().to_string().contains(&closed));

    f.grant(&user, &closed, &["list", "watch"]).await;
    assert_eq!(take(&mut events, 2).await, ["added b", "synced"]);
    let across = objects.list_within_scope(&Query::new()).await;
    assert_eq!(across.unwrap().len(), 2);
}

#[tokio::test]
async fn a_forbidden_cluster_wide_read_does_not_block_a_namespace() {
    let (f, user) = Fixture::as_user("cache-not-cluster").await;
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    let wide = f.client.list::<ConfigMap>(&Query::new()).await;
    assert!(wide.unwrap_err().is_forbidden());
    assert!(f.names(&f.here()).await.is_empty());
    f.put("a", "1").await;
    f.until_names(&f.here(), &["a"]).await;
}

#[tokio::test]
async fn names_merge_once_the_namespace_may_be_watched() {
    let (f, user) = Fixture::as_user("cache-late-merge").await;
    f.grant(&user, &f.ns, &["get"]).await;
    for name in f.put_many(6, "1").await {
        assert_eq!(f.value(&name).await.unwrap(), "1");
    }
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    let watches = || async { f.status(&maps()).watches };
    eventually("all names are merged", watches, |all| {
        all.iter()
            .all(|it| it.is_merged && it.state == WatchState::Synced)
    })
    .await;
    f.put("m005", "2").await;
    f.until_value("m005", Some("2")).await;
}

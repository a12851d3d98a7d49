//! No read goes back in time, in whatever order lists, watches and replies arrive.

use trimtab_testkit::proxy::Rule;

use super::{on_demand::merge_names, *};

async fn without_streaming() -> Fixture {
    Fixture::with(|options| options.cache.streaming_lists = false).await
}

fn is_wide(request: &Request) -> bool {
    request.name.is_empty() && request.param("fieldSelector").is_none()
}

async fn until_answered(f: &Fixture, chosen: fn(&Request) -> bool) {
    let count = || async { f.proxy.count(|it| chosen(it) && it.status == Some(200)) };
    eventually("the server has answered", count, |&it| it > 0).await;
}

/// Lists the namespace, with `changes` between the server's answer and its arrival.
async fn overtaken_list(f: &Fixture, changes: impl Future<Output = ()>) -> Vec<String> {
    f.proxy.clear();
    let is_wide_load = |it: &Request| is_wide(it) && is_load(it);
    let list = f.proxy.rule_times(1, is_wide_load, Fault::Hold);
    let overtake = async {
        until_answered(f, is_wide_load).await;
        changes.await;
        list.remove();
    };
    let here = f.here();
    tokio::join!(f.names(&here), overtake).0
}

/// Lets the watch bring an object's earlier states after the reply to its deletion, and the
/// deletion later still.
fn delay_deletions(f: &Fixture) -> Rule {
    let is_delete = |it: &Request| it.verb == "delete";
    f.proxy.rule(is_delete, Fault::Delay(A_WHILE));
    f.proxy.rule(Request::is_watch, Fault::Lag(3 * A_WHILE))
}

#[tokio::test]
async fn a_deleted_object_stays_gone_while_it_leaves_and_enters_a_filtered_watch() {
    let f = Fixture::new().await;
    let ours = f.here().label_eq("v", "1");
    f.declare(Scope::new().matching(ours.clone()));
    f.put("a", "1").await;
    let mut events = f.follow(&ours).await;
    delay_deletions(&f);
    f.put("a", "2").await;
    f.put("a", "1").await;
    f.client.delete::<ConfigMap>((&f.ns, "a")).await.unwrap();
    assert_eq!(take(&mut events, 2).await, ["unknown a", "added a"]);
    assert!(f.names(&ours).await.is_empty());
}

#[tokio::test]
async fn a_late_look_up_does_not_undo_a_later_deletion() {
    let f = Fixture::new().await;
    let mut events = f.follow(&f.here()).await;
    // The look-up has to be ahead of the watch.
    f.put_in(&namespace().await, "other", "1").await;
    f.proxy.rule_times(1, Request::is_write, Fault::Disconnect);
    f.client.create(&f.map("a", "lost")).await.unwrap_err();
    f.proxy.clear();
    let look_up = f.proxy.rule(is_load, Fault::Hold);
    let overtake = async {
        until_answered(&f, is_load).await;
        delay_deletions(&f);
        f.write("a", "1").await.unwrap();
        f.client.delete::<ConfigMap>((&f.ns, "a")).await.unwrap();
        look_up.remove();
    };
    tokio::join!(f.value("a"), overtake);
    assert_eq!(take(&mut events, 1).await, ["added a"]);
    assert_eq!(f.value("a").await, None);
}

#[tokio::test]
async fn a_wider_watch_does_not_revive_a_merged_name() {
    let f = merge_names(without_streaming().await).await;
    let mut events = f.follow(&f.here().named("m004")).await;
    overtaken_list(&f, async {
        let fetch = f.proxy.rule(|it| it.name == "m004", Fault::Stall);
        f.put("m004", "2").await;
        eventually("it is fetched", || async { fetch.hits() }, |&it| it > 0).await;
        f.hold_watches(1).await;
        f.put("m004", "3").await;
        f.remove("m004").await;
        fetch.remove();
        assert_eq!(take(&mut events, 1).await, ["deleted m004"]);
    })
    .await;
    let reborn = f.put("m004", "reborn").await;
    let next = next_event(&mut events).await;
    assert_eq!(next.object().unwrap().uid(), reborn["metadata"]["uid"]);
}

#[tokio::test]
async fn a_wider_list_does_not_revive_what_a_dropped_watch_saw_deleted() {
    let f = without_streaming().await;
    f.put("a", "1").await;
    let mut events = f.follow(&f.here().named("a")).await;
    f.proxy.rule(|it| is_wide(it) && it.is_watch(), Fault::Hold);
    let names = overtaken_list(&f, async {
        f.remove("a").await;
        assert_eq!(take(&mut events, 1).await, ["deleted a"]);
        drop(events);
    });
    assert!(names.await.is_empty());
}

#[tokio::test]
async fn a_filtered_watch_does_not_undo_a_get_that_the_server_answered() {
    let f = Fixture::new().await;
    let ours = f.here().label_exists("v");
    f.declare(Scope::new().matching(ours.clone()));
    f.names(&ours).await;
    f.hold_watches(1).await;
    f.put("a", "1").await;
    assert_eq!(f.value("a").await.unwrap(), "1");
    assert_eq!(f.names(&ours).await, ["a"]);
}

#[tokio::test]
async fn the_list_after_a_grant_does_not_undo_a_get_that_the_server_answered() {
    let plane = plane().await;
    let user = plane.user("cache-granted-in-order").unwrap();
    let f = Fixture::on(plane, &user.config(), |it| it.cache.streaming_lists = false).await;
    f.grant(&user, &f.ns, &["get"]).await;
    f.put("a", "1").await;
    assert_eq!(f.value("a").await.unwrap(), "1");

    let gate = f.proxy.rule(is_load, Fault::Stall);
    eventually("it retries", || async { gate.hits() }, |&it| it > 0).await;
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    let list = f.proxy.rule(is_load, Fault::Hold);
    f.proxy.rule(Request::is_watch, Fault::Hold);
    gate.remove();
    until_answered(&f, is_load).await;
    f.put("a", "2").await;
    assert_eq!(f.value("a").await.unwrap(), "2");

    list.remove();
    let state = || async { f.status(&maps()).watches[0].state };
    eventually("it heals", state, |&it| it == WatchState::Synced).await;
    assert_eq!(f.value("a").await.unwrap(), "2");
}

#[tokio::test]
async fn an_object_that_changes_selectors_between_their_lists_is_not_missed() {
    let f = without_streaming().await;
    let [one, two] = ["1", "2"].map(|value| f.here().label_eq("v", value));
    f.declare(Scope::new().matching(one.clone()).matching(two.clone()));
    f.put("a", "2").await;
    f.proxy.rule(Request::is_watch, Fault::Hold);
    let is_second = |it: &Request| it.param("labelSelector") == Some("v=2");
    let second = f.proxy.rule(is_second, Fault::Stall);
    let cross = async {
        until_answered(&f, is_load).await;
        f.put("a", "1").await;
        second.remove();
    };
    let either = one.or(two);
    assert_eq!(tokio::join!(f.names(&either), cross).0, ["a"]);
}

#[tokio::test]
async fn an_object_that_passed_through_a_selector_between_the_lists_does_not_come_back() {
    let f = without_streaming().await;
    let [one, two] = ["1", "2"].map(|value| f.here().label_eq("v", value));
    f.declare(Scope::new().matching(one.clone()).matching(two.clone()));
    f.put("a", "2").await;
    let watches = f.proxy.rule(Request::is_watch, Fault::Hold);
    let is_second = |it: &Request| it.param("labelSelector") == Some("v=2");
    let second = f.proxy.rule(is_second, Fault::Stall);
    let pass_through = async {
        until_answered(&f, is_load).await;
        f.put("a", "1").await;
        f.put("a", "3").await;
        second.remove();
    };
    let either = one.or(two);
    let (mut events, ()) = tokio::join!(f.follow(&either), pass_through);
    watches.remove();
    f.put("b", "1").await;
    assert_eq!(take(&mut events, 1).await, ["added b"]);
}

#[tokio::test]
async fn an_own_write_is_not_read_once_its_object_is_heard_to_be_deleted() {
    let f = without_streaming().await;
    let [one, two] = ["1", "2"].map(|value| f.here().label_eq("v", value));
    f.declare(Scope::new().matching(one.clone()).matching(two.clone()));
    f.put("a", "1").await;
    let either = one.or(two);
    let mut events = f.follow(&either).await;
    f.hold_watches(2).await;
    f.write("a", "2").await.unwrap();
    f.remove("a").await;
    let is_last_step = |it: &Request| it.param("resourceVersionMatch") == Some("Exact");
    f.proxy.rule(is_last_step, Fault::Stall);
    f.proxy.rule_times(1, is_resumption, Fault::Expire);
    f.proxy
        .cut(|it| it.is_watch() && it.param("labelSelector") == Some("v=1"));
    assert_eq!(take(&mut events, 1).await, ["deleted a"]);
    assert!(f.names(&either).await.is_empty());
}

#[tokio::test]
async fn a_feed_that_has_healed_does_not_undo_a_get_that_found_nothing() {
    let plane = plane().await;
    let user = plane.user("cache-healed-in-order").unwrap();
    let f = Fixture::on(plane, &user.config(), |it| it.cache.streaming_lists = false).await;
    f.grant(&user, &f.ns, &["get"]).await;
    f.put("a", "1").await;
    f.proxy.rule(Request::is_watch, Fault::Hold);
    let get = f.proxy.rule(|it| it.is("get", "configmaps"), Fault::Stall);
    let heal_and_delete = async {
        eventually("it goes live", || async { get.hits() }, |&it| it > 0).await;
        f.grant(&user, &f.ns, &["list", "watch"]).await;
        let state = || async { f.status(&maps()).watches[0].state };
        eventually("it heals", state, |&it| it == WatchState::Synced).await;
        f.remove("a").await;
        get.remove();
    };
    assert_eq!(tokio::join!(f.value("a"), heal_and_delete).0, None);
    assert_eq!(f.value("a").await, None);
}

//! What a subscriber hears.

use super::*;

fn datum(object: &Object<ConfigMap>) -> String {
    object.decode().unwrap().data.as_ref().unwrap()["v"].clone()
}

#[tokio::test]
async fn events_carry_old_and_new_and_tell_leaving_from_deletion() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    f.put("other", "0").await;
    let query = f.here().field_ge("data.v", 1);
    let mut events = f.client.of::<ConfigMap>().subscribe(&query);
    assert_eq!(take(&mut events, 2).await, ["added a", "synced"]);

    f.put("a", "2").await;
    let Event::Changed { old, new } = next_event(&mut events).await else {
        panic!("no change came");
    };
    assert_eq!([datum(&old), datum(&new)], ["1", "2"]);
    f.put("a", "0").await;
    f.put("a", "3").await;
    f.remove("a").await;
    f.put("a", "4").await;
    let mut heard = Vec::new();
    for _ in 0..4 {
        let event = next_event(&mut events).await;
        let missed = matches!(
            event,
            Event::Removed {
                final_state_missed: true,
                ..
            }
        );
        assert!(!missed);
        heard.push(format!(
            "{} {}",
            describe(&event),
            datum(event.object().unwrap())
        ));
    }
    assert_eq!(heard, ["left a 0", "added a 3", "deleted a 3", "added a 4"]);
}

#[tokio::test]
async fn a_watch_that_the_server_filters_does_not_claim_a_deletion() {
    let f = Fixture::new().await;
    let ours = f.here().label_eq("v", "1");
    f.declare(Scope::new().matching(ours.clone()));
    f.put("a", "1").await;
    let mut events = f.follow(&ours).await;
    f.put("a", "2").await;
    assert_eq!(take(&mut events, 1).await, ["unknown a"]);
}

#[tokio::test]
async fn a_resync_repeats_the_answer_without_a_request() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    f.put("b", "2").await;
    let events = f.follow(&f.here().label_eq("v", "1")).await;
    f.until_watches(1).await;
    f.proxy.clear();
    let mut events = events.resync_every(Duration::from_millis(20));
    assert_eq!(take(&mut events, 2).await, ["resynced a", "resynced a"]);
    assert_eq!(f.proxy.requests().len(), 0);
}

#[tokio::test]
async fn a_slow_subscriber_gets_merged_changes_and_holds_nobody_up() {
    let f = Fixture::new().await;
    let filler = f.put_many(520, "1").await;
    f.put("busy", "0").await;
    f.put("reborn", "0").await;
    let mut slow = f.follow(&f.here()).await;
    let mut quick = f
        .follow(&f.here().field_in("metadata.name", ["busy", "last"]))
        .await;
    let indexes = f.status(&maps()).indexes;
    assert_eq!(indexes.len(), 2, "a replay read every object: {indexes:?}");
    let filler_api = f.outside.api(&maps(), &f.ns);
    let by_label = kube::api::ListParams::default().labels("v=1");
    let delete = kube::api::DeleteParams::default();
    filler_api
        .delete_collection(&delete, &by_label)
        .await
        .unwrap();
    for value in 2..10 {
        f.put("busy", &value.to_string()).await;
        assert_eq!(take(&mut quick, 1).await, ["changed busy"]);
    }
    f.put("fleeting", "0").await;
    f.remove("fleeting").await;
    f.remove("reborn").await;
    f.put("reborn", "0").await;
    f.put("last", "0").await;
    assert_eq!(take(&mut quick, 1).await, ["added last"]);

    let removals = take(&mut slow, filler.len()).await;
    assert!(removals.iter().all(|it| it.starts_with("deleted m")));
    let Event::Changed { old, new } = next_event(&mut slow).await else {
        panic!("no change came");
    };
    assert_eq!([datum(&old), datum(&new)], ["0", "9"]);
    let rest = take(&mut slow, 3).await;
    assert_eq!(rest, ["deleted reborn", "added reborn", "added last"]);
}

#[tokio::test]
async fn watches_end_with_their_last_subscriber_and_with_the_client() {
    let f = Fixture::new().await;
    let (first, mut second) = (f.follow(&f.here()).await, f.follow(&f.here()).await);
    drop(first);
    f.put("a", "1").await;
    assert_eq!(take(&mut second, 1).await, ["added a"]);
    drop(second);
    f.until_watches(0).await;
    let status = f.status(&maps());
    assert_eq!((status.objects, status.listeners), (0, 0));

    f.value("a").await;
    f.until_watches(1).await;
    drop(f.client);
    let open = || async { f.proxy.open_watches() };
    eventually("the watch ends", open, Vec::is_empty).await;
}

#[tokio::test]
async fn a_subscription_left_in_mid_start_holds_up_no_read() {
    let f = Fixture::new().await;
    let stall = f.proxy.rule(|_| true, Fault::Stall);
    let mut events = f.client.of::<ConfigMap>().subscribe(&f.here());
    let asked = || async { stall.hits() };
    tokio::select! {
        _ = events.next() => panic!("discovery was not stalled"),
        _ = eventually("discovery has begun", asked, |&it| it > 0) => stall.remove(),
    }
    f.until_value("a", None).await;
    assert_eq!(take(&mut events, 1).await, ["synced"]);
}

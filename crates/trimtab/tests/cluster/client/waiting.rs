use tokio::sync::Notify;

use super::*;

#[tokio::test]
async fn a_wait_ends_when_the_object_appears_or_goes_whether_watched_or_polled() {
    let f = Fixture::new().await;
    for client in [f.client.clone(), f.client.live()] {
        let (maps, looked) = (client.of::<ConfigMap>(), Notify::new());
        let appears = maps.wait_until((&f.ns, "a"), PATIENCE, |map| {
            looked.notify_one();
            map.is_some()
        });
        let (found, _) = tokio::join!(appears, async {
            looked.notified().await;
            f.put("a", "1").await
        });
        assert_eq!(found.unwrap().unwrap().name(), "a");
        let goes = maps.wait_until((&f.ns, "a"), PATIENCE, |map| map.is_none());
        assert!(tokio::join!(goes, f.remove("a")).0.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_wait_on_a_query_sees_its_whole_answer() {
    let f = Fixture::new().await;
    let (maps, query) = (f.client.of::<ConfigMap>(), f.here().label_eq("v", "up"));
    let two = maps.wait_until_list(&query, PATIENCE, |all: &[Object<_>]| all.len() == 2);
    let (listed, ()) = tokio::join!(two, async {
        for (name, value) in [("a", "up"), ("b", "down"), ("c", "up")] {
            f.put(name, value).await;
        }
    });
    assert_eq!(names(&listed.unwrap()), ["a", "c"]);
}

#[tokio::test]
async fn a_wait_fails_at_its_deadline_and_never_takes_a_failed_read_for_absence() {
    let f = Fixture::new().await;
    let maps = f.client.of::<ConfigMap>();
    let error = maps
        .wait_until((&f.ns, "never"), A_WHILE, |map| map.is_some())
        .await
        .unwrap_err();
    assert!(matches!(error, Error::TimedOut { .. }) && error.to_string().contains("never"));

    let (f, _) = Fixture::as_user("waiter").await;
    let maps = f.client.of::<ConfigMap>();
    let gone = maps
        .wait_until((&f.ns, "a"), PATIENCE, |map| map.is_none())
        .await;
    assert!(gone.unwrap_err().is_forbidden());
}

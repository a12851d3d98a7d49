use trimtab::client::Propagation;

use super::*;

#[tokio::test]
async fn a_quorum_check_sees_its_own_disruption_before_the_watch_does() {
    for way in ["delete", "evict", "query"] {
        for finalizers in [json!([]), json!(["trimtab.test/hold"])] {
            let f = Fixture::new().await;
            for name in ["a", "b", "c"] {
                let mut pod = pod(name);
                pod["metadata"]["finalizers"] = finalizers.clone();
                f.install(&pod).await;
            }
            f.freeze(kind_of::<Pod>()).await;
            let (pods, healthy) = (
                f.client.of::<Pod>(),
                f.here().field_absent("metadata.deletionTimestamp"),
            );
            for _ in 0..2 {
                let [first, _, _] = &pods.list(&healthy).await.unwrap()[..] else {
                    continue;
                };
                let query = f.here().label_eq("name", first.name());
                match way {
                    "delete" => drop(pods.delete(first).await.unwrap()),
                    "evict" => pods.evict(first).await.unwrap(),
                    _ => drop(pods.delete_matching(&query).await.unwrap()),
                }
            }
            assert_eq!(f.writes(), 1, "{way} {finalizers}");
            let left = pods.list(&f.here()).await.unwrap().len();
            assert_eq!(left, 2 + finalizers.as_array().unwrap().len(), "{way}");
        }
    }
}

#[tokio::test]
async fn a_delete_says_what_it_came_to_and_honours_its_options() {
    let f = Fixture::new().await;
    let maps = f.client.of::<ConfigMap>();
    let first = f.write("a", "1").await.unwrap();
    f.put("a", "2").await;
    let unchanged = DeleteOptions::new().if_unchanged(&first);
    assert!(
        maps.delete_with(&first, &unchanged)
            .await
            .unwrap_err()
            .is_conflict()
    );
    assert!(matches!(maps.delete(&first).await, Ok(Deletion::Gone)));
    assert!(matches!(maps.delete(&first).await, Ok(Deletion::Absent)));

    let second = f.write("a", "3").await.unwrap();
    let orphaning = DeleteOptions::new().propagation(Propagation::Orphan);
    assert!(matches!(
        maps.delete_with(&first, &orphaning).await,
        Ok(Deletion::Absent)
    ));
    let Ok(Deletion::Terminating(held)) = maps.delete_with(&second, &orphaning).await else {
        panic!("the finalizer holds it");
    };
    assert_eq!(
        json!(held.decode().unwrap().metadata.finalizers),
        json!(["orphan"])
    );
}

#[tokio::test]
async fn a_delete_by_query_applies_terms_that_the_server_lacks_to_what_the_server_has() {
    let f = Fixture::new().await;
    f.put("a", "doomed").await;
    f.put("reprieved", "doomed").await;
    f.freeze(maps()).await;
    f.put("b", "doomed").await;
    f.put("reprieved", "safe").await;
    let (maps, query) = (
        f.client.dynamic(maps()),
        f.here().field_eq("data.v", "doomed"),
    );
    assert_eq!(
        names(&maps.delete_matching(&query).await.unwrap()),
        ["a", "b"]
    );
    assert_eq!(f.names(&f.here()).await, ["reprieved"]);
    assert_eq!(
        f.proxy.count(|request| request.verb == "deletecollection"),
        0
    );
}

#[tokio::test]
async fn a_delete_by_query_spares_what_stops_matching_or_is_replaced_while_it_runs() {
    let f = Fixture::new().await;
    for name in ["edited", "left", "replaced", "vanished"] {
        f.put(name, "doomed").await;
    }
    let stall = f.proxy.rule(Request::is_write, Fault::Stall);
    let (objects, query) = (f.client.of::<ConfigMap>(), f.here().label_eq("v", "doomed"));
    let meddle = async {
        eventually("all are listed", || async { f.writes() }, |sent| *sent == 4).await;
        f.tamper(&maps(), "edited", json!({ "data": { "w": "x" } }))
            .await;
        f.put("left", "safe").await;
        f.remove("replaced").await;
        f.put("replaced", "doomed").await;
        f.remove("vanished").await;
        stall.remove();
    };
    let (deleted, ()) = tokio::join!(objects.delete_matching(&query), meddle);
    assert_eq!(names(&deleted.unwrap()), ["edited"]);
    assert_eq!(f.names(&f.here()).await, ["left", "replaced"]);
}

#[tokio::test]
async fn deleting_everything_must_be_spelled_out() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    // A dry run, so that a fault here cannot empty the shared cluster.
    let rehearsal = f.client.dry_run().of::<ConfigMap>();
    for query in [
        Query::new(),
        f.here().labels("").unwrap(),
        f.here().named("x").or(f.here()),
    ] {
        let error = rehearsal.delete_matching(&query).await.unwrap_err();
        assert!(error.to_string().contains("even_everything"), "{error}");
    }
    let pinned = DeleteOptions::new().if_uid("x");
    let refused = rehearsal
        .delete_matching_with(&f.here().named("a"), &pinned)
        .await;
    assert!(matches!(refused, Err(Error::Invalid { .. })));
    assert!(
        rehearsal
            .delete_matching(&Query::nothing())
            .await
            .unwrap()
            .is_empty()
    );
    assert_eq!(f.writes(), 0);

    let (maps, everything) = (
        f.client.of::<ConfigMap>(),
        DeleteOptions::new().even_everything(),
    );
    let deleted = maps.delete_matching_with(&f.here(), &everything).await;
    assert_eq!(names(&deleted.unwrap()), ["a"]);
}

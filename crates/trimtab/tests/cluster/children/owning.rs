use k8s_openapi::api::rbac::v1::ClusterRole;
use trimtab::client::{DeleteOptions, Propagation};

use super::*;

#[tokio::test]
async fn an_object_that_the_owner_did_not_make_is_refused_unless_it_is_free_and_adopted() {
    let f = Fixture::with_shop().await;
    f.shop("b", 1).await;
    f.put("free", "theirs").await;
    let (a, b) = (f.puppet("a"), f.puppet("b"));
    let (a, b) = (a.run().await, b.run().await);
    b.apply_owned(&child("taken", "theirs")).await.unwrap();

    let error = a.adopt(&child("taken", "ours")).await.unwrap_err();
    assert!(error.to_string().contains("belongs to Shop b"), "{error}");
    let refused = a.apply_owned(&child("free", "ours")).await;
    assert!(matches!(refused, Err(Error::NotOwned { owner: None, .. })));
    assert_eq!(f.writes(), 1);

    a.adopt(&child("free", "ours")).await.unwrap();
    let reference = json!([{
        "apiVersion": "children.trimtab.test/v1", "kind": "Shop", "name": "a",
        "uid": a.object().unwrap().uid(), "controller": true, "blockOwnerDeletion": true,
    }]);
    assert_eq!(
        f.stored(&maps(), "free").await["metadata"]["ownerReferences"],
        reference
    );
}

#[tokio::test]
async fn a_child_that_another_owner_made_a_moment_ago_is_not_stolen() {
    let f = Fixture::with_shop().await;
    f.shop("b", 1).await;
    let (a, b) = (f.puppet("a"), f.puppet("b"));
    let (a, b) = (a.run().await, b.run().await);
    assert!(a.get::<ConfigMap>("x").await.unwrap().is_none());
    f.hold_watches(3).await;
    b.apply_owned(&child("x", "theirs")).await.unwrap();
    let refused = a.apply_owned(&child("x", "ours")).await;
    assert!(
        matches!(refused, Err(Error::NotOwned { .. })),
        "{refused:?}"
    );
    assert_eq!(f.stored(&maps(), "x").await["data"]["v"], "theirs");
}

#[tokio::test]
async fn a_child_that_is_being_orphaned_is_not_claimed_again_by_a_stale_owner() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    run.apply_owned(&child("x", "1")).await.unwrap();
    let orphaning = DeleteOptions::new().propagation(Propagation::Orphan);
    f.client
        .of::<Shop>()
        .delete_with((&f.ns, "a"), &orphaning)
        .await
        .unwrap();
    assert!(run.prune::<ConfigMap>(["other"]).await.is_err());

    f.tamper(
        &maps(),
        "x",
        json!({ "metadata": { "ownerReferences": null } }),
    )
    .await;
    let x = child("x", "1");
    let refused = eventually("it is refused", || run.apply_owned(&x), Result::is_err).await;
    assert!(refused.unwrap_err().to_string().contains("being deleted"));
    assert_eq!(
        f.stored(&maps(), "x").await["metadata"]["ownerReferences"],
        Value::Null
    );
}

#[tokio::test]
async fn children_beyond_a_references_reach_must_be_declared_and_go_with_their_owner() {
    let f = Fixture::with_shop().await;
    let elsewhere = f.plane.namespace().await.unwrap();
    let far = |name| named(&maps(), (&elsewhere, name), valued("1"));
    let role = named(&kind_of::<ClusterRole>(), ("", &f.ns), json!({}));
    for illegal in [&far("kept"), &role] {
        let error = f
            .puppet("a")
            .run()
            .await
            .apply_owned(illegal)
            .await
            .unwrap_err();
        assert!(error.to_string().contains("owns_by_label"), "{error}");
    }
    assert_eq!(f.writes(), 0);

    let declared = || {
        let builder = f.shops("shops", "a").owns_by_label::<ConfigMap>();
        Puppet::start(builder.owns_by_label::<ClusterRole>(), &f.client)
    };
    let puppet = declared();
    let run = puppet.run().await;
    for child in [&far("kept"), &far("pruned"), &role] {
        let applied = run.apply_owned(child).await.unwrap();
        assert!(applied.decode().unwrap()["metadata"]["ownerReferences"].is_null());
    }
    let pruned = run.prune::<ConfigMap>([(&elsewhere, "kept")]).await;
    assert_eq!(names(&pruned.unwrap()), ["pruned"]);
    let label = json!({ "trimtab/owner-uid": run.object().unwrap().uid() });
    f.outside
        .put(
            &maps(),
            (&elsewhere, "copy"),
            json!({ "metadata": { "labels": label } }),
        )
        .await;
    puppet.running.stop().await;

    let shops = kind_of::<Shop>();
    f.outside.remove(&shops, (&f.ns, "a")).await;
    let _restarted = declared();
    eventually(
        "the owner is gone",
        || f.stored(&shops, "a"),
        Value::is_null,
    )
    .await;
    let live = f.client.live();
    assert!(live.get::<ClusterRole>(&f.ns).await.unwrap().is_none());
    let left = live
        .list::<ConfigMap>(&trimtab::Query::new().namespace(&elsewhere))
        .await;
    assert_eq!(names(&left.unwrap()), ["copy"]);
}

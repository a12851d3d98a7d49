use super::*;

#[tokio::test]
async fn pruning_deletes_only_what_this_controller_applied_for_this_owner() {
    for scope in [Scope::new(), Scope::new().metadata_only()] {
        let f = Fixture::with_shop().await;
        f.client.cache().declare::<ConfigMap>(scope).unwrap();
        f.shop("b", 1).await;
        f.put("unowned", "1").await;
        let (sibling, rival) = (
            f.puppet("b"),
            Puppet::start(f.shops("rival", "a"), &f.client),
        );
        sibling
            .run()
            .await
            .apply_owned(&child("siblings", "1"))
            .await
            .unwrap();
        rival
            .run()
            .await
            .apply_owned(&child("rivals", "1"))
            .await
            .unwrap();

        let puppet = Puppet::start(f.shops("shops", "a"), &f.client);
        let run = puppet.run().await;
        let wanted = [run.apply_owned(&child("wanted", "1")).await.unwrap()];
        run.apply_owned(&child("stale", "1")).await.unwrap();
        run.apply_owned(&deployment("wanted")).await.unwrap();
        let kinds = [maps(), kind_of::<Deployment>()];
        let pruned = run.prune_kinds(&kinds, &wanted).await.unwrap();
        assert_eq!(names(&pruned), ["stale", "wanted"]);
        assert_eq!(
            f.names(&f.here()).await,
            ["rivals", "siblings", "unowned", "wanted"]
        );

        f.proxy.clear();
        assert!(run.prune_kinds(&kinds, &wanted).await.unwrap().is_empty());
        assert_eq!(f.proxy.count(|it| it.is_write() || it.verb == "get"), 0);
    }
}

#[tokio::test]
async fn pruning_spares_a_child_that_changed_hands_unseen() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    run.list::<ConfigMap>(&f.here()).await.unwrap();
    f.hold_watches(2).await;
    for name in ["edited", "released"] {
        run.apply_owned(&child(name, "1")).await.unwrap();
    }
    f.tamper(&maps(), "edited", valued("2")).await;
    f.tamper(
        &maps(),
        "released",
        json!({ "metadata": { "ownerReferences": null } }),
    )
    .await;
    assert_eq!(
        names(&run.prune::<ConfigMap>(None::<&str>).await.unwrap()),
        ["edited"]
    );
    assert_eq!(f.names(&f.here()).await, ["released"]);
}

#[tokio::test]
async fn pruning_is_refused_while_a_watch_that_the_run_read_from_is_broken() {
    let f = Fixture::with_shop().await;
    let puppet = Puppet::start(f.shops("shops", "a"), &f.client);
    let run = puppet.run().await;
    run.apply_owned(&child("x", "1")).await.unwrap();
    run.list::<Secret>(&f.here()).await.unwrap();
    f.until_watches(3).await;
    let about_secrets = |request: &Request| request.resource == "secrets";
    let outage = f.proxy.rule(about_secrets, Fault::Fail(Reply::status(500)));
    f.proxy.cut(about_secrets);
    eventually(
        "it has failed again",
        || async { outage.hits() },
        |hits| *hits > 1,
    )
    .await;

    let prune = || run.prune::<ConfigMap>(["other"]);
    assert!(matches!(prune().await, Err(Error::NotSynced { .. })));
    assert!(f.stored(&maps(), "x").await.is_object());
    outage.remove();
    assert_eq!(
        names(&eventually("it heals", prune, Result::is_ok).await.unwrap()),
        ["x"]
    );
}

#[tokio::test]
async fn pruning_is_refused_once_the_owner_has_moved_on_with_or_without_a_generation() {
    let f = Fixture::with_shop().await;
    f.put("owner", "1").await;
    let of_maps = Controller::of::<ConfigMap>("maps").matching(f.here().named("owner"));
    let puppets = [f.puppet("a"), Puppet::start(of_maps, &f.client)];
    let runs = [puppets[0].run().await, puppets[1].run().await];
    for (run, name) in runs.iter().zip(["x", "y"]) {
        run.apply_owned(&child(name, "1")).await.unwrap();
    }
    f.shop("a", 2).await;
    f.put("owner", "2").await;
    for run in runs {
        let error = run.prune::<ConfigMap>(["other"]).await.unwrap_err();
        assert!(error.to_string().contains("has changed"), "{error}");
    }
    assert_eq!(f.names(&f.here()).await, ["owner", "x", "y"]);
}

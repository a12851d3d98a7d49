//! What a run read runs it again.

use super::*;

#[tokio::test]
async fn an_absent_object_reruns_its_reader_when_it_comes_changes_and_goes() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "password").await;
    let running = start(&f, of_maps(&f, &log).reconcile(note_secret)).await;
    log.take(&["absent"]).await;
    for value in ["1", "2"] {
        put_secret(&f, "unrelated", value).await;
        put_secret(&f, "password", value).await;
        log.take(&[value]).await;
    }
    f.outside.remove(&secrets(), (&f.ns, "password")).await;
    log.take(&["absent"]).await;
    until_idle(&running).await;
    let last = running.history(&format!("{}/reader", f.ns)).pop().unwrap();
    let trigger = format!("read: Secret {}/password@", f.ns);
    assert!(last.triggers[0].starts_with(&trigger), "{last:?}");
    assert!(last.reads[0].contains("password"), "{last:?}");
}

#[tokio::test]
async fn an_empty_list_reruns_only_the_readers_whose_answer_changes() {
    let (f, log) = (Fixture::new().await, Log::new());
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        let mine = Query::new()
            .namespace(map.namespace())
            .label_eq("v", map.name());
        let found = ctx.list::<Secret>(&mine).await?;
        note(&ctx, format!("{} {}", map.name(), found.len()))
    };
    let _running = start(&f, of_maps(&f, &log).workers(1).reconcile(reconcile)).await;
    for name in ["a", "b", "c"] {
        f.put(name, "").await;
        log.take(&[&format!("{name} 0")]).await;
    }
    put_secret(&f, "moving", "a").await;
    log.take(&["a 1"]).await;
    put_secret(&f, "moving", "b").await;
    log.take(&["a 0", "b 1"]).await;
    log.assert_quiet().await;
}

#[tokio::test]
async fn a_change_between_the_read_and_the_end_of_the_run_is_not_lost() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "password").await;
    let reconcile = async |map: Decoded<ConfigMap>, ctx: Context| {
        let action = note_secret(map, ctx.clone()).await;
        Log::of(&ctx).wait_for_turn().await;
        action
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    log.take(&["absent"]).await;
    put_secret(&f, "password", "1").await;
    let client = f.client.default_namespace(&*f.ns);
    let read = || read_secret(&client, "password");
    let has_it = |it: &Result<String>| it.as_ref().unwrap() == "1";
    eventually("the cache has it", read, has_it).await.unwrap();
    log.allow(1);
    log.take(&["1"]).await;
}

#[tokio::test]
async fn a_successful_run_replaces_the_reads_and_a_failed_one_adds_to_them() {
    let (f, log) = (Fixture::new().await, Log::new());
    let reconcile = async |map: Decoded<ConfigMap>, ctx: Context| -> anyhow::Result<Action> {
        read_secret(&ctx, value_of(&map)).await?;
        note(&ctx, value_of(&map))?;
        anyhow::ensure!(value_of(&map) != "failing");
        Ok(Action::Done)
    };
    let running = start(
        &f,
        of_maps(&f, &log).backoff(NEVER, NEVER).reconcile(reconcile),
    )
    .await;
    for secret in ["first", "second", "failing"] {
        f.put("reader", secret).await;
        log.take(&[secret]).await;
    }
    until_idle(&running).await;
    put_secret(&f, "first", "1").await;
    log.assert_quiet().await;
    for secret in ["second", "failing"] {
        put_secret(&f, secret, "1").await;
        log.take(&["failing"]).await;
    }
}

#[tokio::test]
async fn a_forbidden_read_reruns_its_reader_once_it_is_allowed() {
    let ((f, user), log) = (Fixture::as_user("healed-reader").await, Log::new());
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    f.put("reader", "").await;
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        ctx.list::<Secret>(&Query::new().namespace(map.namespace()))
            .await?;
        note(&ctx, ctx.triggers()[0].cause.as_str())
    };
    let running = start(
        &f,
        of_maps(&f, &log).backoff(NEVER, NEVER).reconcile(reconcile),
    )
    .await;
    until_error(&running, "secrets").await;
    let right = Permission::new(&["list", "watch"], &["secrets"]).in_namespace(&f.ns);
    f.plane.grant(&user, &right).await.unwrap();
    log.skip_to("cache").await;
}

#[tokio::test]
async fn a_live_read_is_polled() {
    let f = Fixture::with(|it| it.cache.poll_interval = Duration::from_millis(20)).await;
    let log = Log::new();
    f.put("reader", "").await;
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| {
        let value = read_secret(&ctx.live(), "password").await?;
        note(
            &ctx,
            format!("{value} {}", ctx.triggers()[0].cause.as_str()),
        )
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    log.skip_to("absent start").await;
    put_secret(&f, "password", "1").await;
    log.skip_to("1 poll").await;
    assert_eq!(f.proxy.count(|request| request.is("watch", "secrets")), 0);
}

#[tokio::test]
async fn an_untracked_read_reruns_nothing() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "").await;
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| {
        note(&ctx, read_secret(&ctx.untracked(), "password").await?)
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    log.take(&["absent"]).await;
    put_secret(&f, "password", "1").await;
    log.assert_quiet().await;
}

#[tokio::test]
async fn past_the_limit_records_widen_and_none_is_dropped() {
    let (f, log) = (
        Fixture::with(|it| it.cache.recorded_reads = 2).await,
        Log::new(),
    );
    f.put("reader", "").await;
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| {
        let mut present = 0;
        for number in 0..6 {
            present += usize::from(read_secret(&ctx, &format!("s{number}")).await? != "absent");
        }
        note(&ctx, present)
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    log.take(&["0"]).await;
    assert_eq!(f.status(&secrets()).listeners, 3);
    for (name, present) in [("s5", "1"), ("s0", "2"), ("s3", "3")] {
        put_secret(&f, name, "1").await;
        log.skip_to(present).await;
    }
}

#[tokio::test]
async fn a_recorded_read_keeps_its_watch_until_its_reader_goes() {
    let f = Fixture::with(|it| it.cache.idle_after = Duration::from_millis(100)).await;
    let log = Log::new();
    f.put("reader", "pinned").await;
    let _running = start(&f, of_maps(&f, &log).reconcile(note_secret)).await;
    log.take(&["absent"]).await;
    f.client.get::<Secret>((&f.ns, "idle")).await.unwrap();
    let watched = || async {
        let watches = f.status(&secrets()).watches.into_iter();
        watches.filter_map(|it| it.name).collect::<Vec<_>>()
    };
    eventually("only the idle watch goes", watched, |it| it == &["pinned"]).await;
    put_secret(&f, "pinned", "1").await;
    log.take(&["1"]).await;
    f.remove("reader").await;
    eventually("the other goes too", watched, Vec::is_empty).await;
}

#[tokio::test]
async fn reading_the_reconciled_object_does_not_get_round_the_predicates() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "1").await;
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        ctx.get::<ConfigMap>(map.name()).await?;
        let all = ctx
            .list::<ConfigMap>(&Query::new().namespace(map.namespace()))
            .await?;
        note(&ctx, format!("{} {}", map.name(), all.len()))
    };
    let controller = of_maps(&f, &log).filter(Predicate::annotations());
    let _running = start(&f, controller.reconcile(reconcile)).await;
    log.take(&["reader 1"]).await;
    f.put("reader", "2").await;
    log.assert_quiet().await;
    f.put("sibling", "1").await;
    log.skip_to("reader 2").await;
}

#[tokio::test]
async fn a_reconcile_counts_its_own_creates_while_the_watch_lags() {
    for variant in ["plain", "filtered", "two namespaces"] {
        let (f, log) = (Fixture::new().await, Log::new());
        let scope = match variant {
            "plain" => Scope::new(),
            "filtered" => Scope::new().matching(Query::new().label_eq("v", "child")),
            _ => Scope::new().namespaces([f.ns.clone(), f.plane.namespace().await.unwrap()]),
        };
        f.client.cache().declare::<Secret>(scope).unwrap();
        let children = f.here().label_eq("v", "child");
        f.client.list::<Secret>(&children).await.unwrap();
        let _held = f.hold_watches(1).await;
        f.put("parent", "").await;
        let reconcile = async |_: Object<ConfigMap>, ctx: Context| -> anyhow::Result<Action> {
            let count = ctx.list::<Secret>(ctx.extension()?).await?.len();
            if count >= 3 {
                return Ok(note(&ctx, count)?);
            }
            let child = json!({ "metadata": { "generateName": "c-", "labels": { "v": "child" } } });
            ctx.create::<Secret>(&serde_json::from_value(child)?)
                .await?;
            Ok(Action::After(Duration::ZERO))
        };
        let _running = start(&f, of_maps(&f, &log).with(children).reconcile(reconcile)).await;
        log.take(&["3"]).await;
        assert_eq!(f.proxy.count(Request::is_write), 3, "{variant}");
    }
}

#[tokio::test]
async fn the_reconciled_objects_namesake_in_another_cluster_reruns_its_reader() {
    let (f, log) = (Fixture::new().await, Log::new());
    let far = crate::collector::fixture().await;
    let namespace =
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": f.ns } });
    far.install(&namespace).await;
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        let there = ctx.in_cluster(ctx.extension()?);
        let twin = there.get::<ConfigMap>(map.name()).await?;
        note(&ctx, twin.as_deref().map_or("absent", value_of))
    };
    f.put("a", "here").await;
    let controller = of_maps(&f, &log).with(far.client.clone());
    let _running = start(&f, controller.reconcile(reconcile)).await;
    log.skip_to("absent").await;
    far.put_in(&f.ns, "a", "there").await;
    log.skip_to("there").await;
}

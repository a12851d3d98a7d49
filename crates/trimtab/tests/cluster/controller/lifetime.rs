//! Controllers that share a cache, and that come and go.

use super::*;

#[tokio::test]
async fn controllers_share_a_watch_and_its_indexes_whenever_they_declare_them() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.client.cache().set_namespaces([&f.ns]);
    let uid = f.put("owner", "").await["metadata"]["uid"].clone();
    let owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid });
    let child = json!({ "metadata": { "ownerReferences": [owner] } });
    f.outside.put(&secrets(), (&f.ns, "child"), child).await;
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        ctx.of::<Secret>()
            .add_index("secret-name", |it| it.metadata.name.clone());
        let query = Query::new().namespace(map.namespace()).owned_by(map.uid());
        let children = ctx
            .list::<Secret>(&query.field_eq("secret-name", "child"))
            .await?;
        note(&ctx, names(&children).concat())
    };
    let mut running = Vec::new();
    f.client.list::<Secret>(&f.here()).await.unwrap();
    for _ in 0..3 {
        running.push(start(&f, of_maps(&f, &log).owns::<Secret>().reconcile(reconcile)).await);
        log.skip_to("child").await;
    }
    f.until_watches(2).await;
}

#[tokio::test]
async fn stopping_frees_the_watches_the_reads_and_the_handlers() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "password").await;
    for round in 0..100 {
        let running = of_maps(&f, &log).reconcile(note_secret).start(&f.client);
        // Most are stopped before or while they sync.
        if round % 10 == 9 {
            log.lines.lock().clear();
            until_idle(&running).await;
            assert_eq!(log.lines(), ["absent"]);
        } else {
            tokio::time::sleep(Duration::from_millis(round % 10)).await;
        }
        match round % 20 {
            19 => drop(running),
            _ => running.stop().await,
        }
    }
    f.until_watches(0).await;
    for kind in [maps(), secrets()] {
        let status = f.status(&kind);
        assert_eq!((status.listeners, status.objects), (0, 0), "{status:?}");
    }
    let holders = || async { Arc::strong_count(&log.lines) };
    eventually("no controller holds the state", holders, |it| *it == 1).await;
}

#[tokio::test]
async fn stopping_one_controller_leaves_another_its_watches() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("reader", "password").await;
    let stopped = start(&f, of_maps(&f, &log).reconcile(note_secret)).await;
    let _staying = start(&f, of_maps(&f, &log).reconcile(note_secret)).await;
    log.take(&["absent", "absent"]).await;
    stopped.stop().await;
    put_secret(&f, "password", "1").await;
    log.take(&["1"]).await;
    log.assert_quiet().await;
}

#[tokio::test]
async fn a_drain_lets_a_run_finish_writing_and_starts_no_other() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "0").await;
    f.put("b", "0").await;
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        note(&ctx, map.name())?;
        Log::of(&ctx).wait_for_turn().await;
        let patch = Patch::Merge(json!({ "data": { "v": "written" } }));
        ctx.patch::<ConfigMap>(&map, &patch)
            .await
            .map(|_| Action::Done)
    };
    let running = start(&f, of_maps(&f, &log).workers(1).reconcile(reconcile)).await;
    log.take(&["a"]).await;
    tokio::join!(biased; running.drain(), async { log.allow(2) });
    assert_eq!(f.value("a").await.unwrap(), "written");
    log.assert_quiet().await;
}

#[tokio::test]
async fn a_context_that_outlives_its_controller_cannot_write() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "0").await;
    let (contexts, mut escaped) = tokio::sync::mpsc::unbounded_channel();
    let reconcile = move |_: Object<ConfigMap>, ctx: Context| {
        std::future::ready(
            contexts
                .send(ctx)
                .map(|()| Action::Done)
                .map_err(|_| "closed"),
        )
    };
    let running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    let ctx = escaped.recv().await.unwrap();
    running.stop().await;
    let refused = ctx.delete::<ConfigMap>("a").await.unwrap_err();
    assert!(
        matches!(&refused, trimtab::Error::Api(it) if it.is_fenced()),
        "{refused}"
    );
}

#[tokio::test]
async fn what_a_run_logs_is_in_a_span_with_its_controller_key_and_number() {
    let (f, log) = (Fixture::new().await, Log::new());
    let logged = crate::api::Log::capture();
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| {
        tokio::task::yield_now().await;
        tracing::info!(target: "user", "inside");
        note(&ctx, "ran")
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    for value in ["1", "2"] {
        f.put("a", value).await;
        log.take(&["ran"]).await;
    }
    let span = format!(r#"reconcile{{controller="test" key={}/a run=2}}"#, f.ns);
    assert_eq!(logged.count(&format!("{span}: user: inside")), 1);
}

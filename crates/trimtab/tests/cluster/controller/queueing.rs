//! Order, backoff and loops.

use super::*;

/// Writes something new to the ConfigMap each time.
async fn scribble(ctx: &Context, name: &str) -> Result<()> {
    let patch = json!({ "data": { "noise": fastrand::u64(..).to_string() } });
    ctx.patch::<ConfigMap>(name, &Patch::Merge(patch)).await?;
    Ok(())
}

async fn note_and_wait(map: Object<ConfigMap>, ctx: Context) -> Result<Action> {
    note(&ctx, map.name())?;
    Log::of(&ctx).wait_for_turn().await;
    Ok(Action::Done)
}

async fn until_queued(running: &Running, count: usize) {
    let status = || async { running.status() };
    eventually("they are queued", status, |it| it.queued == count).await;
}

#[tokio::test]
async fn a_key_never_runs_twice_at_once_and_its_changes_merge() {
    let (f, log) = (Fixture::new().await, Log::new());
    let running = start(&f, of_maps(&f, &log).workers(2).reconcile(note_and_wait)).await;
    f.put("a", "0").await;
    log.take(&["a"]).await;
    for (name, value) in [("a", "1"), ("a", "2"), ("b", "0"), ("c", "0")] {
        f.put(name, value).await;
    }
    until_queued(&running, 1).await;
    log.take(&["b"]).await;
    log.allow(10);
    until_idle(&running).await;
    assert_eq!(log.lines(), ["c", "a"]);
}

#[tokio::test]
async fn an_own_write_does_not_cut_the_backoff_and_a_users_edit_does() {
    for name in ["fails", "retries", "gives-up"] {
        let (f, log) = (Fixture::new().await, Log::new());
        f.put(name, "1").await;
        let reconcile = async |map: Decoded<ConfigMap>, ctx: Context| -> anyhow::Result<Action> {
            scribble(&ctx, map.name()).await?;
            note(&ctx, value_of(&map))?;
            match map.name() {
                "retries" => Ok(Action::Retry),
                "gives-up" => Ok(Action::give_up("hopeless")),
                _ => anyhow::bail!("broken"),
            }
        };
        let first = if name == "gives-up" {
            Duration::ZERO
        } else {
            NEVER
        };
        let running = start(
            &f,
            of_maps(&f, &log).backoff(first, NEVER).reconcile(reconcile),
        )
        .await;
        log.take(&["1"]).await;
        log.assert_quiet().await;
        f.put(name, "2").await;
        log.take(&["2"]).await;
        until_idle(&running).await;
        let last = running.recent_runs().pop().unwrap();
        let own: Vec<_> = last
            .triggers
            .iter()
            .map(|it| it.ends_with("(own write)"))
            .collect();
        assert_eq!(own, [true, false], "{last:?}");
        assert_eq!(last.writes, [format!("patch ConfigMap {}/{name}", f.ns)]);
    }
}

#[tokio::test]
async fn a_loop_that_feeds_itself_is_slowed_and_reported() {
    for pairs in [&[("a", "a")][..], &[("a", "b"), ("b", "a")]] {
        let (f, log) = (Fixture::new().await, Log::new());
        for (name, written) in pairs {
            f.put(name, written).await;
        }
        let reconcile = async |map: Decoded<ConfigMap>, ctx: Context| {
            scribble(&ctx, value_of(&map)).await?;
            note(&ctx, map.name())
        };
        let running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
        until_error(&running, "own writes to ConfigMap").await;
        let runs_in_a_while = || async {
            let before = log.lines().len();
            tokio::time::sleep(A_WHILE).await;
            log.lines().len() - before
        };
        eventually("it pauses", runs_in_a_while, |runs| *runs == 0).await;
    }
}

#[tokio::test]
async fn fresh_changes_overtake_the_initial_list_without_starving_it() {
    let (f, log) = (Fixture::new().await, Log::new());
    for name in ["old0", "old1", "old2", "old3"] {
        f.put(name, "").await;
    }
    let running = start(&f, of_maps(&f, &log).workers(1).reconcile(note_and_wait)).await;
    log.take(&["old0"]).await;
    for name in ["old3", "new0", "new1", "new2", "new3"] {
        f.put(name, "edited").await;
    }
    until_queued(&running, 7).await;
    log.allow(10);
    log.take(&["old3", "new0", "new1", "old1", "new2", "new3", "old2"])
        .await;
}

#[tokio::test]
async fn a_busy_namespace_does_not_delay_another() {
    let (f, log) = (Fixture::new().await, Log::new());
    let other = f.plane.namespace().await.unwrap();
    f.client.cache().set_namespaces([&f.ns, &other]);
    let controller = Controller::of::<ConfigMap>("test")
        .workers(1)
        .with(log.clone());
    let running = start(&f, controller.reconcile(note_and_wait)).await;
    for number in 0..10 {
        f.put(&format!("busy{number}"), "").await;
    }
    // Each namespace has its own watch, so the later write could arrive first.
    log.take(&["busy0"]).await;
    until_queued(&running, 9).await;
    f.put_in(&other, "quiet", "").await;
    until_queued(&running, 10).await;
    log.allow(1);
    log.take(&["quiet"]).await;
}

//! Finalizers, against concurrent writers and re-created objects.

use super::*;

const OURS: &str = "trimtab.test/ours";
const THEIRS: &str = "trimtab.test/theirs";

/// The ConfigMap's finalizers on the server; `None` once it is gone.
async fn finalizers(f: &Fixture) -> Option<Vec<String>> {
    let found = f.outside.api(&maps(), &f.ns).get_opt("a").await.unwrap();
    Some(found?.metadata.finalizers.unwrap_or_default())
}

async fn until_finalizers(f: &Fixture, expected: Option<&[&str]>) {
    let expected = expected.map(|names| names.iter().map(ToString::to_string).collect());
    eventually(
        &format!("the finalizers are {expected:?}"),
        || finalizers(f),
        |it| *it == expected,
    )
    .await;
}

async fn set_finalizers(f: &Fixture, names: &[&str]) {
    merge(
        f,
        &maps(),
        "a",
        json!({ "metadata": { "finalizers": names } }),
    )
    .await;
}

async fn note_finalizers(map: Decoded<ConfigMap>, ctx: Context) -> Result<Action> {
    note(
        &ctx,
        map.metadata
            .finalizers
            .clone()
            .unwrap_or_default()
            .join(" "),
    )
}

async fn clean_up_in_turn(_: Object<ConfigMap>, ctx: Context) -> Result<Action> {
    note(&ctx, "cleanup")?;
    Log::of(&ctx).wait_for_turn().await;
    Ok(Action::Done)
}

async fn start_finalizing(f: &Fixture, log: &Log) -> Running {
    let controller = of_maps(f, log).finalizer(OURS, clean_up_in_turn);
    start(f, controller.reconcile(note_finalizers)).await
}

#[tokio::test]
async fn it_is_added_before_the_first_reconcile_and_removed_only_when_cleanup_is_done() {
    let (f, log) = (Fixture::new().await, Log::new());
    let cleanup = async |map: Decoded<ConfigMap>, ctx: Context| -> anyhow::Result<Action> {
        note(&ctx, format!("cleanup {}", value_of(&map)))?;
        Ok(match value_of(&map) {
            "later" => Action::After(NEVER),
            "retry" => Action::Retry,
            "give-up" => Action::give_up("no"),
            "fail" => anyhow::bail!("no"),
            _ => Action::Done,
        })
    };
    let controller = of_maps(&f, &log)
        .backoff(NEVER, NEVER)
        .finalizer(OURS, cleanup);
    let running = start(&f, controller.reconcile(note_finalizers)).await;
    f.put("a", "later").await;
    log.take(&[OURS]).await;
    log.assert_quiet().await;
    f.remove("a").await;
    for value in ["later", "retry", "give-up", "fail"] {
        f.put("a", value).await;
        log.take(&[&format!("cleanup {value}")]).await;
        until_idle(&running).await;
        assert_eq!(finalizers(&f).await.unwrap(), [OURS]);
    }
    f.put("a", "done").await;
    until_finalizers(&f, None).await;
    assert_eq!(
        (log.lines(), f.proxy.count(Request::is_write)),
        (vec!["cleanup done".into()], 2)
    );
}

#[tokio::test]
async fn adding_it_keeps_one_that_was_added_meanwhile() {
    let (f, log) = (Fixture::new().await, Log::new());
    let stalled = f.proxy.rule(Request::is_write, Fault::Stall);
    f.put("a", "").await;
    let _running = start_finalizing(&f, &log).await;
    eventually(
        "the patch is on its way",
        || async { stalled.hits() },
        |it| *it == 1,
    )
    .await;
    set_finalizers(&f, &[THEIRS]).await;
    stalled.remove();
    log.skip_to(&format!("{THEIRS} {OURS}")).await;
    assert_eq!(finalizers(&f).await.unwrap(), [THEIRS, OURS]);
}

#[tokio::test]
async fn removing_it_keeps_the_others_and_revives_none() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    set_finalizers(&f, &["trimtab.test/first", OURS, THEIRS]).await;
    f.remove("a").await;
    let _running = start_finalizing(&f, &log).await;
    log.take(&["cleanup"]).await;
    set_finalizers(&f, &[OURS, THEIRS]).await;
    log.allow(1);
    until_finalizers(&f, Some(&[THEIRS])).await;
    log.assert_quiet().await;
}

#[tokio::test]
async fn a_successor_keeps_its_finalizer_when_its_predecessors_cleanup_ends() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    set_finalizers(&f, &[OURS]).await;
    f.remove("a").await;
    let _running = start_finalizing(&f, &log).await;
    log.take(&["cleanup"]).await;
    set_finalizers(&f, &[]).await;
    f.put("a", "").await;
    set_finalizers(&f, &[OURS]).await;
    log.allow(1);
    log.skip_to(OURS).await;
    let accepted = f.proxy.count(|it| it.is_write() && it.status == Some(200));
    assert_eq!(
        (accepted, finalizers(&f).await.unwrap()),
        (0, vec![OURS.into()])
    );
}

#[tokio::test]
async fn an_object_that_was_never_finalized_is_not_cleaned_up_or_reconciled_as_it_goes() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    set_finalizers(&f, &[THEIRS]).await;
    f.remove("a").await;
    until_idle(&start_finalizing(&f, &log).await).await;
    assert_eq!(
        (log.lines().len(), f.proxy.count(Request::is_write)),
        (0, 0)
    );
}

#[tokio::test]
async fn others_are_kept_and_cleanup_runs_in_a_cache_of_some_paths() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.declare(Scope::new().only::<ConfigMap>(["data"]).unwrap());
    f.put("a", "mine").await;
    set_finalizers(&f, &[THEIRS]).await;
    let controller = of_maps(&f, &log).matching(Query::new().field_eq("data.v", "mine"));
    let controller = controller.finalizer(OURS, clean_up_in_turn);
    let _running = start(&f, controller.reconcile(note_finalizers)).await;
    until_finalizers(&f, Some(&[THEIRS, OURS])).await;
    f.put("a", "theirs").await;
    f.remove("a").await;
    log.allow(1);
    until_finalizers(&f, Some(&[THEIRS])).await;
}

/// Finalizes the ConfigMaps with this value, and notes those that go.
fn of_value(f: &Fixture, log: &Log, value: &str) -> Builder<Of<ConfigMap>> {
    let gone = async |gone: Gone<ConfigMap>, ctx: Context| note(&ctx, format!("{:?}", gone.reason));
    of_maps(f, log)
        .matching(Query::new().label_eq("v", value))
        .finalizer(OURS, clean_up_in_turn)
        .on_gone(gone)
}

#[tokio::test]
async fn an_object_that_stops_matching_is_left_alone_until_it_returns_or_is_deleted() {
    for restarts in [false, true] {
        let (f, log) = (Fixture::new().await, Log::new());
        let controller = || {
            let deaf = of_value(&f, &log, "mine").filter(Predicate::path("immutable"));
            deaf.reconcile(note_finalizers)
        };
        let mut running = start(&f, controller()).await;
        for _ in 0..2 {
            f.put("a", "mine").await;
            log.take(&[OURS]).await;
            f.put("a", "theirs").await;
            log.take(&["Left"]).await;
        }
        if restarts {
            running.stop().await;
            running = start(&f, controller()).await;
        }
        f.put("a", "still-theirs").await;
        log.assert_quiet().await;
        f.remove("a").await;
        log.take(&["cleanup"]).await;
        log.allow(1);
        until_finalizers(&f, None).await;
        log.assert_quiet().await;
        assert_eq!((f.writes(), running.status().last_error), (2, None));
        assert_eq!(f.proxy.count(|it| it.is_watch() && it.namespace != f.ns), 0);
    }
}

#[tokio::test]
async fn of_two_that_share_a_finalizer_only_the_last_to_match_cleans_up() {
    let (f, first, second) = (Fixture::new().await, Log::new(), Log::new());
    let _first = start(&f, of_value(&f, &first, "1").reconcile(note_finalizers)).await;
    let _second = start(&f, of_value(&f, &second, "2").reconcile(note_finalizers)).await;
    for (value, log) in [("1", &first), ("2", &second)] {
        f.put("a", value).await;
        log.take(&[OURS]).await;
    }
    f.put("a", "nobodys").await;
    for log in [&first, &second] {
        log.take(&["Left"]).await;
    }
    f.remove("a").await;
    second.take(&["cleanup"]).await;
    first.assert_quiet().await;
    second.allow(1);
    until_finalizers(&f, None).await;
}

#[tokio::test]
async fn an_object_that_leaves_the_cache_with_its_finalizer_is_reported() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.declare(Scope::new().matching(f.here().label_eq("v", "mine")));
    f.put("a", "mine").await;
    let running = start_finalizing(&f, &log).await;
    log.take(&[OURS]).await;
    f.put("a", "theirs").await;
    until_error(&running, "is no longer cached").await;
    log.assert_quiet().await;
}

#[tokio::test]
async fn one_that_is_stripped_comes_back_whatever_the_predicates_say() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    let controller = of_maps(&f, &log).filter(Predicate::labels());
    let controller = controller.finalizer(OURS, clean_up_in_turn);
    let _running = start(&f, controller.reconcile(note_finalizers)).await;
    log.take(&[OURS]).await;
    set_finalizers(&f, &[THEIRS]).await;
    until_finalizers(&f, Some(&[THEIRS, OURS])).await;
}

#[tokio::test]
async fn cleanups_that_share_a_name_all_run() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    let added_last = async |_: Object<ConfigMap>, ctx: Context| note(&ctx, "added last");
    let controller = of_maps(&f, &log).finalizer(OURS, clean_up_in_turn);
    let controller = controller.finalizer(OURS, added_last);
    let _running = start(&f, controller.reconcile(note_finalizers)).await;
    log.take(&[OURS]).await;
    f.remove("a").await;
    log.take(&["added last", "cleanup"]).await;
    assert_eq!(finalizers(&f).await.unwrap(), [OURS]);
    log.allow(1);
    until_finalizers(&f, None).await;
}

#[tokio::test]
async fn an_own_deletion_is_cleaned_up_after_a_run_that_gave_up_or_failed() {
    for action in [Action::give_up("hopeless"), Action::Retry] {
        let (f, log) = (Fixture::new().await, Log::new());
        f.put("a", "").await;
        let reconcile = async |map: Object<ConfigMap>, ctx: Context| -> Result<Action> {
            ctx.delete::<ConfigMap>(&map).await?;
            ctx.extension().cloned()
        };
        let controller = of_maps(&f, &log).with(action).backoff(NEVER, NEVER);
        let controller = controller.finalizer(OURS, clean_up_in_turn);
        let _running = start(&f, controller.reconcile(reconcile)).await;
        log.allow(1);
        until_finalizers(&f, None).await;
    }
}

#[tokio::test]
async fn one_who_takes_over_during_a_cleanup_on_leaving_keeps_the_finalizer_and_runs_again() {
    for heir_is_down in [false, true] {
        let (f, first, second) = (Fixture::new().await, Log::new(), Log::new());
        let controller = |log, value| {
            let deaf = of_value(&f, log, value).filter(Predicate::labels());
            deaf.clean_up_on_leaving().reconcile(note_finalizers)
        };
        let leaving = start(&f, controller(&first, "1")).await;
        let heir = start(&f, controller(&second, "2")).await;
        f.put("a", "1").await;
        first.take(&[OURS]).await;
        f.put("a", "nobodys").await;
        first.take(&["Left", "cleanup"]).await;
        f.put("a", "2").await;
        second.take(&[OURS]).await;
        if heir_is_down {
            heir.stop().await;
        }
        first.allow(1);
        until_idle(&leaving).await;
        assert_eq!(finalizers(&f).await.unwrap(), [OURS]);
        if !heir_is_down {
            second.take(&[OURS]).await;
        }
    }
}

#[tokio::test]
async fn a_new_query_takes_over_an_object_that_changes_before_its_first_run() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "mine").await;
    let earlier = start(&f, of_value(&f, &log, "mine").reconcile(note_finalizers)).await;
    log.take(&[OURS]).await;
    earlier.stop().await;

    f.put("0-ahead", "mine").await;
    let wait_if_ahead = async |map: Object<ConfigMap>, ctx: Context| {
        let action = note(&ctx, map.name());
        if map.name() == "0-ahead" {
            Log::of(&ctx).wait_for_turn().await;
        }
        action
    };
    let controller = of_value(&f, &log, "mine").matching(Query::new().label_absent("paused"));
    let running = start(&f, controller.workers(1).reconcile(wait_if_ahead)).await;
    log.take(&["0-ahead"]).await;
    merge(&f, &maps(), "a", json!({ "data": { "more": "" } })).await;
    f.put("b", "mine").await;
    let status = || async { running.status() };
    eventually("the change has arrived", status, |it| it.queued == 2).await;
    log.allow(2);
    log.take(&["a", "b"]).await;
    f.put("a", "theirs").await;
    f.remove("a").await;
    until_finalizers(&f, None).await;
}

//! Explicit triggers.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

async fn put_child(f: &Fixture, owner: &Value, is_controller: bool) {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid, "controller": is_controller,
    });
    let body = json!({ "metadata": { "ownerReferences": [reference] } });
    f.outside.put(&secrets(), (&f.ns, "child"), body).await;
}

#[tokio::test]
async fn a_child_reruns_the_controlling_owner_that_it_joins_and_the_one_that_it_leaves() {
    let (f, log, every) = (Fixture::new().await, Log::new(), Log::new());
    f.client.cache().set_namespaces([&f.ns]);
    let (a, b) = (f.put("a", "").await, f.put("b", "").await);
    let controller = of_maps(&f, &log).workers(1).owns::<Secret>();
    let _running = start(&f, controller.reconcile(note_cause)).await;
    let controller = of_maps(&f, &every).watches_with(Watch::of::<Secret>().to_every_owner());
    let _other = start(&f, controller.reconcile(note_cause)).await;
    log.take(&["a start", "b start"]).await;
    put_child(&f, &a, false).await;
    every.skip_to("a watched").await;
    log.assert_quiet().await;
    put_child(&f, &a, true).await;
    log.take(&["a watched"]).await;
    put_child(&f, &b, true).await;
    log.until("both ran", |it| it.len() == 2 && it[0] != it[1])
        .await;
    log.skip_to("a watched").await;
    f.outside.remove(&secrets(), (&f.ns, "child")).await;
    log.take(&["b watched"]).await;
}

#[tokio::test]
async fn a_failed_mapping_is_retried_and_holds_up_no_other() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.client.cache().set_namespaces([&f.ns]);
    let is_mended = Arc::new(AtomicBool::new(false));
    let mapper = async |secret: Object<Secret>, ctx: Context| -> anyhow::Result<Vec<Key>> {
        let is_mended = ctx.extension::<Arc<AtomicBool>>()?.load(SeqCst);
        anyhow::ensure!(is_mended || secret.name() != "a", "the look-up failed");
        let user = ctx.require::<ConfigMap>(secret.name()).await?;
        Ok(vec![Key::from(&user)])
    };
    f.put("a", "").await;
    f.put("b", "").await;
    let controller = of_maps(&f, &log)
        .workers(1)
        .with(is_mended.clone())
        .watches::<Secret>(mapper);
    let controller = controller.backoff(Duration::from_millis(5), Duration::from_millis(50));
    let running = start(&f, controller.reconcile(note_cause)).await;
    log.take(&["a start", "b start"]).await;
    put_secret(&f, "a", "1").await;
    until_error(&running, "the look-up failed").await;
    put_secret(&f, "b", "1").await;
    log.take(&["b watched"]).await;
    is_mended.store(true, SeqCst);
    log.take(&["a watched"]).await;
}

#[tokio::test]
async fn a_stream_runs_the_objects_that_it_names_if_they_exist_and_match() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "mine").await;
    f.put("b", "theirs").await;
    let (keys, stream) = futures::channel::mpsc::unbounded();
    let controller = of_maps(&f, &log).matching(Query::new().label_eq("v", "mine"));
    let _running = start(&f, controller.triggered_by(stream).reconcile(note_cause)).await;
    log.take(&["a start"]).await;
    for name in ["absent", "b", "a"] {
        keys.unbounded_send(Key::new(&f.ns, name)).unwrap();
    }
    log.take(&["a stream"]).await;
}

#[tokio::test]
async fn timers_and_resyncs_repeat_whatever_the_predicates_say() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    let often = Duration::from_millis(10);
    let controller = || of_maps(&f, &log).filter(Predicate::labels());
    for (controller, line) in [
        (controller().every(often), "a timer"),
        (controller().resync(often), "a resync"),
    ] {
        let running = start(&f, controller.reconcile(note_cause)).await;
        log.skip_to(line).await;
        log.skip_to(line).await;
        running.stop().await;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Team(String);

#[tokio::test]
async fn keys_of_a_users_own_type_are_mapped_tracked_and_forgotten() {
    let (f, log) = (Fixture::new().await, Log::new());
    let to_team = async |map: Object<ConfigMap>, _: Context| -> Result<Vec<Team>> {
        Ok(vec![Team(value_of(&*map.decode()?).into())])
    };
    let reconcile = async |Team(team): Team, ctx: Context| -> Result<Action> {
        let members = ctx.extension::<Query>()?.clone().label_eq("v", &team);
        let count = ctx.list::<Secret>(&members).await?.len();
        note(&ctx, format!("{team} {count}"))?;
        Ok(if count > 1 {
            Action::Forget
        } else {
            Action::Done
        })
    };
    let controller = Controller::keyed::<Team>("teams")
        .with(log.clone())
        .with(f.here());
    let controller =
        controller.watches_with(Watch::of::<ConfigMap>().matching(f.here()).map(to_team));
    let running = start(&f, controller.reconcile(reconcile)).await;
    f.put("a", "red").await;
    log.take(&["red 0"]).await;
    for count in ["1", "2"] {
        put_secret(&f, count, "red").await;
        log.take(&[&format!("red {count}")]).await;
    }
    until_idle(&running).await;
    assert_eq!(running.history(r#"Team("red")"#).len(), 3);
    assert_eq!(
        (running.status().keys, f.status(&secrets()).listeners),
        (0, 0)
    );
}

#[tokio::test]
async fn on_gone_tells_leaving_from_deletion_and_is_retried_before_a_successor_runs() {
    let (f, log) = (Fixture::new().await, Log::new());
    let on_gone = async |gone: Gone<ConfigMap>, ctx: Context| -> Result<Action> {
        note(
            &ctx,
            format!("{:?} {}", gone.reason, value_of(&*gone.last.decode()?)),
        )?;
        Log::of(&ctx).wait_for_turn().await;
        let is_first_try = ctx.extension::<AtomicBool>()?.swap(false, SeqCst);
        Ok(if is_first_try {
            Action::Retry
        } else {
            Action::Done
        })
    };
    let controller = of_maps(&f, &log).matching(Query::new().label_ne("v", "theirs"));
    let _running = start(
        &f,
        controller
            .with(AtomicBool::new(true))
            .on_gone(on_gone)
            .reconcile(note_cause),
    )
    .await;
    f.put("a", "mine").await;
    log.take(&["a created"]).await;
    f.remove("a").await;
    log.take(&["Deleted mine"]).await;
    f.put("a", "successor").await;
    log.assert_quiet().await;
    log.allow(2);
    log.take(&["Deleted mine", "a created"]).await;
    f.put("a", "theirs").await;
    log.take(&["Left theirs"]).await;
}

#[tokio::test]
async fn owned_kinds_are_watched_only_where_their_owners_can_be() {
    let (f, log) = (Fixture::new().await, Log::new());
    let owner = f.put("a", "").await;
    let controller = of_maps(&f, &log).matching(Query::new().named("a"));
    let _running = start(&f, controller.owns::<Secret>().reconcile(note_cause)).await;
    log.take(&["a start"]).await;
    put_child(&f, &owner, true).await;
    log.take(&["a watched"]).await;
    assert_eq!(f.proxy.count(|it| it.is_watch() && it.namespace != f.ns), 0);
}

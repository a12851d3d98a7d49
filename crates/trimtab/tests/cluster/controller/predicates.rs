//! Which changes count.

use super::*;

#[tokio::test]
async fn each_predicate_passes_its_own_changes_and_no_others() {
    let (f, log) = (Fixture::new().await, Log::new());
    let kind = widgets(f.plane).await;
    let parts = |size: u8| json!([{ "name": "a", "size": 1 }, { "name": "b", "size": size }]);
    put_widget(&f, &kind, "w", json!({ "tier": "db", "parts": parts(1) })).await;
    let web = || Predicate::matches(Query::new().field_eq("spec.tier", "web"));
    let mut running = Vec::new();
    for (name, predicate) in [
        ("generation", Predicate::generation()),
        ("labels", Predicate::labels()),
        ("annotations", Predicate::annotations()),
        ("parts", Predicate::path("spec.parts")),
        ("part-a", Predicate::path("spec.parts[name=a]")),
        ("web", web()),
        ("and", web().and(Predicate::labels())),
        (
            "or",
            Predicate::annotations().or(Predicate::path("spec.tier")),
        ),
        ("not", !Predicate::generation()),
    ] {
        let controller = Controller::dynamic(name, kind.clone()).matching(f.here());
        let controller = controller.with(log.clone()).filter(predicate);
        let reconcile =
            async |_: Object<DynamicObject>, ctx: Context| note(&ctx, ctx.controller_name());
        running.push(start(&f, controller.reconcile(reconcile)).await);
    }
    for (patch, expected) in [
        (
            json!({}),
            "annotations generation labels not or part-a parts",
        ),
        (
            json!({ "metadata": { "labels": { "a": "1" } } }),
            "labels not",
        ),
        (
            json!({ "metadata": { "annotations": { "a": "1" } } }),
            "annotations not or",
        ),
        (json!({ "spec": { "parts": parts(2) } }), "generation parts"),
        (json!({ "spec": { "tier": "web" } }), "generation or web"),
        (
            json!({ "metadata": { "labels": { "a": "2" } } }),
            "and labels not web",
        ),
        (json!({ "spec": { "tier": "db" } }), "generation or web"),
    ] {
        merge(&f, &kind, "w", patch).await;
        let sorted = |lines: &[String]| {
            let mut lines = lines.to_vec();
            lines.sort();
            lines.join(" ")
        };
        log.until(expected, |it| sorted(it) == expected).await;
        log.lines.lock().clear();
    }
    log.assert_quiet().await;
}

#[tokio::test]
async fn a_misspelt_path_is_reported_and_nothing_runs() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    let controller = of_maps(&f, &log).filter(Predicate::path("dta"));
    let running = controller.reconcile(note_cause).start(&f.client);
    until_error(&running, "dta").await;
    assert!(!running.status().synced);
    assert!(log.lines().is_empty());
}

#[tokio::test]
async fn a_predicate_sees_the_real_kind_and_cannot_hide_a_replacement_or_a_deletion() {
    let (f, log, seen) = (Fixture::new().await, Log::new(), Log::new());
    f.put("x", "1").await;
    let predicate = Predicate::new({
        let seen = seen.clone();
        move |change| {
            let (what, object) = match change {
                Change::Added(object) => ("added", object),
                Change::Changed { old, .. } => ("changed", old),
                Change::Removed(object) => ("removed", object),
            };
            let decoded = object.decode().unwrap();
            assert_eq!((object.kind(), &*decoded.kind), (&maps(), "ConfigMap"));
            seen.note(format!("{what} {}", object.name()));
            false
        }
    });
    type Outline = kube::core::PartialObjectMeta<ConfigMap>;
    let on_gone =
        async |gone: Gone<Outline>, ctx: Context| note(&ctx, format!("{} gone", gone.last.name()));
    f.declare(Scope::new().metadata_only());
    let controller = Controller::of::<Outline>("test")
        .matching(f.here())
        .with(log.clone());
    let controller = controller.workers(1).filter(predicate).on_gone(on_gone);
    let _running = start(&f, controller.reconcile(note_cause)).await;
    f.put("y", "1").await;
    merge(
        &f,
        &maps(),
        "y",
        json!({ "metadata": { "finalizers": ["a.test/b"] } }),
    )
    .await;
    seen.take(&["added x", "added y", "changed y"]).await;
    f.remove("y").await;
    log.take(&["y changed"]).await;

    let _held = f.hold_watches(1).await;
    f.remove("x").await;
    f.put("x", "1").await;
    merge(
        &f,
        &maps(),
        "y",
        json!({ "metadata": { "finalizers": null } }),
    )
    .await;
    f.force_relist();
    seen.take(&["changed y", "removed x", "added x", "removed y"])
        .await;
    let mut lines = log.until("all three ran", |it| it.len() == 3).await;
    lines.retain(|line| line != "y gone");
    assert_eq!(lines, ["x gone", "x created"]);
}

#[tokio::test]
async fn a_predicate_that_panics_lets_the_change_through() {
    let (f, log) = (Fixture::new().await, Log::new());
    let controller = of_maps(&f, &log).filter(Predicate::new(|_| panic!("undecided")));
    let running = start(&f, controller.reconcile(note_cause)).await;
    f.put("a", "").await;
    log.take(&["a created"]).await;
    until_error(&running, "panicked: undecided").await;
}

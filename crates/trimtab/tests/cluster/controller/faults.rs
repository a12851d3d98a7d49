//! A fault stays local, is reported, and heals.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, thiserror::Error)]
#[error("cannot bill")]
struct Billing(#[source] std::io::Error);

#[tokio::test]
async fn a_panic_a_hang_and_an_error_each_fail_one_run_which_is_retried() {
    let (f, log) = (Fixture::new().await, Log::new());
    let reconcile = async |map: Object<ConfigMap>, ctx: Context| {
        match (map.name(), ctx.triggers()[0].cause) {
            (name, Cause::Retry) => Log::of(&ctx).note(name),
            ("panic", _) => panic!("out of range"),
            ("timeout", _) => std::future::pending().await,
            _ => return Err(Billing(std::io::Error::other("no card"))),
        }
        Ok(Action::Done)
    };
    let controller = of_maps(&f, &log).workers(1).timeout(A_WHILE);
    let running = start(&f, controller.reconcile(reconcile)).await;
    for (name, error) in [
        ("panic", "panicked: out of range"),
        ("timeout", "timed out after 300ms"),
        ("error", "cannot bill: no card"),
    ] {
        f.put(name, "").await;
        log.take(&[name]).await;
        let first = running.history(&format!("{}/{name}", f.ns)).remove(0);
        assert_eq!((first.outcome, first.error.as_deref()), (name, Some(error)));
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, kube::CustomResource)]
#[kube(
    group = "faults.trimtab.test",
    version = "v1",
    kind = "Widget",
    namespaced,
    schema = "disabled"
)]
struct WidgetSpec {
    size: u32,
}

#[tokio::test]
async fn an_undecodable_object_is_reported_is_not_gone_and_recovers() {
    let (f, log) = (Fixture::new().await, Log::new());
    let kind = install_widgets(f.plane, "faults.trimtab.test", &any_spec()).await;
    let put =
        async |name: &str, size: Value| put_widget(&f, &kind, name, json!({ "size": size })).await;
    put("before", "large".into()).await;
    put("turning", 1.into()).await;
    let controller = Controller::of::<Widget>("test")
        .matching(f.here())
        .with(log.clone());
    let controller = controller.backoff(NEVER, NEVER);
    let controller = controller.on_gone(async |_: Gone<Widget>, ctx: Context| note(&ctx, "gone"));
    let reconcile = async |it: Decoded<Widget>, ctx: Context| {
        note(&ctx, format!("{} {}", it.name(), it.spec.size))
    };
    let running = start(&f, controller.reconcile(reconcile)).await;
    log.take(&["turning 1"]).await;
    until_error(&running, "/before cannot be read as").await;
    for name in ["during", "turning"] {
        put(name, "large".into()).await;
        until_error(&running, &format!("/{name} cannot be read as")).await;
    }
    for name in ["good", "before", "during", "turning"] {
        put(name, 2.into()).await;
        log.take(&[&format!("{name} 2")]).await;
    }
}

#[tokio::test]
async fn a_controller_that_cannot_sync_says_why_stops_at_once_and_holds_up_no_other() {
    let ((f, user), log) = (Fixture::as_user("half-allowed").await, Log::new());
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    let reconcile = async |_: Object<Secret>, _: Context| -> Result<Action> { Ok(Action::Done) };
    let forbidden = Controller::of::<Secret>("forbidden")
        .reconcile(reconcile)
        .start(&f.client);
    let _allowed = start(&f, of_maps(&f, &log).reconcile(note_cause)).await;
    f.put("a", "").await;
    log.take(&["a created"]).await;
    let error = until_error(&forbidden, "forbidden").await;
    let status = forbidden.status();
    assert!(
        !status.synced && status.waiting_for[0].contains("secrets"),
        "{error} {status:?}"
    );
    tokio::time::timeout(Duration::from_secs(30), forbidden.stop())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_missing_kind_is_awaited_followed_and_followed_again_after_a_reinstall() {
    const GROUP: &str = "late.controller.trimtab.test";
    let (f, log, optional) = (Fixture::new().await, Log::new(), Log::new());
    let kind = Kind::new(GROUP, "v1", "Widget");
    let on_gone = async |_: Gone<DynamicObject>, ctx: Context| note(&ctx, "gone");
    let controller = of_widgets(&f, &kind, &log).on_gone(on_gone);
    let running =
        controller.reconcile(async |_: Object<DynamicObject>, ctx: Context| note(&ctx, "ran"));
    let running = running.start(&f.client);
    let to_namesake = async |it: Object<DynamicObject>, _: Context| -> Result<Vec<Key>> {
        Ok(vec![Key::from(&it)])
    };
    let watch = Watch::dynamic(kind.clone()).optional().map(to_namesake);
    f.put("w", "").await;
    let _other = start(
        &f,
        of_maps(&f, &optional)
            .watches_with(watch)
            .reconcile(note_cause),
    )
    .await;
    optional.take(&["w start"]).await;
    until_error(&running, "Widget").await;
    assert!(!running.status().synced);
    for _ in 0..2 {
        install_widgets(f.plane, GROUP, &any_spec()).await;
        put_widget(&f, &kind, "w", json!({})).await;
        log.take(&["ran"]).await;
        optional.until("the owner ran", |it| !it.is_empty()).await;
        optional.lines.lock().clear();
        let (definitions, name) = (
            kube::Api::<CustomResourceDefinition>::all(f.plane.client()),
            format!("widgets.{GROUP}"),
        );
        definitions
            .delete(&name, &Default::default())
            .await
            .unwrap();
        log.take(&["gone"]).await;
        optional.take(&["w watched"]).await;
        let find = || async {
            definitions
                .get_opt(&name)
                .await
                .unwrap()
                .map(|it| it.metadata)
        };
        eventually(
            "the definition is gone",
            find,
            Option::<ObjectMeta>::is_none,
        )
        .await;
    }
}

#[tokio::test]
async fn asking_for_state_that_was_never_given_names_its_type() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "").await;
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| note(&ctx, ctx.extension::<u16>()?);
    let running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    until_error(&running, "no u16 was given to `with`").await;
}

#[tokio::test]
async fn a_kind_that_vanishes_unseen_is_reported_and_its_objects_go_only_once_a_list_says_so() {
    const GROUP: &str = "vanishing.controller.trimtab.test";
    let (f, log) = (Fixture::new().await, Log::new());
    let kind = install_widgets(f.plane, GROUP, &any_spec()).await;
    put_widget(&f, &kind, "w", json!({})).await;
    let on_gone = async |_: Gone<DynamicObject>, ctx: Context| note(&ctx, "gone");
    let controller = of_widgets(&f, &kind, &log).on_gone(on_gone);
    let running = start(&f, controller.reconcile(note_cause)).await;
    log.take(&["w start"]).await;
    f.hold_watches(1).await;
    let definitions = kube::Api::<CustomResourceDefinition>::all(f.plane.client());
    let (name, params) = (format!("widgets.{GROUP}"), Default::default());
    definitions.delete(&name, &params).await.unwrap();
    let is_gone = || async { definitions.get_opt(&name).await.unwrap().is_none() };
    eventually("the definition is gone", is_gone, |it| *it).await;
    f.proxy.cut(Request::is_watch);
    until_error(&running, "Widget").await;
    log.assert_quiet().await;
    install_widgets(f.plane, GROUP, &any_spec()).await;
    log.take(&["gone"]).await;
}

#[tokio::test]
async fn a_forbidden_namespace_holds_up_no_other_and_is_reconciled_once_it_is_allowed() {
    let ((f, user), log) = (Fixture::as_user("one-of-two").await, Log::new());
    let closed = namespace().await;
    f.grant(&user, &f.ns, &["list", "watch"]).await;
    f.put_in(&closed, "b", "").await;
    f.client.cache().set_namespaces([&f.ns, &closed]);
    let note_name = async |map: Object<ConfigMap>, ctx: Context| note(&ctx, map.name());
    let controller = Controller::of::<ConfigMap>("test").with(log.clone());
    let running = controller.reconcile(note_name).start(&f.client);
    until_error(&running, &closed).await;
    f.put("a", "").await;
    log.take(&["a"]).await;
    f.grant(&user, &closed, &["list", "watch"]).await;
    log.take(&["b"]).await;
}

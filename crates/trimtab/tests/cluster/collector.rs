//! Deleting with the real garbage collector: propagation, grace periods and children.

use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod},
};
use serde_json::{Value, json};
use trimtab::{
    Action, Client, Context, Controller, Object, Result,
    client::{DeleteOptions, Deletion, Propagation},
    controller::Running,
    kind_of,
};
use trimtab_testkit::{ControlPlane, consistently, eventually};

use crate::cache::fixture::*;

pub(crate) async fn fixture() -> Fixture {
    let plane = ControlPlane::shared_with_garbage_collector().await;
    Fixture::on(plane, &plane.config(), |_| {}).await
}

/// The ConfigMap `owner`, and a controller that keeps giving it `child`.
async fn start_family(f: &Fixture) -> Running {
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| -> Result<Action> {
        let child = named(&maps(), ("", "child"), valued("1"));
        ctx.apply_owned(&child).await?;
        Ok(Action::Done)
    };
    f.put("owner", "1").await;
    let controller = Controller::of::<ConfigMap>("family").matching(f.here().named("owner"));
    let running = controller.reconcile(reconcile).start(&f.client);
    f.until_value("child", Some("1")).await;
    running
}

async fn delete_owner(f: &Fixture, propagation: Propagation) -> Deletion<ConfigMap> {
    let (maps, options) = (f.client.of(), DeleteOptions::new().propagation(propagation));
    maps.delete_with((&f.ns, "owner"), &options).await.unwrap()
}

async fn until_gone(f: &Fixture, name: &str) {
    let kind = maps();
    let claim = format!("{name} is gone");
    eventually(&claim, || f.stored(&kind, name), Value::is_null).await;
}

#[tokio::test]
async fn a_child_follows_its_owner_in_the_background() {
    let f = fixture().await;
    let _running = start_family(&f).await;
    let deletion = delete_owner(&f, Propagation::Background).await;
    assert!(matches!(deletion, Deletion::Gone));
    until_gone(&f, "child").await;
}

#[tokio::test]
async fn in_the_foreground_an_owner_waits_for_its_child_which_is_not_made_again() {
    let (f, kind) = (fixture().await, maps());
    let _running = start_family(&f).await;
    let hold = |names: Value| {
        f.tamper(
            &kind,
            "child",
            json!({ "metadata": { "finalizers": names } }),
        )
    };
    hold(json!(["trimtab.test/hold"])).await;
    let deletion = delete_owner(&f, Propagation::Foreground).await;
    assert!(matches!(deletion, Deletion::Terminating(_)));
    let is_going = |child: &Value| child["metadata"]["deletionTimestamp"].is_string();
    eventually("the child is going", || f.stored(&kind, "child"), is_going).await;
    let owner = || f.stored(&kind, "owner");
    consistently(A_WHILE, "the owner waits", owner, Value::is_object).await;
    hold(json!([])).await;
    until_gone(&f, "owner").await;
    assert_eq!(
        (f.stored(&kind, "child").await, f.writes()),
        (Value::Null, 2)
    );
}

#[tokio::test]
async fn an_orphaned_child_stays_and_is_not_claimed_again() {
    let (f, kind) = (fixture().await, maps());
    let _running = start_family(&f).await;
    delete_owner(&f, Propagation::Orphan).await;
    until_gone(&f, "owner").await;
    let is_free =
        |child: &Value| child.is_object() && child["metadata"]["ownerReferences"].is_null();
    consistently(A_WHILE, "it stays", || f.stored(&kind, "child"), is_free).await;
}

#[tokio::test]
async fn a_child_in_another_namespace_is_orphaned_too_and_set_free() {
    let (f, far, kind) = (fixture().await, fixture().await, maps());
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| -> Result<Action> {
        ctx.apply_owned(ctx.extension::<Value>()?).await?;
        Ok(Action::Done)
    };
    // By the time that the children's turn comes, the owner shows no sign of how it was deleted.
    let outwait_the_collector = async |owner: Object<ConfigMap>, _: Context| -> Result<Action> {
        let finalizers = owner.decode()?.metadata.finalizers.clone();
        let is_waiting = finalizers.unwrap().contains(&"orphan".into());
        Ok(if is_waiting {
            Action::Retry
        } else {
            Action::Done
        })
    };
    f.put("owner", "1").await;
    let _running = Controller::of::<ConfigMap>("family")
        .matching(f.here().named("owner"))
        .with(named(&kind, (&far.ns, "child"), valued("1")))
        .owns_by_label::<ConfigMap>()
        .finalizer("trimtab.test/slow", outwait_the_collector)
        .reconcile(reconcile)
        .start(&f.client);
    far.until_value("child", Some("1")).await;
    delete_owner(&f, Propagation::Orphan).await;
    until_gone(&f, "owner").await;
    let child = far.stored(&kind, "child").await;
    assert_eq!(child["metadata"]["labels"], json!({ "v": "1" }));
}

#[tokio::test]
async fn children_in_another_namespace_go_as_asked_while_their_controller_was_down() {
    let reconcile = async |_: Object<ConfigMap>, ctx: Context| -> Result<Action> {
        ctx.apply_owned(ctx.extension::<Value>()?).await?;
        Ok(Action::Done)
    };
    let prune = async |_: Object<ConfigMap>, ctx: Context| -> Result<Action> {
        // It is refused if the children are to stay.
        let _ = ctx.prune::<ConfigMap>(None::<&str>).await;
        Ok(Action::Done)
    };
    let case = async |propagation, prunes: bool, labels: Value| {
        let (f, far, kind) = (fixture().await, fixture().await, maps());
        let start = || {
            let mut family = Controller::of::<ConfigMap>("family")
                .matching(f.here().named("owner"))
                .with(named(&kind, (&far.ns, "child"), valued("1")))
                .owns_by_label::<ConfigMap>();
            if prunes {
                family = family.finalizer("trimtab.test/prune", prune);
            }
            let client = Client::new(f.proxy.config()).unwrap();
            family.reconcile(reconcile).start(&client)
        };
        f.put("owner", "1").await;
        let running = start();
        far.until_value("child", Some("1")).await;
        running.stop().await;
        delete_owner(&f, propagation).await;
        let finalizers = async || f.stored(&kind, "owner").await["metadata"]["finalizers"].take();
        let are_ours = |names: &Value| names.as_array().unwrap().len() == 1 + usize::from(prunes);
        eventually("the collector is done", finalizers, are_ours).await;

        let _running = start();
        until_gone(&f, "owner").await;
        let child = far.stored(&kind, "child").await;
        assert_eq!(child["metadata"]["labels"], labels, "{propagation:?}");
        assert_eq!(f.client.live().count::<Lease>(&f.here()).await.unwrap(), 0);
    };
    tokio::join!(
        case(Propagation::Orphan, false, json!({ "v": "1" })),
        case(Propagation::Orphan, true, json!({ "v": "1" })),
        case(Propagation::Background, false, Value::Null),
        case(Propagation::Foreground, false, Value::Null),
    );
}

#[tokio::test]
async fn a_pod_shows_as_terminating_for_its_grace_period_and_gone_when_that_is_cut() {
    let f = Fixture::new().await;
    f.put_pod("a", "node", "Running").await;
    let (pods, name) = (f.client.of::<Pod>(), (&f.ns, "a"));
    pods.require(name).await.unwrap();
    f.hold_watches(1).await;
    let within = |seconds| DeleteOptions::new().grace_period_seconds(seconds);

    let deletion = pods.delete_with(name, &within(600)).await;
    assert!(matches!(deletion, Ok(Deletion::Terminating(_))));
    let seen = pods.require(name).await.unwrap();
    assert_eq!(seen.metadata.deletion_grace_period_seconds, Some(600));

    let deletion = pods.delete_with(name, &within(0)).await;
    assert!(matches!(deletion, Ok(Deletion::Gone)));
    assert!(pods.get(name).await.unwrap().is_none());
    assert!(f.stored(&kind_of::<Pod>(), "a").await.is_null());
}

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
use trimtab::{
    controller::Rights,
    testkit::{ControlPlane, Fault, Operator, TestResult},
};

use super::*;

async fn start(declare: impl FnOnce(Builder) -> Builder) -> TestResult<Operator> {
    let plane = ControlPlane::shared().await;
    let operator = Operator::start(plane, |manager| kiosks(manager, declare)).await?;
    plane.apply(operator.namespace(), &kiosk("first")).await?;
    Ok(operator)
}

pub(super) async fn failure_of_idle(operator: &Operator) -> String {
    let failure = AssertUnwindSafe(operator.idle()).catch_unwind().await;
    *failure.unwrap_err().downcast().unwrap()
}

#[tokio::test]
async fn the_declared_rights_are_enough_and_those_to_spare_are_named() -> TestResult {
    let lock = Rights::to_read::<Secret>().named("lock");
    let operator = start(|it| it.needs(lock).writes::<Deployment>(&["patch"])).await?;
    operator.idle().await;
    let unused = operator.audit().unused;
    assert!(unused.contains(&"delete configmaps".into()), "{unused:?}");

    let plane = ControlPlane::shared().await;
    plane.apply(operator.namespace(), &kiosk("second")).await?;
    operator.idle().await;
    assert!(operator.client().get::<ConfigMap>("first").await?.is_none());
    operator.proxy().clear();
    assert_eq!(operator.audit().unused, ["patch deployments.apps"]);
    Ok(())
}

#[tokio::test]
async fn a_right_to_one_name_is_not_used_by_reading_another() -> TestResult {
    let both = Rights::to_read::<Secret>().named("lock").named("key");
    let operator = start(|it| it.needs(both)).await?;
    operator.idle().await;
    let mut unused = operator.audit().unused;
    unused.retain(|it| it.starts_with("get secrets"));
    assert_eq!(unused, ["get secrets named key"]);
    Ok(())
}

#[tokio::test]
async fn a_read_that_nobody_declared_fails_the_wait_by_name() -> TestResult {
    let operator = start(|it| it).await?;
    let message = failure_of_idle(&operator).await;
    let right = format!("secrets in namespace {}", operator.namespace());
    assert!(message.contains(&right), "{message}");
    Ok(())
}

#[tokio::test]
async fn idle_waits_for_a_change_that_the_watch_has_yet_to_bring() -> TestResult {
    let operator = start(|it| it.reads::<Secret>()).await?;
    operator.idle().await;
    let proxy = operator.proxy();
    proxy.stall(|request| request.is("watch", "kiosks"));
    let slow = Fault::Delay(std::time::Duration::from_millis(300));
    proxy.rule(|request| request.resource == "kiosks", slow);

    let plane = ControlPlane::shared().await;
    plane.apply(operator.namespace(), &kiosk("second")).await?;
    operator.idle().await;
    operator.client().require::<ConfigMap>("second").await?;
    operator.assert_least_rights().await;
    Ok(())
}

//! An operator for a cluster-scoped kind, which grants a role.

use k8s_openapi::api::{
    core::v1::Namespace,
    rbac::v1::{ClusterRole, RoleBinding},
};
use trimtab::{
    Query,
    controller::Rights,
    testkit::{ControlPlane, Operator, TestResult},
};

use super::{rights::failure_of_idle, *};

/// Lets each ConfigMap's namesake edit the tenant's namespace.
async fn reconcile(tenant: Decoded<Namespace>, ctx: Context) -> trimtab::Result<Action> {
    let inside = Query::new().namespace(tenant.name());
    let members = ctx.list::<ConfigMap>(&inside).await?;
    let user = |it: &trimtab::Object<ConfigMap>| json!({ "kind": "User", "name": it.name() });
    ctx.apply_owned(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": { "namespace": tenant.name(), "name": "members" },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit" },
        "subjects": members.iter().map(user).collect::<Value>(),
    }))
    .await?;
    Ok(Action::Done)
}

fn tenants(manager: Manager) -> Manager {
    let builder = Controller::of::<Namespace>("tenants")
        .matching(Query::new().named("default"))
        .reads::<ConfigMap>()
        .applies::<RoleBinding>();
    manager.add(builder.reconcile(reconcile))
}

#[tokio::test]
async fn it_is_refused_a_shared_control_plane() {
    let refusal = Operator::start(ControlPlane::shared().await, tenants).await;
    let refusal = refusal.err().unwrap().to_string();
    assert!(refusal.contains("ControlPlane::start()"), "{refusal}");
}

#[tokio::test]
async fn it_needs_the_right_to_bind_and_follows_every_namespace() -> TestResult {
    let plane = ControlPlane::start().await?;
    let failure = failure_of_idle(&Operator::start(&plane, tenants).await?).await;
    assert!(failure.contains("bind the role of"), "{failure}");

    let bind = Rights::on::<ClusterRole>(&["bind"]).named("edit");
    let operator = Operator::start(&plane, |it| tenants(it).needs(bind)).await?;
    operator.idle().await;
    let member = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "ada" } });
    plane.apply("default", &member).await?;
    operator.assert_least_rights().await;
    let inside = Query::new().namespace("default");
    assert_eq!(operator.client().count::<RoleBinding>(&inside).await?, 1);
    let bindings = operator.client().of::<RoleBinding>();
    let binding = bindings.require(("default", "members")).await?;
    assert_eq!(json!(binding.subjects)[0]["name"], "ada");
    Ok(())
}

//! Which changes count as the controller's own.

use k8s_openapi::api::apps::v1::Deployment;
use trimtab::Condition;

use super::*;
use crate::client::deployment;

#[tokio::test]
async fn a_write_to_the_status_or_the_scale_does_not_cut_the_backoff_and_an_edit_does() {
    for subresource in ["status", "scale"] {
        let (f, log) = (Fixture::new().await, Log::new());
        f.install(&deployment(subresource)).await;
        let reconcile = async |app: Decoded<Deployment>, ctx: Context| -> anyhow::Result<Action> {
            let replicas = app.spec.replicas.unwrap();
            if app.name() == "scale" {
                let more = replicas.unsigned_abs() + 1;
                ctx.of::<Deployment>().scale(&app, more).await?;
            } else {
                let failure = Condition::new("Ready", false, "Failed");
                ctx.set_condition(failure.message(app.object().resource_version()))
                    .await?;
            }
            note(&ctx, replicas)?;
            anyhow::bail!("broken")
        };
        let controller = Controller::of::<Deployment>("test").matching(f.here());
        let controller = controller.with(log.clone()).backoff(NEVER, NEVER);
        let _running = start(&f, controller.reconcile(reconcile)).await;
        log.take(&["1"]).await;
        log.assert_quiet().await;
        let edit = json!({ "spec": { "replicas": 7 } });
        merge(&f, &kind_of::<Deployment>(), subresource, edit).await;
        log.take(&["7"]).await;
    }
}

#[tokio::test]
async fn a_write_that_changes_nothing_does_not_take_the_credit_for_a_users_edit() {
    let (f, log) = (Fixture::new().await, Log::new());
    f.put("a", "1").await;
    let reconcile = async |map: Decoded<ConfigMap>, ctx: Context| -> Result<Action> {
        note(&ctx, value_of(&map))?;
        Log::of(&ctx).wait_for_turn().await;
        let nothing = Patch::Merge(json!({}));
        ctx.patch::<ConfigMap>(&map, &nothing).await?;
        Ok(Action::give_up("hopeless"))
    };
    let _running = start(&f, of_maps(&f, &log).reconcile(reconcile)).await;
    log.take(&["1"]).await;
    f.put("a", "2").await;
    f.until_value("a", Some("2")).await;
    log.allow(1);
    log.take(&["2"]).await;
}

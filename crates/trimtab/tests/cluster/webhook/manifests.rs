use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};
use kube::{Api, api::PostParams};
use trimtab::webhook::{Conversion, Error, Operation};

use super::{
    conversion::{timers, v1, v2},
    *,
};

fn service() -> WebhookClientConfig {
    WebhookClientConfig {
        service: Some(ServiceReference {
            name: "hooks".to_owned(),
            namespace: "system".to_owned(),
            ..ServiceReference::default()
        }),
        ..WebhookClientConfig::default()
    }
}

#[tokio::test]
async fn the_server_accepts_every_setting_for_a_service() {
    let defaulter = Hook::defaulting::<v1::Timer>(async |timer, _| Ok(timer))
        .object_selector(labelled("team", "x"))
        .match_condition("named", "request.name != ''")
        .timeout(Duration::from_secs(3))
        .ignore_failures()
        .reinvoke();
    let webhooks = Webhooks::new()
        .hook(defaulter)
        .hook(allow_all().operations([Operation::Delete]))
        .conversion(timers());
    let manifests = webhooks.manifests("dry-run", &service()).unwrap();

    // A dry run, so that the server never looks for the Service.
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let client = ControlPlane::shared().await.client();
    let (mutating, validating) = (manifests.mutating.unwrap(), manifests.validating.unwrap());
    let mutating = Api::all(client.clone())
        .create(&dry_run, &mutating)
        .await
        .unwrap();
    let validating = Api::all(client)
        .create(&dry_run, &validating)
        .await
        .unwrap();
    let all = json!({"m": mutating.webhooks, "v": validating.webhooks, "c": manifests.conversions});
    for (pointer, wanted) in [
        (
            "/m/0/clientConfig/service/path",
            json!("/mutate-conversion-example-com-v1-timer"),
        ),
        ("/m/0/rules/0/operations", json!(["CREATE", "UPDATE"])),
        ("/m/0/objectSelector/matchLabels/team", json!("x")),
        ("/m/0/matchConditions/0/name", json!("named")),
        ("/m/0/timeoutSeconds", json!(3)),
        ("/m/0/failurePolicy", json!("Ignore")),
        ("/m/0/reinvocationPolicy", json!("IfNeeded")),
        (
            "/v/0/clientConfig/service/path",
            json!("/validate--v1-configmap"),
        ),
        ("/v/0/rules/0/operations", json!(["DELETE"])),
        ("/v/0/failurePolicy", json!("Fail")),
        (
            "/c/timers.conversion.example.com/webhook/clientConfig/service/path",
            json!("/convert"),
        ),
    ] {
        assert_eq!(all.pointer(pointer), Some(&wanted), "{pointer}");
    }
}

#[test]
fn a_declaration_that_cannot_work_says_why() {
    let with = |hook| Webhooks::new().hook(hook);
    let raw = Hook::raw(Stage::Validating, "/raw", async |_| Ok(Default::default()));
    let twice = Conversion::<v2::Timer>::hub().spoke::<v2::Timer>();
    for (webhooks, problem) in [
        (with(allow_all()).hook(allow_all()), "is taken"),
        (with(allow_all().path("/convert")), "is taken"),
        (with(allow_all().path("")), "needs a path"),
        (with(allow_all().path("/Check?x")), "needs a path"),
        (with(allow_all().operations([])), "never be called"),
        (
            with(allow_all().operations([Operation::Connect])),
            "Hook::raw",
        ),
        (with(allow_all().reinvoke()), "cannot be reinvoked"),
        (
            with(allow_all().timeout(Duration::from_secs(31))),
            "1 to 30",
        ),
        (with(raw), "Hook::resource"),
        (Webhooks::new().conversion(twice), "v2 Timer twice"),
        (
            Webhooks::new().conversion(timers()).conversion(timers()),
            "two conversions",
        ),
    ] {
        assert_mentions(
            &webhooks.manifests("x", &service()).unwrap_err().to_string(),
            problem,
        );
    }
    let nowhere = with(allow_all()).manifests("x", &WebhookClientConfig::default());
    assert!(matches!(nowhere, Err(Error::ClientConfig)));
}

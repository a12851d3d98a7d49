use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt, api::ListParams, core::crd::merge_crds};
use trimtab::webhook::Conversion;

use super::*;

macro_rules! version {
    ($module:ident, $version:literal, $field:ident) => {
        pub(super) mod $module {
            #[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            #[kube(group = "conversion.example.com", version = $version, kind = "Timer", namespaced)]
            pub(crate) struct TimerSpec {
                pub(crate) $field: i32,
            }
        }
    };
}
version!(v1, "v1", minutes);
version!(v2, "v2", seconds);
version!(v3, "v3", millis);

impl From<v1::Timer> for v2::Timer {
    fn from(v1::Timer { metadata, spec }: v1::Timer) -> Self {
        assert!(spec.minutes >= 0);
        let spec = v2::TimerSpec {
            seconds: spec.minutes * 60,
        };
        Self { metadata, spec }
    }
}

impl TryFrom<v2::Timer> for v1::Timer {
    type Error = &'static str;

    fn try_from(v2::Timer { metadata, spec }: v2::Timer) -> Result<Self, Self::Error> {
        if spec.seconds % 60 != 0 {
            return Err("not whole minutes");
        }
        let spec = v1::TimerSpec {
            minutes: spec.seconds / 60,
        };
        Ok(Self { metadata, spec })
    }
}

impl From<v3::Timer> for v2::Timer {
    fn from(v3::Timer { metadata, spec }: v3::Timer) -> Self {
        let spec = v2::TimerSpec {
            seconds: spec.millis / 1000,
        };
        Self { metadata, spec }
    }
}

impl From<v2::Timer> for v3::Timer {
    fn from(v2::Timer { metadata, spec }: v2::Timer) -> Self {
        let spec = v3::TimerSpec {
            millis: spec.seconds * 1000,
        };
        Self { metadata, spec }
    }
}

pub(super) fn timers() -> Conversion<v2::Timer> {
    Conversion::<v2::Timer>::hub()
        .spoke::<v1::Timer>()
        .spoke::<v3::Timer>()
}

fn definition() -> CustomResourceDefinition {
    merge_crds(
        vec![v1::Timer::crd(), v2::Timer::crd(), v3::Timer::crd()],
        "v3",
    )
    .unwrap()
}

#[tokio::test]
async fn objects_convert_through_the_hub_and_a_failure_names_its_object() {
    let plane = ControlPlane::shared().await;
    let ns = plane.namespace().await.unwrap();
    let webhooks = Webhooks::new().conversion(timers());
    let server = webhooks.clone().serve(&options(plane)).await.unwrap();
    let port = server.local_addr().port();
    let mut manifests = webhooks
        .manifests(&ns, &plane.webhook_client_config(port))
        .unwrap();
    let mut definition = definition();
    definition.spec.conversion = manifests.conversions.remove(v2::Timer::crd_name());
    plane.register_webhooks(port, &definition).await.unwrap();

    let old = Api::<v1::Timer>::namespaced(plane.client(), &ns);
    let hub = Api::<v2::Timer>::namespaced(plane.client(), &ns);
    let stored = Api::<v3::Timer>::namespaced(plane.client(), &ns);
    let post = Default::default();
    for (name, minutes) in [("a", 1), ("b", 2)] {
        let mut timer = v1::Timer::new(name, v1::TimerSpec { minutes });
        timer.metadata.labels = labelled("team", "x").match_labels;
        old.create(&post, &timer).await.unwrap();
    }
    let timer = stored.get("b").await.unwrap();
    assert_eq!(timer.spec.millis, 120_000);
    assert!(timer.metadata.managed_fields.is_some());
    let listed = hub
        .list(&ListParams::default().labels("team=x"))
        .await
        .unwrap();
    let seconds: Vec<_> = listed.iter().map(|timer| timer.spec.seconds).collect();
    assert_eq!(seconds, [60, 120]);

    let negative = v1::Timer::new("c", v1::TimerSpec { minutes: -1 });
    assert_mentions(
        &refusal(old.create(&post, &negative).await).message,
        "the conversion panicked",
    );
    assert!(!metrics(&server).contains("conversion_webhook_panics_total 0"));
    hub.create(&post, &v2::Timer::new("odd", v2::TimerSpec { seconds: 61 }))
        .await
        .unwrap();
    assert_mentions(
        &refusal(old.get("odd").await).message,
        &format!("cannot convert {ns}/odd to conversion.example.com/v1: not whole minutes"),
    );

    // Other tests list every kind, and these cannot be read once the webhook is gone.
    stored
        .delete_collection(&Default::default(), &Default::default())
        .await
        .unwrap();
}

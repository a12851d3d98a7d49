//! A cache that needs its own manager's conversion webhook.

use kube::{CustomResource, CustomResourceExt, core::crd::merge_crds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trimtab::webhook::{Conversion, Webhooks};

use super::*;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "manager.trimtab.test",
    version = "v1",
    kind = "Rope",
    root = "OldRope",
    namespaced
)]
struct OldRopeSpec {
    metres: i32,
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "manager.trimtab.test",
    version = "v2",
    kind = "Rope",
    namespaced
)]
struct RopeSpec {
    centimetres: i32,
}

impl From<OldRope> for Rope {
    fn from(OldRope { metadata, spec }: OldRope) -> Self {
        let centimetres = spec.metres * 100;
        Self {
            metadata,
            spec: RopeSpec { centimetres },
        }
    }
}

impl From<Rope> for OldRope {
    fn from(Rope { metadata, spec }: Rope) -> Self {
        let metres = spec.centimetres / 100;
        Self {
            metadata,
            spec: OldRopeSpec { metres },
        }
    }
}

#[tokio::test]
async fn a_definition_that_comes_later_is_loaded_through_the_managers_own_conversion() {
    let (site, journal) = (Site::new().await, Journal::default());
    let measure = async |rope: Object<Rope>, ctx: Context| {
        ctx.extension::<Journal>()?
            .note(format!("{} cm", rope.decode()?.spec.centimetres));
        Ok::<_, Error>(Action::Done)
    };
    let ropes = Controller::of::<Rope>("ropes")
        .with(journal.clone())
        .reconcile(measure);
    let webhooks = Webhooks::new().conversion(Conversion::<Rope>::hub().spoke::<OldRope>());
    let manager =
        super::webhooks::serving(&site, site.manager(site.plane.config()), webhooks.clone());
    let manager = manager.add(ropes).start().await.unwrap();
    assert_eq!(get(manager.addresses().probes, "/readyz").await.0, 200);

    let port = manager.addresses().webhooks.unwrap().port();
    let manifests = webhooks.manifests(&site.ns, &site.plane.webhook_client_config(port));
    let mut definition = merge_crds(vec![OldRope::crd(), Rope::crd()], "v1").unwrap();
    definition.spec.conversion = manifests.unwrap().conversions.remove(Rope::crd_name());
    site.plane
        .register_webhooks(port, &definition)
        .await
        .unwrap();
    let rope = OldRope::new("short", OldRopeSpec { metres: 2 });
    site.plane.apply(&site.ns, &rope).await.unwrap();
    journal.until("200 cm").await;

    // The server would go on calling the port after this test.
    let ropes = kube::Api::<OldRope>::namespaced(site.plane.client(), &site.ns);
    ropes.delete("short", &Default::default()).await.unwrap();
}

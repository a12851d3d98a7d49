//! Webhook configurations, with the objects through which cert-manager secures them.

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};
use serde_json::{Value, json};

use super::{Install, workload::WEBHOOKS};
use crate::{Error, Manager, Result};

const CERT_MANAGER: &str = "cert-manager.io/v1";

impl Manager {
    /// Also points each converted definition at the webhooks.
    pub(super) fn webhook_objects(
        &self,
        install: &Install<'_>,
        definitions: &mut [Value],
    ) -> Result<Vec<Value>> {
        let is_enabled = self.options.webhooks.enabled;
        let Some(webhooks) = self.webhooks.as_ref().filter(|_| is_enabled) else {
            return Ok(Vec::new());
        };
        let (name, namespace) = (install.name_for(WEBHOOKS), &install.namespace);
        let server = WebhookClientConfig {
            service: Some(ServiceReference {
                name: name.clone(),
                namespace: namespace.clone(),
                ..ServiceReference::default()
            }),
            ..WebhookClientConfig::default()
        };
        let described = webhooks.manifests(&install.name, &server);
        let described = described.map_err(|error| Error::setup(error.to_string()))?;
        let inject_ca = |object: &mut Value| {
            object["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] =
                format!("{namespace}/{name}").into();
        };

        for (converted, conversion) in &described.conversions {
            let mut all = definitions.iter_mut();
            let Some(definition) = all.find(|it| it["metadata"]["name"] == *converted) else {
                return Err(Error::setup(format!(
                    "{converted} has a conversion but no definition; give one to Manager::definition"
                )));
            };
            definition["spec"]["conversion"] = json!(conversion);
            inject_ca(definition);
        }

        let certificate = json!({
            "secretName": name,
            "dnsNames": [format!("{name}.{namespace}.svc")],
            "issuerRef": { "kind": "Issuer", "name": name },
        });
        let mut objects = vec![
            install.with_spec(CERT_MANAGER, "Issuer", &name, json!({ "selfSigned": {} })),
            install.with_spec(CERT_MANAGER, "Certificate", &name, certificate),
        ];
        let configurations = [json!(described.mutating), json!(described.validating)];
        for mut configuration in configurations.into_iter().filter(Value::is_object) {
            configuration["metadata"]["labels"] = install.labels();
            inject_ca(&mut configuration);
            objects.push(configuration);
        }
        Ok(objects)
    }
}

//! Has the API server call webhooks that a test serves on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
};

use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::WebhookClientConfig, coordination::v1::Lease},
};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ControlPlane, apply};
use crate::{
    Error, Result,
    manifest::{self, invalid},
    pki,
    process::create_private,
    wait,
};

const GROUP: &str = "admissionregistration.k8s.io";
const CONFIGURATIONS: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

impl ControlPlane {
    /// A new folder with a `tls.crt` and a `tls.key` for `127.0.0.1`, signed by this control
    /// plane's CA. It goes with [`dir`](Self::dir).
    pub fn webhook_cert_dir(&self) -> Result<PathBuf> {
        let identity = self.own()?.secrets.authority.loopback_server()?;
        let folder = self.dir().join("webhooks").join(pki::new_token()?);
        create_private(&folder)?;
        for (name, pem) in [
            ("tls.crt", identity.certificate.pem()),
            ("tls.key", identity.key.serialize_pem()),
        ] {
            let file = folder.join(name);
            fs::write(&file, pem).map_err(Error::file("write", &file))?;
        }
        Ok(folder)
    }

    /// How the API server reaches a loopback port that serves a
    /// [`webhook_cert_dir`](Self::webhook_cert_dir). The URL has no path.
    pub fn webhook_client_config(&self, port: u16) -> WebhookClientConfig {
        let authority = self.own_or_fail().secrets.authority.certificate().pem();
        WebhookClientConfig {
            ca_bundle: Some(ByteString(authority.into_bytes())),
            service: None,
            url: Some(format!("https://127.0.0.1:{port}")),
        }
    }

    /// [Applies](Self::apply) webhook configurations and definitions, with every webhook in them
    /// moved to its own path on this loopback port. Admission webhooks are in force on return.
    ///
    /// `objects` is one object, or a list or tuple of objects, `Option`s and further lists.
    pub async fn register_webhooks(
        &self,
        port: u16,
        objects: &impl Serialize,
    ) -> Result<Vec<Value>> {
        let objects =
            serde_json::to_value(objects).map_err(|cause| invalid("the object", cause))?;
        self.own()?;
        let mut objects = flatten(objects);
        for config in objects.iter_mut().flat_map(client_configs) {
            let mut moved = self.webhook_client_config(port);
            moved.url = moved.url.map(|url| url + &path_of(config));
            *config = json!(moved);
        }
        let stored = apply::all(&self.client(), "default", objects).await?;
        self.await_configurations(&stored).await?;
        Ok(stored)
    }

    /// [`register_webhooks`](Self::register_webhooks) for a file or folder, which is read as by
    /// [`apply_path`](Self::apply_path).
    pub async fn register_webhooks_from(
        &self,
        port: u16,
        path: impl AsRef<Path>,
    ) -> Result<Vec<Value>> {
        let objects = manifest::read(path.as_ref())?;
        self.register_webhooks(port, &objects).await
    }

    /// Deletes the webhook configurations among `registered`. They are out of force on return.
    pub async fn unregister_webhooks(&self, registered: &[Value]) -> Result<()> {
        for kind in CONFIGURATIONS {
            for object in registered.iter().filter(|object| object["kind"] == kind) {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                self.delete_configuration(kind, name).await?;
            }
        }
        self.await_configurations(registered).await
    }

    /// [Unregisters](Self::unregister_webhooks) the configurations of this name, if there are any.
    pub async fn unregister_webhooks_named(&self, name: &str) -> Result<()> {
        let mut registered = Vec::new();
        for kind in CONFIGURATIONS {
            let found = self.configurations(kind).get_opt(name).await?;
            registered.extend(found.map(|it| json!(it)));
        }
        self.unregister_webhooks(&registered).await
    }

    fn configurations(&self, kind: &str) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind));
        Api::all_with(self.client(), &resource)
    }

    async fn delete_configuration(&self, kind: &str, name: &str) -> Result<()> {
        let api = self.configurations(kind);
        api.delete(name, &Default::default()).await?;
        Ok(())
    }

    /// The server learns of configurations through a watch. Once a later one is in force, so is
    /// every earlier change to that kind.
    async fn await_configurations(&self, changed: &[Value]) -> Result<()> {
        let leases = Api::<Lease>::namespaced(self.client(), "default");
        let dry_run = PostParams {
            dry_run: true,
            field_manager: None,
        };
        for kind in CONFIGURATIONS {
            if !changed.iter().any(|object| object["kind"] == kind) {
                continue;
            }
            // Mutating configurations run in the order of their names.
            let name = format!("0-probe-{}", pki::new_token()?);
            self.apply("default", &marker(kind, &name, self.url()))
                .await?;
            let mut lease = Lease::default();
            lease.metadata.name = Some(name.clone());
            lease.metadata.labels = Some([(name.clone(), String::new())].into());
            let outcome = wait::until(
                wait::PATIENCE,
                &format!("the server to load each {kind}"),
                || leases.create(&dry_run, &lease),
                |reply| matches!(reply, Err(kube::Error::Api(status)) if status.message.contains(&condition(&name))),
            )
            .await;
            self.delete_configuration(kind, &name).await?;
            outcome?.ok();
        }
        Ok(())
    }
}

/// A configuration that refuses Leases with the label `name`. Its condition fails, so `url` is
/// never called.
fn marker(kind: &str, name: &str, url: &str) -> Value {
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": kind,
        "metadata": {"name": name},
        "webhooks": [{
            "name": "probe.trimtab.local",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url},
            "objectSelector": {"matchLabels": {name: ""}},
            "matchConditions": [{"name": "fails", "expression": condition(name)}],
            "rules": [{
                "apiGroups": ["coordination.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["leases"],
                "operations": ["CREATE"],
            }],
        }],
    })
}

fn condition(name: &str) -> String {
    format!("object['{name}'] == 1")
}

fn flatten(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(values) => values.into_iter().flat_map(flatten).collect(),
        object => vec![object],
    }
}

pub(super) fn client_configs(object: &mut Value) -> Vec<&mut Value> {
    if object["kind"] == apply::DEFINITION {
        return Vec::from_iter(object.pointer_mut("/spec/conversion/webhook/clientConfig"));
    }
    let is_configuration = CONFIGURATIONS.iter().any(|kind| object["kind"] == *kind);
    let webhooks = object.get_mut("webhooks").filter(|_| is_configuration);
    let webhooks = webhooks.and_then(Value::as_array_mut).into_iter().flatten();
    webhooks
        .filter_map(|webhook| webhook.get_mut("clientConfig"))
        .collect()
}

fn path_of(config: &Value) -> String {
    let url = config["url"]
        .as_str()
        .and_then(|url| url.parse::<http::Uri>().ok());
    let path = url
        .as_ref()
        .map(http::Uri::path)
        .or(config["service"]["path"].as_str());
    format!("/{}", path.unwrap_or_default().trim_start_matches('/'))
}

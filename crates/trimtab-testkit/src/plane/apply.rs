//! Server-side apply of objects, manifests and custom resource definitions.

use std::{collections::HashMap, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
    core::{GroupVersion, Request},
    discovery::{ApiCapabilities, Scope, pinned_kind},
};
use serde::Serialize;
use serde_json::Value;

use super::ControlPlane;
use crate::{
    Result,
    manifest::{self, Header, invalid},
    wait,
};

pub(super) const DEFINITION: &str = "CustomResourceDefinition";

impl ControlPlane {
    /// Creates or updates one object, typed or JSON, and returns it as stored.
    ///
    /// This is a forced server-side apply with strict validation. `namespace` serves when the object
    /// is namespaced and names none. A definition is awaited as by [`install_crd`](Self::install_crd).
    pub async fn apply(&self, namespace: &str, object: &impl Serialize) -> Result<Value> {
        let object = serde_json::to_value(object).map_err(|cause| invalid("the object", cause))?;
        Ok(all(&self.client(), namespace, vec![object])
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// [Applies](Self::apply) every object in YAML or JSON text: definitions and namespaces first,
    /// then the rest in order. Returns them in the order applied.
    pub async fn apply_yaml(&self, namespace: &str, text: &str) -> Result<Vec<Value>> {
        all(&self.client(), namespace, manifest::parse_manifests(text)?).await
    }

    /// [`apply_yaml`](Self::apply_yaml) for a file, or for the `.yaml`, `.yml` and `.json` files directly
    /// in a folder, by name. Hidden files and `kustomization.yaml` are left out.
    pub async fn apply_path(&self, namespace: &str, path: impl AsRef<Path>) -> Result<Vec<Value>> {
        let objects = manifest::read(path.as_ref())?;
        all(&self.client(), namespace, objects).await
    }

    /// Creates or updates a definition, then waits until each served version can be listed and is
    /// in both forms of discovery. Parallel tests may install the same one.
    pub async fn install_crd(&self, definition: &CustomResourceDefinition) -> Result<()> {
        self.apply("default", definition).await.map(drop)
    }
}

pub(super) async fn all(
    client: &Client,
    namespace: &str,
    mut objects: Vec<Value>,
) -> Result<Vec<Value>> {
    objects.sort_by_key(|object| object["kind"] != DEFINITION && object["kind"] != "Namespace");
    let mut kinds = HashMap::new();
    let mut applied = Vec::new();
    for object in &objects {
        let header = Header::of(object).map_err(|reason| invalid("the object", reason))?;
        let refused =
            |reason: String| invalid(format!("{} {:?}", header.kind, header.name), reason);
        let key = (header.api_version, header.kind);
        let (resource, capabilities) = match kinds.get(&key) {
            Some(known) => known,
            None => &*kinds
                .entry(key)
                .or_insert(discover(client, &header).await.map_err(refused)?),
        };
        let namespace = (capabilities.scope == Scope::Namespaced)
            .then(|| header.namespace.unwrap_or(namespace));
        let stored = patch(client, resource, namespace, header.name, object)
            .await
            .map_err(refused)?;
        if header.kind == DEFINITION {
            await_served(client, &stored).await?;
        }
        applied.push(stored);
    }
    Ok(applied)
}

async fn discover(
    client: &Client,
    header: &Header<'_>,
) -> Result<(ApiResource, ApiCapabilities), String> {
    let version = header
        .api_version
        .parse::<GroupVersion>()
        .map_err(|cause| cause.to_string())?;
    pinned_kind(client, &version.with_kind(header.kind)).await.map_err(|cause| {
        format!("cannot find this kind in {:?}; check its spelling, or install its definition ({cause})", header.api_version)
    })
}

async fn patch(
    client: &Client,
    resource: &ApiResource,
    namespace: Option<&str>,
    name: &str,
    object: &Value,
) -> Result<Value, String> {
    let path = <DynamicObject as kube::Resource>::url_path(resource, namespace);
    let params = PatchParams::apply("trimtab-testkit")
        .force()
        .validation_strict();
    let request = Request::new(path).patch(name, &params, &Patch::Apply(object));
    let request = request.map_err(|cause| cause.to_string())?;
    client
        .request(request.map(|_| as_yaml(object)))
        .await
        .map_err(|cause| match cause {
            kube::Error::Api(status) => status.message,
            other => other.to_string(),
        })
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves raw.
fn as_yaml(object: &Value) -> Vec<u8> {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    String::from_iter(object.to_string().chars().map(escape)).into_bytes()
}

async fn await_served(client: &Client, definition: &Value) -> Result<()> {
    let spec = &definition["spec"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for version in spec["versions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|version| version["served"] == true)
    {
        let kind = GroupVersionKind::gvk(
            &text(&spec["group"]),
            &text(&version["name"]),
            &text(&spec["names"]["kind"]),
        );
        let resource = ApiResource::from_gvk_with_plural(&kind, &text(&spec["names"]["plural"]));
        let what = format!(
            "{} to be served in {}",
            resource.plural, resource.api_version
        );
        let outcome = wait::until(
            wait::PATIENCE,
            &what,
            || is_served(client, &resource),
            |state| matches!(state, Ok(true)),
        );
        outcome.await?.ok();
    }
    Ok(())
}

async fn is_served(client: &Client, resource: &ApiResource) -> Result<bool> {
    let listed = client
        .list_api_group_resources(&resource.api_version)
        .await?
        .resources;
    let groups = client.list_api_groups().await?.groups;
    let aggregated = client.list_api_groups_aggregated().await?.items;
    let is_discovered = listed.iter().any(|listed| listed.name == resource.plural)
        && groups
            .iter()
            .flat_map(|group| &group.versions)
            .any(|version| version.group_version == resource.api_version)
        && aggregated
            .iter()
            .filter(|group| {
                group.metadata.as_ref().and_then(|meta| meta.name.as_ref()) == Some(&resource.group)
            })
            .flat_map(|group| &group.versions)
            .filter(|version| version.version.as_ref() == Some(&resource.version))
            .flat_map(|version| &version.resources)
            .any(|listed| listed.resource.as_ref() == Some(&resource.plural));
    if is_discovered {
        // Not decoded, since an object of the kind may be nested too deeply for that.
        let all = Request::new(DynamicObject::url_path(resource, None));
        let first = all.list(&ListParams::default().limit(1));
        client
            .request_text(first.map_err(kube::Error::BuildRequest)?)
            .await?;
    }
    Ok(is_discovered)
}

//! An object that the API server has admitted, defaulted and given `managedFields`, with holes
//! for the values that differ between its copies.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use crate::cluster::Cluster;

/// Surrounds a hole's name. It is valid in names and labels, and in nothing that we generate.
const MARK: &str = "zqz";
/// Stands for every timestamp in a prototype.
pub(super) const TIME: &str = "2001-01-01T00:00:00Z";

/// A hole that the API server accepts wherever it accepts a name.
pub(super) fn hole(name: &str) -> String {
    format!("{MARK}{name}{MARK}")
}

/// An object to send through the API server.
pub(super) struct Prototype {
    /// The group and version's path, such as `/api/v1`.
    pub(super) api: &'static str,
    pub(super) plural: &'static str,
    pub(super) object: Value,
    pub(super) manager: &'static str,
    /// A status, and the manager that writes it.
    pub(super) status: Option<(Value, &'static str)>,
}

impl Prototype {
    /// Makes the namespace, whose name is itself a hole, in which prototypes are admitted.
    pub(super) async fn prepare(cluster: &Cluster) -> Result<()> {
        super::create_namespace(cluster, &hole("namespace")).await?;
        let account = json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "default" } });
        cluster.plane()?.apply(&hole("namespace"), &account).await?;
        Ok(())
    }

    /// Creates the object, writes its status, deletes it, and returns what the server had made.
    pub(super) async fn admit(self, cluster: &Cluster) -> Result<Value> {
        let all = format!(
            "{}/namespaces/{}/{}",
            self.api,
            hole("namespace"),
            self.plural
        );
        let create = format!("{all}?fieldManager={}", self.manager);
        let mut object = cluster.write(Method::POST, &create, &self.object).await?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let path = format!("{all}/{name}");
        if let Some((status, manager)) = self.status {
            json_merge(&mut object, "status", status);
            let update = format!("{path}/status?fieldManager={manager}");
            object = cluster.write(Method::PUT, &update, &object).await?;
        }
        let at_once = json!({ "gracePeriodSeconds": 0 });
        cluster.write(Method::DELETE, &path, &at_once).await?;

        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("resourceVersion");
            metadata.insert("uid".into(), hole("uid").into());
            metadata.insert("creationTimestamp".into(), TIME.into());
            let managers = metadata
                .get_mut("managedFields")
                .and_then(Value::as_array_mut);
            for manager in managers.into_iter().flatten() {
                json_merge(manager, "time", TIME.into());
            }
        }
        Ok(object)
    }
}

/// Sets one key, keeping the members of an object there that `value` does not have.
fn json_merge(target: &mut Value, key: &str, value: Value) {
    json_patch::merge(target, &json!({ key: value }));
}

/// Text and the names of holes, in turn.
pub(super) struct Stencil(Vec<String>);

impl Stencil {
    /// `stand_ins` pairs a text that had to pass validation with the hole that it stands for.
    pub(super) fn cut(object: &Value, stand_ins: &[(&str, &str)]) -> Self {
        let mut text = object.to_string().replace(TIME, &hole("time"));
        for (stand_in, name) in stand_ins {
            text = text.replace(stand_in, &hole(name));
        }
        Self(text.split(MARK).map(str::to_owned).collect())
    }

    /// The object's JSON, with each hole filled by `value` of its name.
    pub(super) fn fill(&self, mut value: impl FnMut(&str) -> String) -> String {
        let mut text = String::new();
        for (position, part) in self.0.iter().enumerate() {
            match position % 2 {
                0 => text.push_str(part),
                _ => text.push_str(&value(part)),
            }
        }
        text
    }
}

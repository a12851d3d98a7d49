//! The body that is applied for a child, and the digest by which it is known again.

use std::mem;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::fields;
use crate::{
    Error, Result,
    api::Resource,
    controller::{
        json::{drop_nulls, remove},
        text,
    },
};

/// A child that was copied from another object has these.
const SERVER_METADATA: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// Removes what cannot be applied, and makes sure that `metadata` can be added to.
pub(super) fn tidy(body: &mut Value, resource: &Resource) -> Result<()> {
    let invalid = |problem: &str| Error::invalid(&resource.kind, problem);
    drop_nulls(body);
    if resource.has_subresource("status") {
        remove(body, "status");
    }
    let metadata = &mut body["metadata"];
    let is_map = |name| metadata.get(name).is_none_or(Value::is_object);
    if !is_map("labels") || !is_map("annotations") {
        return Err(invalid("a child's labels and annotations must be maps"));
    }
    let namespace = Some("namespace").filter(|_| !resource.namespaced);
    for name in SERVER_METADATA.into_iter().chain(namespace) {
        remove(metadata, name);
    }
    if is_secret(body) {
        encode_string_data(body)
            .ok_or_else(|| invalid("`data` and `stringData` must be maps of strings"))?;
    }
    Ok(())
}

fn is_secret(body: &Value) -> bool {
    body["kind"] == "Secret" && body["apiVersion"] == "v1"
}

/// The server never stores `stringData`, so it would not remove a key that is dropped from it.
fn encode_string_data(secret: &mut Value) -> Option<()> {
    let Some(strings) = remove(secret, "stringData") else {
        return Some(());
    };
    let data = secret.as_object_mut()?.entry("data").or_insert(json!({}));
    for (key, text) in strings.as_object()? {
        let encoded = json!(ByteString(text.as_str()?.into()));
        data.as_object_mut()?.insert(key.clone(), encoded);
    }
    Some(())
}

/// A child as it is to be, with an annotation that changes whenever that does.
pub(super) struct Desired {
    pub(super) body: Value,
    annotation: String,
}

impl Desired {
    /// `body` has been through [`tidy`].
    pub(super) fn new(mut body: Value, controller: &str) -> Self {
        let annotation = format!("applied.trimtab/{}", text::label_name(controller));
        let annotations = &mut body["metadata"]["annotations"];
        annotations[&annotation] = "".into();
        // A Secret's values are compared instead, since a digest would let a guess be checked.
        let is_secret = is_secret(&body);
        let data = body.get_mut("data").filter(|_| is_secret);
        let hidden = data.map(|data| {
            let keys = data.as_object().into_iter().flat_map(|data| data.keys());
            let mut keys: Vec<_> = keys.cloned().collect();
            keys.sort();
            mem::replace(data, keys.into())
        });
        body.sort_all_objects();
        body["metadata"]["annotations"][&annotation] = text::digest(&body.to_string()).into();
        if let Some(data) = hidden {
            body["data"] = data;
        }
        Self { body, annotation }
    }

    /// Equal for two that are the same.
    pub(super) fn identity(&self) -> (&Value, Option<&Value>) {
        (self.digest_in(&self.body), self.secret_data())
    }

    /// Whether this controller has ever applied `live` as a child.
    pub(super) fn has_marked(&self, live: &Value) -> bool {
        !self.digest_in(live).is_null()
    }

    /// Whether `live` came from applying this, and has not drifted since.
    pub(super) fn is_met_by(&self, live: &Value, manager: &str) -> bool {
        self.digest_in(live) == self.digest_in(&self.body)
            && self
                .secret_data()
                .is_none_or(|data| fields::contains(&live["data"], data))
            && fields::are_held(manager, &self.body, live)
    }

    fn digest_in<'a>(&self, object: &'a Value) -> &'a Value {
        &object["metadata"]["annotations"][&self.annotation]
    }

    fn secret_data(&self) -> Option<&Value> {
        self.body.get("data").filter(|_| is_secret(&self.body))
    }
}

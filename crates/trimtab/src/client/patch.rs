//! The server's patch languages.

use serde_json::{Value, json};
use trimtab_store::Object;

/// A change to one object, in one of the server's patch languages.
#[derive(Clone)]
#[non_exhaustive]
pub enum Patch {
    /// A JSON merge patch: objects are merged, lists replaced, and `null` removes.
    Merge(Value),
    /// A JSON patch: a list of operations.
    Json(Value),
    /// A strategic merge patch, which merges lists by key. Built-in kinds only.
    Strategic(Value),
}

impl Patch {
    /// The same patch, which fails with a conflict if the object is no longer in this very state.
    #[must_use]
    pub fn if_unchanged<K>(mut self, object: &Object<K>) -> Self {
        let version = object.resource_version();
        // The server refuses a patch of any other shape.
        match &mut self {
            Self::Merge(body @ Value::Object(_)) | Self::Strategic(body @ Value::Object(_)) => {
                json_patch::merge(body, &json!({ "metadata": { "resourceVersion": version } }));
            }
            Self::Json(Value::Array(operations)) => operations.push(
                json!({ "op": "replace", "path": "/metadata/resourceVersion", "value": version }),
            ),
            _ => {}
        }
        self
    }

    pub(super) fn parts(&self) -> (&'static str, Vec<u8>) {
        let (content_type, body) = match self {
            Self::Merge(body) => ("application/merge-patch+json", body),
            Self::Json(body) => ("application/json-patch+json", body),
            Self::Strategic(body) => ("application/strategic-merge-patch+json", body),
        };
        (content_type, body.to_string().into_bytes())
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves raw.
pub(super) fn apply_patch(body: &Value) -> Vec<u8> {
    let json = body.to_string();
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json.into_bytes();
    }
    let mut yaml = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                yaml.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => yaml.push(c),
        }
    }
    yaml.into_bytes()
}

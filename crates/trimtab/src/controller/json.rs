//! Small edits of JSON that is about to be written.

use serde_json::Value;

/// Rust's `None` means "not set", which to the server is absence.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub(super) fn remove(map: &mut Value, name: &str) -> Option<Value> {
    map.as_object_mut()?.remove(name)
}

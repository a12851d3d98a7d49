//! A caller's value as the body of a write.

use serde::Serialize;
use serde_json::Value;
use trimtab_query::Kind;

use super::Name;
use crate::{Error, Result};

pub(crate) fn json_of(kind: &Kind, value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| Error::invalid(kind, format!("the body does not serialize: {error}")))
}

/// The object as JSON, with the kind that slim and dynamic types may leave out.
pub(super) fn body_of(kind: &Kind, object: &impl Serialize) -> Result<Value> {
    let Value::Object(mut body) = json_of(kind, object)? else {
        return Err(Error::invalid(
            kind,
            "the body does not serialize to a JSON object",
        ));
    };
    body.entry("apiVersion")
        .or_insert_with(|| kind.api_version().into());
    body.entry("kind")
        .or_insert_with(|| kind.kind.as_str().into());
    Ok(Value::Object(body))
}

pub(crate) fn name_in(body: &Value) -> Name<'_> {
    let field = |name| body["metadata"][name].as_str().unwrap_or("");
    (field("namespace"), field("name")).into()
}

//! Carries an edit made through a Rust type over to the whole object.
//!
//! A type knows only some of an object's fields. Sending its serialized form back would erase the
//! rest, so only the difference that the edit made is applied.

mod matching;
#[cfg(test)]
pub(crate) mod tests;

use serde_json::{Map, Value};

/// An edit changed a list so much that fields unknown to the type cannot be told where to go.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error(
    "the elements of `{}` have fields that the Rust type does not know, and cannot be matched \
     after this edit; give the type the list's key (such as `name`) and leave it unchanged, or \
     write a patch",
    .path.trim_start_matches('.')
)]
pub(crate) struct Unmatched {
    path: String,
}

impl Unmatched {
    fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }
}

/// `raw` with the edits that turned `before` into `after`, and no other change.
///
/// `raw` is the object as the server has it, and `before` is its typed view, serialized. Removing
/// a field or a list element removes all that it holds, known or not.
pub(crate) fn rebase(raw: &Value, before: &Value, after: &Value) -> Result<Value, Unmatched> {
    if before == after {
        return Ok(raw.clone());
    }
    match (raw, before, after) {
        (Value::Object(raw), Value::Object(before), Value::Object(after)) => {
            rebase_fields(raw, before, after)
        }
        // A type may leave out a struct in which it saw nothing that it knows.
        (Value::Object(raw), Value::Null, Value::Object(after)) => {
            rebase_fields(raw, &Map::new(), after)
        }
        (Value::Array(raw), Value::Array(before), Value::Array(after)) => {
            rebase_elements(raw, before, after)
        }
        _ => Ok(after.clone()),
    }
}

fn rebase_fields(
    raw: &Map<String, Value>,
    before: &Map<String, Value>,
    after: &Map<String, Value>,
) -> Result<Value, Unmatched> {
    let mut result = Map::new();
    for (name, value) in raw {
        let value = match (before.get(name), after.get(name)) {
            (None, None) => value.clone(),
            (Some(_), None) => continue,
            (None, Some(Value::Null)) => Value::Null,
            (old, Some(new)) => rebase(value, old.unwrap_or(&Value::Null), new)
                .map_err(|error| error.under(&format!(".{name}")))?,
        };
        result.insert(name.clone(), value);
    }
    for (name, new) in after {
        // What `before` has too is the type's own default, not an edit.
        if !raw.contains_key(name) && before.get(name) != Some(new) {
            result.insert(name.clone(), new.clone());
        }
    }
    Ok(Value::Object(result))
}

fn rebase_elements(raw: &[Value], before: &[Value], after: &[Value]) -> Result<Value, Unmatched> {
    let sources = matching::sources(raw, before, after).ok_or_else(Unmatched::default)?;
    let rebased = sources
        .into_iter()
        .zip(after)
        .map(|(source, new)| match source {
            Some(at) => {
                rebase(&raw[at], &before[at], new).map_err(|error| error.under(&format!("[{at}]")))
            }
            None => Ok(new.clone()),
        });
    rebased.collect()
}

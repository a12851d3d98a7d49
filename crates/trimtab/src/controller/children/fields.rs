//! Telling from `managedFields` whether anyone has touched what a manager applied.
//!
//! A writer that changes or removes a field takes it from its manager. So values need no
//! comparing, which defaults, mutating webhooks and respelled quantities would defeat.

use serde_json::{Value, json};

/// The entry of `managedFields` for what `manager` has applied to `live`.
pub(super) fn applied_by<'a>(manager: &str, live: &'a Value) -> Option<&'a Value> {
    let entries = live["metadata"]["managedFields"].as_array()?;
    let is_the_apply = |entry: &&Value| {
        entry["manager"] == manager
            && entry["operation"] == "Apply"
            && entry["subresource"].is_null()
    };
    entries.iter().find(is_the_apply)
}

/// Whether `manager`, who last applied `desired`, still holds all of it. In doubt, it does not.
pub(super) fn are_held(manager: &str, desired: &Value, live: &Value) -> bool {
    let Some(fields) = applied_by(manager, live).and_then(|it| it.get("fieldsV1")) else {
        return false;
    };
    // An object's identity belongs to no manager.
    let mut held = json!({
        "f:apiVersion": {}, "f:kind": {}, "f:metadata": { "f:name": {}, "f:namespace": {} },
    });
    json_patch::merge(&mut held, fields);
    holds(&held, desired, live)
}

fn holds(held: &Value, desired: &Value, live: &Value) -> bool {
    let is_leaf = members(held).next().is_none();
    match desired {
        // It is held as one value, or all that was in it has been taken.
        Value::Object(_) if is_leaf => contains(live, desired),
        Value::Object(fields) => {
            fields
                .iter()
                .all(|(name, desired)| match held.get(format!("f:{name}")) {
                    Some(held) => holds(held, desired, &live[name]),
                    None => is_vacant(desired) && contains(&live[name], desired),
                })
        }
        Value::Array(desired) if !is_leaf => {
            holds_elements(held, desired, elements(live)).is_some()
        }
        _ => true,
    }
}

fn holds_elements(held: &Value, desired: &[Value], live: &[Value]) -> Option<()> {
    let keyed = members(held).map(|(name, held)| {
        let key = name.strip_prefix("k:").or(name.strip_prefix("v:"))?;
        Some((serde_json::from_str::<Value>(key).ok()?, held))
    });
    let mut keyed: Vec<_> = keyed.collect::<Option<_>>()?;
    // Order belongs to no manager either, so it is compared: this only moves forwards.
    let mut live = live.iter();
    for element in desired {
        let by_default = |key: &Value| {
            may_default_to(element, key) && !desired.iter().any(|other| contains(other, key))
        };
        let find = |test: &dyn Fn(&Value) -> bool| keyed.iter().position(|(key, _)| test(key));
        let at = find(&|key| contains(element, key)).or_else(|| find(&by_default))?;
        let (key, held) = keyed.swap_remove(at);
        let live = live.find(|live| contains(live, &key))?;
        holds(held, element, live).then_some(())?;
    }
    Some(())
}

/// The server fills in part of some keys, such as a port's protocol.
fn may_default_to(element: &Value, key: &Value) -> bool {
    let agrees = |(name, part): (&String, &Value)| element.get(name).is_none_or(|it| it == part);
    key.as_object().is_some_and(|key| key.iter().all(agrees))
}

fn members(held: &Value) -> impl Iterator<Item = (&String, &Value)> {
    held.as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != ".")
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// An empty list of keyed elements leaves no trace in the fields.
fn is_vacant(desired: &Value) -> bool {
    match desired {
        Value::Array(list) => list.is_empty(),
        Value::Object(fields) => !fields.is_empty() && fields.values().all(is_vacant),
        _ => false,
    }
}

/// Whether `whole` says all that `part` says.
pub(super) fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, part)| contains(&whole[name], part)),
        Value::Array(parts) => {
            let wholes = elements(whole);
            wholes.len() == parts.len() && wholes.iter().zip(parts).all(|(w, p)| contains(w, p))
        }
        // The server prints 1.0 as 1.
        Value::Number(number) if number.is_f64() => whole.as_f64() == number.as_f64(),
        _ => whole == part,
    }
}

//! The JSON Patch for an edit that was made through a Rust type.

use std::collections::BTreeMap;

use json_patch::Patch;
use serde_json::{Map, Value, value::RawValue};

use super::Refusal;
use crate::rebase::rebase;

/// Each level of narrowing scans its text again, and below this there is little left to save.
const NARROWED_LEVELS: usize = 4;

/// The patch for `raw` that makes the edit from `before` to `after`, its typed views.
pub(super) fn of_edit(raw: &[u8], before: &[u8], after: &[u8]) -> Result<Patch, Refusal> {
    if before == after {
        return Ok(Patch::default());
    }
    let [raw, before, after] = [raw, before, after].map(str::from_utf8);
    let [raw, before, after] = narrow([raw?, before?, after?], NARROWED_LEVELS)?;
    Ok(json_patch::diff(&raw, &rebase(&raw, &before, &after)?))
}

/// Parses the three without the fields that the edit left alone: building trees of whole objects
/// would cost more than the rest of the request.
fn narrow(texts: [&str; 3], levels: usize) -> serde_json::Result<[Value; 3]> {
    if levels == 0 || !texts.iter().all(|text| text.starts_with('{')) {
        let [raw, before, after] = texts.map(serde_json::from_str);
        return Ok([raw?, before?, after?]);
    }
    let mut fields = BTreeMap::<String, [Option<&str>; 3]>::new();
    for (side, text) in texts.into_iter().enumerate() {
        for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
            fields.entry(name).or_default()[side] = Some(value.get());
        }
    }
    let mut objects = [Map::new(), Map::new(), Map::new()];
    for (name, sides @ [_, before, after]) in fields {
        if before == after {
            continue;
        }
        let values = narrow(sides.map(|side| side.unwrap_or("null")), levels - 1)?;
        for ((object, side), value) in objects.iter_mut().zip(sides).zip(values) {
            if side.is_some() {
                object.insert(name.clone(), value);
            }
        }
    }
    Ok(objects.map(Value::Object))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::rebase::tests::{random_edit, random_object, view};

    #[test]
    fn the_patch_makes_the_edit_and_keeps_every_unknown_field() {
        let mut rng = Rng::with_seed(3);
        for _ in 0..500 {
            let mut raw = random_object(&mut rng, 1, true);
            let mut wanted = raw.clone();
            for _ in 0..rng.usize(..NARROWED_LEVELS + 2) {
                let mut parent = random_object(&mut rng, 1, true);
                let mut edited = parent.clone();
                if rng.bool() {
                    random_edit(&mut rng, &mut edited, true);
                }
                if rng.bool() {
                    parent["removed"] = random_object(&mut rng, 0, true);
                }
                (parent["a/\"~b"], edited["a/\"~b"]) = (raw, wanted);
                (raw, wanted) = (parent, edited);
            }
            let texts = [
                format!("{raw:#}"),
                view(&raw).to_string(),
                view(&wanted).to_string(),
            ];
            let [whole, before, after] = texts.each_ref().map(String::as_bytes);
            let patch = of_edit(whole, before, after).unwrap();
            json_patch::patch(&mut raw, &patch).unwrap();
            assert_eq!(raw, wanted, "{patch}");
        }
    }
}

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Unmatched, rebase};

/// The view of a type that knows every field but those named `x`.
pub(crate) fn view(raw: &Value) -> Value {
    match raw {
        Value::Object(fields) => {
            let known = fields.iter().filter(|(name, _)| *name != "x");
            known
                .map(|(name, value)| (name.clone(), view(value)))
                .collect()
        }
        Value::Array(elements) => elements.iter().map(view).collect(),
        scalar => scalar.clone(),
    }
}

/// Makes through the type the edit that turns `raw` into `wanted`.
fn edit(raw: &Value, wanted: &Value) -> Result<Value, Unmatched> {
    rebase(raw, &view(raw), &view(wanted))
}

#[test]
fn unknown_fields_follow_their_element() {
    let cases = [
        (
            json!([{"name": "a", "x": 1}]),
            json!([{"name": "b"}, {"name": "a", "v": 1, "x": 1}]),
        ),
        (
            json!([{"name": "a", "v": 1, "x": 1}]),
            json!([{"name": "b", "v": 1, "x": 1}]),
        ),
        (
            json!([{"port": 80, "x": 1}]),
            json!([{"port": 1}, {"name": "web", "port": 80, "x": 1}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 2, "x": 2}]),
            json!([{"v": 2, "x": 2}, {"v": 1, "x": 1}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 2, "x": 2}]),
            json!([{"v": 2, "x": 2}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 1, "x": 2}]),
            json!([{"v": 3, "x": 1}, {"v": 1, "x": 2}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 1, "x": 2}]),
            json!([{"v": 1, "w": 0, "x": 1}, {"v": 1, "w": 0, "x": 2}, {"v": 9}]),
        ),
    ];
    for (raw, wanted) in cases {
        assert_eq!(edit(&raw, &wanted), Ok(wanted), "{raw}");
    }
}

#[test]
fn a_doubtful_match_is_refused_only_if_unknown_fields_are_at_stake() {
    let cases = [
        (
            json!([{"v": 1, "x": 1}, {"v": 2, "x": 2}]),
            json!([{"v": 2}, {"v": 3}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 2, "x": 2}]),
            json!([{"v": 3}, {"v": 4}]),
        ),
        (
            json!([{"v": 1, "x": 1}, {"v": 1, "x": 2}]),
            json!([{"v": 1}]),
        ),
        (
            json!([{"name": "a", "v": 1, "x": 1}]),
            json!([{"name": "b", "v": 2}]),
        ),
    ];
    for (raw, after) in cases {
        let [raw, after] = [raw, after].map(|list| json!({"spec": [{"name": "n", "list": list}]}));
        let error = edit(&raw, &after).unwrap_err().to_string();
        assert!(error.contains("`spec[0].list`"), "{error}");
        assert_eq!(edit(&view(&raw), &after), Ok(after));
    }
}

#[test]
fn what_the_type_adds_or_respells_is_no_edit() {
    let raw = json!({"cpu": 1, "empty": [], "options": {"x": 1}});
    let before = json!({"cpu": "1", "replicas": 0, "note": null});
    let after = json!({"cpu": "1", "replicas": 0, "note": null, "options": {"v": 2}});
    let wanted = json!({"cpu": 1, "empty": [], "options": {"x": 1, "v": 2}});
    assert_eq!(rebase(&raw, &before, &after), Ok(wanted));
}

#[test]
fn a_list_that_the_type_sorts_is_never_matched_by_position() {
    let (before, after) = (json!([{"v": 1}, {"v": 2}]), json!([{"v": 1}]));
    assert!(
        rebase(
            &json!([{"v": 2, "x": 2}, {"v": 1, "x": 1}]),
            &before,
            &after
        )
        .is_err()
    );
    assert_eq!(
        rebase(&json!([{"v": 2}, {"v": 1}]), &before, &after),
        Ok(after)
    );
    assert_eq!(
        rebase(&json!([2, 1, 1]), &json!([1, 2]), &json!([1, 3])),
        Ok(json!([1, 3]))
    );
}

pub(crate) fn random_object(rng: &mut Rng, depth: u8, named: bool) -> Value {
    let mut object = json!({"v": rng.u8(..3)});
    if named {
        object["name"] = rng.u64(..).into();
    }
    if rng.bool() {
        object["x"] = rng.u64(..).into();
    }
    if depth > 0 {
        object["list"] = (0..rng.u8(..4))
            .map(|_| random_object(rng, depth - 1, named))
            .collect();
    }
    object
}

/// Edits known fields, and shuffles each list after growing or shrinking it.
pub(crate) fn random_edit(rng: &mut Rng, object: &mut Value, named: bool) {
    if rng.bool() {
        object[if rng.bool() { "v" } else { "w" }] = rng.u8(..3).into();
    }
    let Some(Value::Array(list)) = object.get_mut("list") else {
        return;
    };
    list.iter_mut()
        .for_each(|element| random_edit(rng, element, named));
    if rng.bool() {
        list.push(view(&random_object(rng, 0, named)));
    } else {
        list.retain(|_| rng.u8(..4) > 0);
    }
    rng.shuffle(list);
}

#[test]
fn any_edit_of_named_elements_gives_what_editing_the_whole_object_would() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1000 {
        let raw = random_object(&mut rng, 2, true);
        let mut wanted = raw.clone();
        random_edit(&mut rng, &mut wanted, true);
        assert_eq!(edit(&raw, &wanted), Ok(wanted), "{raw}");
    }
}

#[test]
fn the_type_always_reads_back_its_own_edit() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..1000 {
        let raw = random_object(&mut rng, 2, false);
        let mut after = view(&raw);
        random_edit(&mut rng, &mut after, false);
        assert_eq!(edit(&view(&raw), &after).as_ref(), Ok(&after));
        if let Ok(result) = edit(&raw, &after) {
            assert_eq!(view(&result), after, "{raw}");
        }
    }
}

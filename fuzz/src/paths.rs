//! Paths, and the values that they reach. An input is a path and an object in JSON.

use std::sync::Arc;

use serde_json::Value as Json;
use trimtab_query::{Key, Path, Step, Value, sort_key};
use trimtab_store::{DecodeBudget, Kept, Packer, wire::Encoded};

use crate::{join, sample::pod_kind, split};

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let object = r#"{"metadata":{"name":"a"},"a":{"b":1.5,"x.y/z":"é\n"},"a'":null,
        "l":[{"k":"v","n":[1,"2Ki"]},{"k":true,"k":"]"},[{"n":-1e30}],"2030-01-01",7]}"#;
    [
        "a.b",
        "a['x.y/z']",
        r#"["a\'"]"#,
        "l[]",
        "l[0].n[1]",
        "l[][].n",
        "l[k=v].n[]",
        r"l[ 'k' == \] ].k",
        r"l[k=].\u{e9}",
    ]
    .map(|path| join(&[path, object]))
    .into()
}

pub(crate) fn check(input: &[u8]) {
    let [path, text] = split(input);
    let Ok(path) = path.parse::<Path>().map_err(|error| error.to_string()) else {
        return;
    };
    assert_eq!(path.as_str().parse::<Path>().unwrap().steps(), path.steps());

    let (key, bytes) = (Key::Path(path.clone()), Encoded::json(text.as_bytes()));
    let streamed = key.extract(&bytes);
    let Ok(tree) = serde_json::from_str::<Json>(text) else {
        return;
    };
    let values = streamed.unwrap();
    assert_eq!(values[..], reach(&tree, path.steps()), "{path}");
    let keys: Vec<_> = values.chunks(1).map(sort_key).collect();
    for [a, b] in keys.array_windows() {
        assert_eq!(a.cmp(b), b.cmp(a).reverse());
        assert_eq!(a.cmp(b).is_eq(), a == b);
    }

    let kept = Arc::new(Kept::header().with(&path));
    let packer = Packer::new(pod_kind(), Some(kept), DecodeBudget::new(0));
    if let Ok(object) = packer.wrap(bytes) {
        let cut = key.extract(&object.expand().unwrap().encoded());
        assert_eq!(cut.unwrap(), values, "{path}, when only it is kept");
    }
}

/// What a path means, said plainly.
fn reach(json: &Json, steps: &[Step]) -> Vec<Value> {
    let Some((step, rest)) = steps.split_first() else {
        return vec![leaf(json)];
    };
    let elements = json.as_array().into_iter().flatten();
    match step {
        Step::Field(name) => reach(&json[&**name], rest),
        Step::Index(at) => reach(&json[at], rest),
        Step::Any => elements.flat_map(|it| reach(it, rest)).collect(),
        Step::Where { key, value } => elements
            .filter(|it| match leaf(&it[&**key]) {
                Value::Absent => it.is_object() && value.is_empty(),
                found => found == Value::Text(value.clone()),
            })
            .flat_map(|it| reach(it, rest))
            .collect(),
    }
}

fn leaf(json: &Json) -> Value {
    match json {
        Json::Null => Value::Absent,
        Json::Array(_) | Json::Object(_) => Value::Composite,
        Json::String(text) => Value::Text(text.as_str().into()),
        // How numbers are spelled is not this target's business.
        _ => Key::Path(Path::from_iter([])).extract(json).unwrap()[0].clone(),
    }
}

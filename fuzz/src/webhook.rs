//! The bodies of admission and conversion requests. An input is a byte that picks the handler's
//! edit, then the body.

#[path = "../../crates/trimtab/src/webhook/conversion/mod.rs"]
mod conversion;
#[path = "../../crates/trimtab/src/webhook/error.rs"]
mod error;
#[path = "../../crates/trimtab/src/webhook/handler.rs"]
mod handler;
#[path = "../../crates/trimtab/src/webhook/hook.rs"]
mod hook;
#[path = "../../crates/trimtab/src/webhook/patch.rs"]
mod patch;
#[path = "../../crates/trimtab/src/webhook/refusal.rs"]
mod refusal;
#[path = "../../crates/trimtab/src/webhook/request.rs"]
mod request;
#[path = "../../crates/trimtab/src/webhook/review.rs"]
mod review;

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::FutureExt;
use json_patch::Patch;
use kube::core::{ObjectMeta, admission::Operation};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_query::Kind;

use self::{
    conversion::Conversion,
    error::Error,
    handler::{Change, Handler},
    hook::{Hook, Stage},
    refusal::Refusal,
    request::Request,
};

/// A type that knows only some of an object's fields, in the version `v1` or `v2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Slim<const VERSION: u8 = 1> {
    #[serde(skip)]
    metadata: ObjectMeta,
    #[serde(default)]
    parts: Vec<Part>,
}

impl<const VERSION: u8> kube::Resource for Slim<VERSION> {
    type DynamicType = ();
    type Scope = kube::core::NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Slim".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        format!("v{VERSION}").into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "slims".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl From<Slim<1>> for Slim<2> {
    fn from(Slim { metadata, parts }: Slim<1>) -> Self {
        Self { metadata, parts }
    }
}

impl From<Slim<2>> for Slim<1> {
    fn from(Slim { metadata, parts }: Slim<2>) -> Self {
        Self { metadata, parts }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Part {
    name: Option<String>,
    #[serde(rename = "a/~b", skip_serializing_if = "Option::is_none")]
    any: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
}

/// Each bit of `pick` is one edit.
fn edit(parts: &mut Vec<Part>, pick: u8) {
    let [reverse, remove, add, rename, set, unset, deeper] =
        std::array::from_fn(|bit| pick >> bit & 1 == 1);
    if reverse {
        parts.reverse();
    }
    if remove {
        parts.retain(|part| part.name.as_deref() != Some("b"));
    }
    for part in parts.iter_mut() {
        if rename {
            part.name.get_or_insert_default().push('x');
        }
        if set || unset {
            part.any = set.then(|| json!({"k": [1]}));
        }
        if deeper {
            edit(&mut part.parts, pick);
        }
    }
    if add {
        parts.insert(0, Part::default());
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let object = json!({
        "apiVersion": "v1", "kind": "Slim", "metadata": {"name": "a", "managedFields": []},
        "parts": [
            {"name": "a", "unknown": 1, "parts": [{"name": "b"}, {"a/~b": {"k": [2, 1.0]}}]},
            {"name": "b", "a/~b": null},
            {"name": "c", "unknown": [{}]},
        ],
    });
    let admission = |operation, old: &Value| {
        json!({
            "uid": "u", "operation": operation, "object": object, "oldObject": old,
            "kind": {"group": "", "version": "v1", "kind": "Slim"},
            "userInfo": {"groups": ["g"]}, "namespace": "n", "dryRun": true,
        })
    };
    let requests = [
        (0b001_0001, admission("CREATE", &Value::Null)),
        (0b110_0110, admission("UPDATE", &json!({"parts": []}))),
        (0b100_1000, admission("CREATE", &Value::Null)),
        (0, admission("DELETE", &json!({}))),
        (
            0,
            json!({"uid": "u", "desiredAPIVersion": "v1", "objects": [object]}),
        ),
        (
            0,
            json!({"uid": "u", "desiredAPIVersion": "v2", "objects": [object]}),
        ),
    ];
    let seed = |(pick, request): (u8, Value)| {
        let body = json!({"apiVersion": "admission.k8s.io/v1", "request": request});
        [&[pick], body.to_string().as_bytes()].concat()
    };
    requests.map(seed).into()
}

pub(crate) fn check(input: &[u8]) {
    let Some((&pick, body)) = input.split_first() else {
        return;
    };
    let hook = match pick {
        0 => Hook::validating(async |_: Change<Slim>, _| Ok(())),
        _ => Hook::defaulting(move |mut object: Slim, _| async move {
            edit(&mut object.parts, pick);
            Ok(object)
        }),
    };
    let panics = Counter::default();
    let admitted = review::admit(&hook, body.to_vec().into(), None, &panics).now_or_never();
    let converter = Conversion::<Slim>::hub().spoke::<Slim<2>>().converter;
    let converted = conversion::review(&[converter], body, &panics);
    assert_eq!(panics.get(), 0);

    let Ok(Value::Object(question)) = serde_json::from_slice(body) else {
        return;
    };
    let Some(request @ Value::Object(_)) = question.get("request") else {
        return;
    };
    let response = |answer: Vec<u8>| {
        let response = serde_json::from_slice::<Value>(&answer).unwrap()["response"].take();
        assert_eq!(response["uid"], request["uid"]);
        response
    };
    if let Ok(verdict) = admitted.unwrap().map(response)
        && verdict["allowed"] == true
        && pick > 0
        && request["operation"] == "CREATE"
    {
        check_patch(request["object"].clone(), &verdict, pick);
    }
    if let Ok(answer) = converted.map(response)
        && answer["result"]["status"] == "Success"
    {
        let objects = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let converted = objects(&answer["convertedObjects"]);
        assert_eq!(converted.len(), objects(&request["objects"]).len());
        for object in converted.iter().filter(|it| it.is_object()) {
            let kind = |version: &Value| Kind::from_api_version(version.as_str().unwrap(), "");
            assert_eq!(
                kind(&object["apiVersion"]),
                kind(&request["desiredAPIVersion"])
            );
        }
    }
}

/// The patch applies, makes the handler's edit, and touches nothing else.
fn check_patch(before: Value, verdict: &Value, pick: u8) {
    let mut after = before.clone();
    if let Some(patch) = verdict["patch"].as_str() {
        let patch = BASE64_STANDARD.decode(patch).unwrap();
        json_patch::patch(
            &mut after,
            &serde_json::from_slice::<Patch>(&patch).unwrap(),
        )
        .unwrap();
    }
    let mut wanted = <Slim>::deserialize(&before).unwrap();
    edit(&mut wanted.parts, pick);
    assert_eq!(<Slim>::deserialize(&after).unwrap(), wanted);
    let [mut before, mut after] = [before, after];
    (before["parts"], after["parts"]) = (Value::Null, Value::Null);
    assert_eq!(before, after);
}

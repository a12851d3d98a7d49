//! Answers a ConversionReview.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kube::core::{Status, TypeMeta};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trimtab_query::Kind;
use trimtab_store::wire::Encoded;

use super::{Converter, Outcome};
use crate::webhook::review::{Answer, Question};

#[derive(Deserialize)]
struct Wanted<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    #[serde(borrow)]
    objects: Option<Vec<&'a RawValue>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Converted {
    uid: String,
    converted_objects: Vec<Box<RawValue>>,
    result: Status,
}

/// Answers one ConversionReview. The protocol has all its objects succeed or fail together.
pub(in crate::webhook) fn review(
    converters: &[Converter],
    body: &[u8],
    panics: &Counter,
) -> serde_json::Result<Vec<u8>> {
    let question: Question<Wanted<'_>> = serde_json::from_slice(body)?;
    let wanted = question.request;
    let objects = wanted.objects.iter().flatten().map(|object| {
        let attempt = AssertUnwindSafe(|| convert(converters, object, &wanted.api_version));
        let outcome = catch_unwind(attempt).unwrap_or_else(|_| {
            panics.inc();
            Err("the conversion panicked".to_owned())
        });
        outcome.map_err(|problem| {
            let (object, version) = (name_of(object), &wanted.api_version);
            tracing::warn!(object, version, "cannot convert an object");
            format!("cannot convert {object} to {version}: {problem}")
        })
    });
    let (converted_objects, result) = match objects.collect() {
        Ok(objects) => (objects, Status::success()),
        Err::<_, String>(problem) => (Vec::new(), Status::failure(&problem, "")),
    };
    serde_json::to_vec(&Answer {
        api_version: question.api_version,
        kind: "ConversionReview",
        response: Converted {
            uid: wanted.uid,
            converted_objects,
            result,
        },
    })
}

fn convert(
    converters: &[Converter],
    object: &RawValue,
    api_version: &str,
) -> Outcome<Box<RawValue>> {
    let types: TypeMeta =
        serde_json::from_str(object.get()).map_err(|_| "it has no apiVersion and kind")?;
    if types.api_version == api_version {
        return Ok(object.to_owned());
    }
    let find = |api_version| {
        let kind = Kind::from_api_version(api_version, &types.kind);
        let mut versions = converters.iter().flat_map(|converter| &converter.versions);
        let found = versions.find(|version| version.kind == kind);
        found.ok_or_else(|| format!("{kind} is neither a hub nor a spoke"))
    };
    let (from, to) = (find(&types.api_version)?, find(api_version)?);
    (to.from_hub)((from.to_hub)(object, &from.kind)?, &to.kind)
}

fn name_of(object: &RawValue) -> String {
    match Encoded::json(object.get().as_bytes()).header() {
        Ok(header) if header.namespace.is_empty() => header.name.to_string(),
        Ok(header) => format!("{}/{}", header.namespace, header.name),
        Err(_) => "an object".to_owned(),
    }
}

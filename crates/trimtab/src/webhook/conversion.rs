//! Converts custom resources between versions, through one of them.

use std::{
    any::Any,
    fmt::Display,
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
};

use kube::core::{Status, TypeMeta};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, ManagedFields};

use super::{
    Error,
    review::{Answer, Question},
};
use crate::{Typed, kind_of};

/// A failure is a message for the API server.
type Outcome<T> = Result<T, String>;

/// The versions of one custom kind: a hub, and spokes that convert to and from it.
#[must_use]
pub struct Conversion<Hub> {
    pub(super) converter: Converter,
    hub: PhantomData<fn() -> Hub>,
}

#[derive(Clone)]
pub(super) struct Converter {
    /// The name of the CustomResourceDefinition.
    pub(super) definition: String,
    versions: Vec<Version>,
}

#[derive(Clone)]
struct Version {
    kind: Kind,
    to_hub: fn(&RawValue, &Kind) -> Outcome<Box<dyn Any>>,
    from_hub: fn(Box<dyn Any>, &Kind) -> Outcome<Box<RawValue>>,
}

impl<Hub: Typed + Serialize> Conversion<Hub> {
    /// Starts with the version that can express all the others, usually the stored one.
    pub fn hub() -> Self {
        let converter = Converter {
            definition: format!("{}.{}", Hub::plural(&()), Hub::group(&())),
            versions: Vec::new(),
        };
        let hub = PhantomData;
        Self { converter, hub }.spoke::<Hub>()
    }

    /// Adds a version that converts both ways by `From` or `TryFrom`. Carry `metadata` across.
    pub fn spoke<Spoke>(mut self) -> Self
    where
        Spoke: Typed + Serialize + TryFrom<Hub, Error: Display> + TryInto<Hub, Error: Display>,
    {
        self.converter.versions.push(Version {
            kind: kind_of::<Spoke>(),
            to_hub: |json, kind| {
                // The API server puts back all metadata but labels and annotations.
                let spoke: Spoke = Encoded::json(json.get().as_bytes())
                    .decode(kind, ManagedFields::Skip)
                    .map_err(message)?;
                let hub: Hub = spoke.try_into().map_err(message)?;
                Ok(Box::new(hub))
            },
            from_hub: |hub, kind| {
                let hub = hub.downcast::<Hub>().map_err(|_| "the hubs differ")?;
                let spoke = <Spoke as TryFrom<Hub>>::try_from(*hub).map_err(message)?;
                // A type need not serialize its own `apiVersion` and `kind`.
                let json = serde_json::to_vec(&spoke).map_err(message)?;
                to_raw_value(&Encoded::json(&json).serializable(kind, ManagedFields::Skip))
                    .map_err(message)
            },
        });
        self
    }
}

fn message(error: impl Display) -> String {
    error.to_string()
}

impl Converter {
    pub(super) fn check(&self) -> Result<(), Error> {
        for (at, Version { kind, .. }) in self.versions.iter().enumerate() {
            let hub = &self.versions[0].kind;
            let problem = if !kind.eq_ignore_version(hub) {
                format!("has the spoke {kind}, which is not a version of {hub}")
            } else if self.versions[..at].iter().any(|other| other.kind == *kind) {
                format!("has {kind} twice")
            } else {
                continue;
            };
            return Err(Error::declaration(&self.definition, problem));
        }
        Ok(())
    }
}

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
pub(super) fn review(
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

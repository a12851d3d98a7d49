//! Converts custom resources between versions, through one of them.

mod review;

use std::{any::Any, fmt::Display, marker::PhantomData};

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, ManagedFields};

pub(super) use self::review::review;
use super::Error;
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

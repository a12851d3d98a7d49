//! Single fields of an object's metadata.
//!
//! They are read from whatever the cache keeps, and never as a remembered view: one for every child
//! would outweigh the children.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, de::DeserializeOwned};
use trimtab_store::{Object, wire::ManagedFields};

use crate::{Result, client::decode_copy};

pub(super) fn finalizers_of(object: &Object) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Field {
        finalizers: Option<Vec<String>>,
    }
    Ok(metadata::<Field>(object)?.finalizers.unwrap_or_default())
}

pub(super) fn owners_of(object: &Object) -> Result<Vec<OwnerReference>> {
    #[derive(Deserialize)]
    struct Field {
        #[serde(rename = "ownerReferences")]
        owners: Option<Vec<OwnerReference>>,
    }
    Ok(metadata::<Field>(object)?.owners.unwrap_or_default())
}

pub(super) fn annotations_of(object: &Object) -> Result<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Field {
        annotations: Option<BTreeMap<String, String>>,
    }
    Ok(metadata::<Field>(object)?.annotations.unwrap_or_default())
}

fn metadata<M: DeserializeOwned>(object: &Object) -> Result<M> {
    #[derive(Deserialize)]
    struct Outline<M> {
        metadata: M,
    }
    Ok(decode_copy::<Outline<M>>(object, ManagedFields::Keep)?.metadata)
}

//! The owners of an Application, and theirs, none of which it may own in turn.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use trimtab::Client;

use super::{reference::kind_in, references};
use crate::kinds::{Kinds, Miss};

const MAX_ANCESTORS: usize = 256;

/// Their UIDs.
pub(super) async fn of(
    application: &ObjectMeta,
    kinds: &Kinds,
    live: &Client,
) -> Result<HashSet<String>> {
    let namespace = application.namespace.as_deref().unwrap_or_default();
    let mut found = HashSet::new();
    let mut unvisited = references(application).to_vec();
    while let Some(reference) = unvisited.pop() {
        if !found.insert(reference.uid.clone()) {
            continue;
        }
        ensure!(
            found.len() <= MAX_ANCESTORS,
            "it has over {MAX_ANCESTORS} indirect owners"
        );
        let resource = match kinds.resolve(&kind_in(&reference)).await {
            Ok(resource) if resource.namespaced => resource,
            // Nothing in a namespace can own these.
            Ok(_) | Err(Miss::Absent { .. }) => continue,
            Err(Miss::Outage(error)) => bail!(error),
        };
        let objects = kinds.objects(live, &resource.kind)?;
        let owner = objects.get((namespace, &reference.name)).await?;
        if let Some(owner) = owner.filter(|owner| owner.uid() == reference.uid) {
            unvisited.extend_from_slice(references(&owner.metadata));
        }
    }
    Ok(found)
}

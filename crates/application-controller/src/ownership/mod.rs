//! Adding and removing an Application's owner references, which decide what is deleted with it.

mod ancestors;
mod decision;
mod reference;
#[cfg(test)]
mod tests;
mod writer;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::Deserialize;
use trimtab::Scope;

pub(crate) use self::{
    decision::{Decision, Membership, Objection, Owner},
    writer::Writer,
};

/// Upstream's field manager too, since the server names it after the program.
pub(crate) const FIELD_MANAGER: &str = "kube-app-manager";
/// On an Application, `true` adopts through entries that upstream skips, such as `group: core`.
const ADOPT_ALL_SPELLINGS: &str = "kube-app-manager/adopt-all-spellings";
/// On a component, anything but `true` keeps it from being adopted.
const ADOPT: &str = "kube-app-manager/adopt";
const HELM_POLICY: &str = "helm.sh/resource-policy";

/// An object of any kind, as far as selection and adoption need it.
#[derive(Debug, Deserialize)]
pub(crate) struct Owned {
    metadata: ObjectMeta,
}

/// Keeps what [`Owned`] is read for. Other annotations go: kubectl copies a Secret's data into one.
pub(crate) fn keep(scope: Scope) -> trimtab::Result<Scope> {
    let annotations = [ADOPT_ALL_SPELLINGS, ADOPT, HELM_POLICY];
    scope
        .only::<Owned>(["metadata.labels", "metadata.ownerReferences"])?
        .only::<Owned>(annotations.map(|key| format!("metadata.annotations['{key}']")))
}

fn references(metadata: &ObjectMeta) -> &[OwnerReference] {
    metadata.owner_references.as_deref().unwrap_or_default()
}

/// Whether the annotation is `word`; `None` if it is not there.
fn says(metadata: &ObjectMeta, annotation: &str, word: &str) -> Option<bool> {
    let value = metadata.annotations.as_ref()?.get(annotation)?;
    Some(value.trim().eq_ignore_ascii_case(word))
}

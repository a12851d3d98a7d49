//! An Application's entry in an object's list of owners.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    ManagedFieldsEntry, ObjectMeta, OwnerReference,
};
use trimtab::{Kind, kind_of};

use super::{FIELD_MANAGER, Owner, references};
use crate::application::{Application, GroupKind};

pub(super) fn kind_in(reference: &OwnerReference) -> GroupKind {
    GroupKind::from(&Kind::from_api_version(
        &reference.api_version,
        &reference.kind,
    ))
}

/// Installers leave `controller` out of their references, and rely on them to uninstall.
pub(super) fn looks_like_ours(reference: &OwnerReference) -> bool {
    reference.controller == Some(false)
}

impl Owner {
    pub(super) fn reference_on<'a>(&self, object: &'a ObjectMeta) -> Option<&'a OwnerReference> {
        references(object).iter().find(|it| it.uid == self.uid)
    }

    /// True for an earlier Application of the same name too.
    pub(super) fn is_named_by(&self, reference: &OwnerReference) -> bool {
        reference.name == self.name && kind_in(reference) == Application::name()
    }

    /// The object's owners with this one, in the place of any earlier Application of its name.
    pub(super) fn added_to(&self, object: &ObjectMeta) -> Vec<OwnerReference> {
        let mut owners = references(object).to_vec();
        let place = owners.iter().position(|it| self.is_named_by(it));
        owners.retain(|it| !self.is_named_by(it));
        let kind = kind_of::<Application>();
        let reference = OwnerReference {
            api_version: kind.api_version(),
            kind: kind.kind,
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: Some(false),
            block_owner_deletion: Some(true),
        };
        owners.insert(place.unwrap_or(owners.len()), reference);
        owners
    }

    pub(super) fn removed_from(&self, object: &ObjectMeta) -> Vec<OwnerReference> {
        let others = references(object).iter().filter(|it| it.uid != self.uid);
        others.cloned().collect()
    }

    /// Whether this controller or upstream's made the reference that says `controller: false`.
    ///
    /// Builds of upstream have various field managers, and old objects record none. So a manager
    /// of another name counts against it only if it cannot be one of them.
    pub(super) fn made_reference_on(&self, whole: &ObjectMeta) -> bool {
        let key = format!(r#"k:{{"uid":"{}"}}"#, self.uid);
        let wrote_it = |entry: &&ManagedFieldsEntry| {
            let fields = entry.fields_v1.as_ref();
            fields.is_some_and(|it| !it.0["f:metadata"]["f:ownerReferences"][&key].is_null())
        };
        let writers: Vec<_> = whole
            .managed_fields
            .iter()
            .flatten()
            .filter(wrote_it)
            .collect();
        let is_installer = |entry: &&ManagedFieldsEntry| {
            let manager = entry.manager.as_deref().unwrap_or_default();
            entry.operation.as_deref() == Some("Apply")
                || manager.starts_with("kubectl")
                || manager == "helm"
        };
        let is_ours = writers
            .iter()
            .any(|it| it.manager.as_deref() == Some(FIELD_MANAGER));
        let looks_inherited = self
            .reference_on(whole)
            .is_some_and(|it| it.block_owner_deletion == Some(true));
        !writers.iter().any(is_installer) && (is_ours || looks_inherited)
    }
}

//! What discovery says of one kind, in either of its two formats.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::client::APIResourceDiscovery;
use trimtab_query::Kind;

/// A kind as the server serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// The group, version and kind.
    pub kind: Kind,
    /// The name in URLs and RBAC rules.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// The singular name, which may be empty.
    pub singular: String,
    /// Abbreviations, such as `po`.
    pub short_names: Vec<String>,
    pub(super) categories: Vec<String>,
    verbs: Vec<String>,
    subresources: Vec<String>,
}

impl Resource {
    /// Whether the kind has a verb such as `watch`. This says nothing of the user's rights.
    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|known| known == verb)
    }

    /// Whether the kind has a subresource such as `status`.
    pub fn has_subresource(&self, name: &str) -> bool {
        self.subresources.iter().any(|known| known == name)
    }

    /// `pods` or `deployments.apps`.
    pub fn qualified_name(&self) -> String {
        match &*self.kind.group {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// The plural, the singular and the kind.
    pub(super) fn full_names(&self) -> impl Iterator<Item = &String> {
        [&self.plural, &self.singular, &self.kind.kind]
            .into_iter()
            .filter(|name| !name.is_empty())
    }

    /// From one version's own document, which lists subresources as `plural/name`.
    pub(crate) fn from_version(
        group: &str,
        version: &str,
        entries: &[APIResource],
    ) -> Vec<Arc<Self>> {
        let resource = |entry: &APIResource| {
            let subresources = entries
                .iter()
                .filter_map(|other| other.name.strip_prefix(&entry.name)?.strip_prefix('/'));
            Arc::new(Self {
                kind: Kind::new(group, version, &entry.kind),
                plural: entry.name.clone(),
                namespaced: entry.namespaced,
                singular: entry.singular_name.clone(),
                short_names: entry.short_names.clone().unwrap_or_default(),
                categories: entry.categories.clone().unwrap_or_default(),
                verbs: entry.verbs.clone(),
                subresources: subresources.map(str::to_owned).collect(),
            })
        };
        entries
            .iter()
            .filter(|entry| !entry.name.contains('/'))
            .map(resource)
            .collect()
    }

    /// From the aggregated document. An entry that only holds subresources gives `None`.
    pub(super) fn from_aggregated(
        group: &str,
        version: &str,
        entry: APIResourceDiscovery,
    ) -> Option<Arc<Self>> {
        let kind = entry.response_kind?.kind.filter(|kind| !kind.is_empty())?;
        Some(Arc::new(Self {
            kind: Kind::new(group, version, &kind),
            plural: entry.resource?,
            namespaced: entry.scope.as_deref() == Some("Namespaced"),
            singular: entry.singular_resource.unwrap_or_default(),
            short_names: entry.short_names,
            categories: entry.categories,
            verbs: entry.verbs,
            subresources: entry
                .subresources
                .into_iter()
                .filter_map(|entry| entry.subresource)
                .collect(),
        }))
    }
}

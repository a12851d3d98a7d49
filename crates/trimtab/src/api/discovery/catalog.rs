//! Every kind of the named groups, and finding one by a name that a person typed.

use std::sync::Arc;

use kube::client::APIGroupDiscovery;
use serde::Deserialize;

use super::Resource;
use crate::api::Error;

/// The aggregated discovery document.
#[derive(Deserialize)]
pub(super) struct Document {
    items: Vec<APIGroupDiscovery>,
}

pub(super) struct Catalog {
    /// In the server's order of preference, by group and then by version.
    pub(super) resources: Vec<Arc<Resource>>,
    /// The groups and versions whose servers do not answer, so that their kinds may be missing.
    stale: Vec<(String, String)>,
}

impl From<Document> for Catalog {
    fn from(document: Document) -> Self {
        let (mut resources, mut stale) = (Vec::new(), Vec::new());
        for entry in document.items {
            let group = entry
                .metadata
                .and_then(|metadata| metadata.name)
                .unwrap_or_default();
            for entry in entry.versions {
                let version = entry.version.unwrap_or_default();
                let served = entry.resources.into_iter();
                resources.extend(
                    served.filter_map(|entry| Resource::from_aggregated(&group, &version, entry)),
                );
                if entry.freshness.as_deref() == Some("Stale") {
                    stale.push((group.clone(), version));
                }
            }
        }
        Self { resources, stale }
    }
}

impl Catalog {
    /// The error for a name that was not found in the groups and versions that are `in_scope`.
    pub(super) fn miss(
        &self,
        name: String,
        nearest: Option<String>,
        in_scope: impl Fn(&str, &str) -> bool,
    ) -> Error {
        let stale = self
            .stale
            .iter()
            .filter(|(group, version)| in_scope(group, version));
        let unavailable: Vec<_> = stale
            .map(|(group, version)| format!("{group}/{version}"))
            .collect();
        match unavailable.is_empty() {
            true => Error::NoSuchKind { name, nearest },
            false => Error::Undiscovered {
                name,
                unavailable,
                nearest,
            },
        }
    }
}

/// `name`, `name.group` or `name.version.group`, in lower case.
pub(super) struct Typed {
    name: String,
    qualifier: Option<String>,
}

impl Typed {
    pub(super) fn new(text: &str) -> Self {
        let text = text.to_ascii_lowercase();
        match text.split_once('.') {
            Some((name, qualifier)) => Self {
                name: name.to_owned(),
                qualifier: Some(qualifier.to_owned()),
            },
            None => Self {
                name: text,
                qualifier: None,
            },
        }
    }

    fn is_exactly(&self, group: &str, version: &str) -> bool {
        self.qualifier.as_deref().is_none_or(|qualifier| {
            qualifier == group
                || qualifier.split_once('.').unwrap_or((qualifier, "")) == (version, group)
        })
    }

    /// As in kubectl, the start of a group will do: `ingress.networking`.
    pub(super) fn admits(&self, group: &str, version: &str) -> bool {
        self.is_exactly(group, version)
            || self
                .qualifier
                .as_ref()
                .is_some_and(|start| !start.is_empty() && group.starts_with(start))
    }

    /// How well the resource fits, where 0 cannot be bettered.
    pub(super) fn rank(&self, resource: &Resource) -> Option<u8> {
        let (group, version) = (&resource.kind.group, &resource.kind.version);
        let is_name = |name: &String| name.eq_ignore_ascii_case(&self.name);
        let full = resource.full_names().any(is_name);
        let fits =
            self.admits(group, version) && (full || resource.short_names.iter().any(is_name));
        fits.then(|| 2 * u8::from(!self.is_exactly(group, version)) + u8::from(!full))
    }

    pub(super) fn best<'a>(
        &self,
        resources: impl Iterator<Item = &'a Arc<Resource>>,
    ) -> Option<&'a Arc<Resource>> {
        let ranked = resources.filter_map(|resource| Some((self.rank(resource)?, resource)));
        ranked
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, resource)| resource)
    }

    pub(super) fn nearest<'a>(
        &self,
        resources: impl Iterator<Item = &'a Arc<Resource>>,
    ) -> Option<String> {
        let tolerance = (self.name.len() / 3).clamp(1, 3);
        let distance = |resource: &Resource| {
            let close = resource
                .full_names()
                .filter(|name| name.len().abs_diff(self.name.len()) <= tolerance);
            close
                .map(|name| strsim::osa_distance(&name.to_ascii_lowercase(), &self.name))
                .min()
        };
        let ranked = resources.filter_map(|resource| Some((distance(resource)?, resource)));
        let (distance, resource) = ranked.min_by_key(|(distance, _)| *distance)?;
        (distance <= tolerance).then(|| resource.qualified_name())
    }
}

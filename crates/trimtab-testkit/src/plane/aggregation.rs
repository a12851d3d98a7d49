//! Filling aggregated ClusterRoles, as a cluster's controller manager does.
//!
//! Left empty, `admin`, `edit` and `view` would allow nothing, and anyone could bind them.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    core::{Selector, SelectorExt},
};
use serde_json::json;

use crate::Result;

pub(super) async fn fill_roles(client: Client) -> Result<()> {
    let api = Api::<ClusterRole>::all(client);
    let mut roles = api.list(&Default::default()).await?.items;
    let options = PatchParams::default();
    // One role may feed another, as `view` does `edit`. The bound is for roles that feed in a ring.
    for _ in 0..roles.len() {
        let mut is_settled = true;
        for index in 0..roles.len() {
            let role = &roles[index];
            let rules = gathered(role, &roles);
            if role.aggregation_rule.is_some() && rules != role.rules.as_deref().unwrap_or(&[]) {
                let patch = Patch::Merge(json!({ "rules": rules }));
                roles[index] = api.patch(&role.name_any(), &options, &patch).await?;
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    Ok(())
}

fn gathered(role: &ClusterRole, roles: &[ClusterRole]) -> Vec<PolicyRule> {
    let selectors = role.aggregation_rule.iter();
    let selectors = selectors.flat_map(|it| it.cluster_role_selectors.iter().flatten());
    let mut rules = Vec::new();
    for selector in selectors.filter_map(|it| Selector::try_from(it.clone()).ok()) {
        let feeds = |other: &&ClusterRole| {
            other.metadata.name != role.metadata.name && selector.matches(other.labels())
        };
        let sources = roles.iter().filter(feeds);
        for rule in sources.flat_map(|it| it.rules.iter().flatten()) {
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
    }
    rules
}

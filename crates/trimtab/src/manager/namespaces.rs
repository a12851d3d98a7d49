//! Keeping the cached namespaces equal to those that match a query.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Namespace;
use trimtab_query::Query;

use super::shared::{Contact, Shared};
use crate::cache::Event;

/// Confines the cache to no namespace at once. The future widens it, and never ends.
pub(super) fn follow(shared: Arc<Shared>, query: &Query) -> impl Future<Output = ()> + use<> {
    shared.client.cache().set_namespaces(None::<String>);
    let mut events = shared.client.of::<Namespace>().subscribe(query);
    async move {
        let (mut names, mut is_synced) = (BTreeSet::new(), false);
        loop {
            let has_changed = match events.next().await {
                Ok(Event::Added(namespace)) => names.insert(namespace.name().to_owned()),
                Ok(Event::Removed { last, .. }) => names.remove(last.name()),
                Ok(Event::Synced) => {
                    is_synced = true;
                    true
                }
                Ok(_) => false,
                Err(error) => {
                    tracing::warn!(%error, "cannot follow the namespaces; retrying");
                    if !is_synced {
                        *shared.namespace_contact.lock() = Contact::Broken(error.to_string());
                    }
                    false
                }
            };
            if is_synced && has_changed {
                tracing::info!(count = names.len(), "caching the matching namespaces");
                shared.client.cache().set_namespaces(&names);
                *shared.namespace_contact.lock() = Contact::Working;
            }
        }
    }
}

//! What is asked of one kind.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use trimtab::{
    Client, Metadata, Objects, Query,
    api::{
        Resource, Selectors,
        raw::{Request, Selection, Verb},
    },
    query::{Filter, Key, SortKey, sort_key},
};
use trimtab_store::wire::Encoded;

use super::{Args, jsonpath};

pub(super) struct Target {
    pub(super) objects: Objects<Metadata>,
    /// Objects to get one by one, in place of a list.
    pub(super) names: Vec<String>,
    /// The whole question, with its namespace.
    pub(super) query: Query,
    /// The part of it that the server can test.
    pub(super) selection: Selection,
    /// The part that it cannot.
    pub(super) rest: Filter,
    sort_by: Option<Key>,
}

impl Target {
    /// Looks up every kind and checks the query against each, so that a mistake prints nothing.
    pub(super) async fn all(client: &Client, args: &Args, selectors: &Query) -> Result<Vec<Self>> {
        let mut targets: Vec<Self> = Vec::new();
        for (kind, names) in args.wanted()? {
            for resource in client.api().find_all(kind).await? {
                let names = names.iter().copied().map(str::to_owned).collect();
                match targets.iter_mut().find(|it| *it.resource() == resource) {
                    Some(same_kind) => same_kind.names.extend::<Vec<_>>(names),
                    None => {
                        targets.push(Self::new(client, args, &resource, names, selectors).await?)
                    }
                }
            }
        }
        ensure!(
            !args.watch || targets.len() == 1,
            "--watch follows one kind, not a category"
        );
        Ok(targets)
    }

    async fn new(
        client: &Client,
        args: &Args,
        resource: &Arc<Resource>,
        names: Vec<String>,
        selectors: &Query,
    ) -> Result<Self> {
        ensure!(
            names.is_empty() || !(resource.namespaced && args.all_namespaces),
            "a name needs one namespace: use -n, or -A with --field-selector metadata.name=NAME"
        );
        ensure!(
            resource.supports("watch") || !args.watch,
            "the server cannot watch {}: leave out --watch",
            resource.qualified_name()
        );
        let chosen = args.namespace.as_deref().filter(|name| !name.is_empty());
        let namespace = (resource.namespaced && !args.all_namespaces)
            .then(|| chosen.unwrap_or(client.api().default_namespace()));
        let mut query = selectors.clone();
        if let (true, [name]) = (args.watch, &*names) {
            query = query.named(name);
        }
        let objects = client.dynamic(resource.kind.clone()).view();
        let filter = objects.filter(&query).await?;
        let (mut sent, rest) = split(filter);
        if let Some(namespace) = namespace {
            sent.namespace = Some(namespace.to_owned());
            query = query.namespace(namespace);
        }
        let mut sort_by = None;
        if let Some(path) = args.sort_by.as_deref().filter(|path| !path.is_empty()) {
            let key = objects.key(&jsonpath::to_field_path(path)).await;
            sort_by = Some(key.context("--sort-by")?);
        }
        Ok(Self {
            objects,
            names,
            query,
            selection: Selection::new(resource, sent),
            rest,
            sort_by,
        })
    }

    pub(super) fn resource(&self) -> &Arc<Resource> {
        &self.selection.resource
    }

    /// `None` for all namespaces, and for a kind that has none.
    pub(super) fn namespace(&self) -> Option<&str> {
        self.selection.selectors.namespace.as_deref()
    }

    pub(super) fn spans_namespaces(&self) -> bool {
        self.resource().namespaced && self.namespace().is_none()
    }

    /// `pod/` or `deployment.apps/`.
    pub(super) fn name_prefix(&self) -> String {
        let kind = &self.resource().kind;
        let dot = if kind.group.is_empty() { "" } else { "." };
        format!("{}{dot}{}/", kind.kind.to_lowercase(), kind.group)
    }

    /// What has to be read here from the objects that the server sends.
    pub(super) fn local_keys(&self) -> impl Iterator<Item = &Key> {
        self.rest.keys().chain(&self.sort_by)
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.sort_by.is_some()
    }

    pub(super) fn rank(&self, object: Encoded<'_>) -> Result<Option<SortKey>> {
        let values = self.sort_by.as_ref().map(|key| key.extract(&object));
        Ok(values.transpose()?.map(|values| sort_key(&values)))
    }

    pub(super) fn get_request(&self, name: &str) -> Request {
        Request::new(Verb::Get, self.resource())
            .namespace(self.namespace())
            .name(name)
    }

    pub(super) fn not_found(&self, name: &str) -> String {
        let resource = self.resource().qualified_name();
        match self.namespace() {
            Some(namespace) => format!(
                "{resource} {name:?} not found in namespace {namespace:?}; choose another with -n"
            ),
            None => format!("{resource} {name:?} not found"),
        }
    }
}

fn split(filter: Filter) -> (Selectors, Filter) {
    let [clause] = filter.clauses() else {
        return (Selectors::default(), filter);
    };
    let split = clause.for_server();
    let sent = Selectors {
        namespace: None,
        labels: split.labels,
        fields: split.fields,
    };
    (sent, split.rest.into())
}

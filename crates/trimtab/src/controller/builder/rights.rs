//! Declaring what a controller may do, for its generated role. Nothing at run time looks at it.

use std::{any::TypeId, collections::BTreeSet};

use kube::core::NamespaceResourceScope;

use crate::{
    Typed,
    controller::{Builder, Controller, Of, Subject},
};

/// The cache lists and watches, and asks for one object when it is in doubt.
const READ: [&str; 3] = ["get", "list", "watch"];

/// Verbs on one resource, for [`Builder::needs`] and [`Manager::needs`](crate::Manager::needs).
///
/// ```
/// use k8s_openapi::api::{core::v1::{Pod, Secret}, rbac::v1::ClusterRole};
/// use trimtab::controller::Rights;
///
/// let evict = Rights::on::<Pod>(&["create"]).subresource("eviction");
/// let root_ca = Rights::to_read::<Secret>().in_namespace("pki").named("root-ca");
/// let grant_edit = Rights::on::<ClusterRole>(&["bind"]).named("edit");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rights {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) verbs: Vec<String>,
    pub(crate) names: BTreeSet<String>,
    pub(crate) reach: Reach,
}

/// Where rights hold.
#[derive(Clone, Debug)]
pub(crate) enum Reach {
    Cluster,
    /// In the namespaces that the manager caches.
    Cached,
    Namespace(String),
}

impl Rights {
    /// These verbs, as RBAC spells them, on the objects of `K`'s kind.
    pub fn on<K: Typed>(verbs: &[&str]) -> Self {
        let rights = Self::on_resource(&K::group(&()), &K::plural(&()), verbs);
        match TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>() {
            true => rights,
            false => rights.cluster_wide(),
        }
    }

    /// What reading `K`'s kind through the cache takes: get, list and watch.
    pub fn to_read<K: Typed>() -> Self {
        Self::on::<K>(&READ)
    }

    /// These verbs on a resource that has no Rust type, such as `("apps", "deployments")`.
    pub fn on_resource(group: &str, plural: &str, verbs: &[&str]) -> Self {
        Self {
            group: group.into(),
            resource: plural.into(),
            verbs: verbs.iter().map(ToString::to_string).collect(),
            names: BTreeSet::new(),
            reach: Reach::Cached,
        }
    }

    /// On this subresource instead of the objects themselves.
    pub fn subresource(mut self, name: &str) -> Self {
        self.resource = format!("{}/{name}", self.resource);
        self
    }

    /// Only on the object with this name. Each call adds a name. RBAC cannot limit `create` so.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.names.insert(name.into());
        self
    }

    /// Only in this namespace, which must exist when the manifests are applied.
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.reach = Reach::Namespace(namespace.into());
        self
    }

    /// In the whole cluster, even if the manager is confined to some namespaces.
    pub fn cluster_wide(mut self) -> Self {
        self.reach = Reach::Cluster;
        self
    }

    fn with_verb(&self, verb: &str) -> Self {
        Self {
            verbs: vec![verb.into()],
            ..self.clone()
        }
    }
}

#[derive(Default)]
pub(super) struct Declared {
    /// Reading the reconciled kind, if it has a Rust type to tell its resource.
    pub(in crate::controller) reconciled: Option<Rights>,
    others: Vec<Rights>,
}

impl<S: Subject> Builder<S> {
    /// Declares that a reconcile reads `K`'s kind. The kinds that the controller is `of`, `owns`
    /// or `watches` are declared already.
    ///
    /// Declarations only shape the role in the [manifests](crate::Manager::manifests). They start
    /// no watch, and a controller whose account has the rights runs the same without them.
    pub fn reads<K: Typed>(self) -> Self {
        self.needs(Rights::to_read::<K>())
    }

    /// Declares that a reconcile writes `K`'s kind with these verbs, such as `update` or `delete`.
    pub fn writes<K: Typed>(self, verbs: &[&str]) -> Self {
        self.needs(Rights::on::<K>(verbs))
    }

    /// Declares that a reconcile records [events](crate::Context::event).
    pub fn records_events(self) -> Self {
        let events = Rights::on_resource("events.k8s.io", "events", &["create", "patch"]);
        let reach = self.spec.declared.reconciled.as_ref().map(|it| &it.reach);
        match reach {
            Some(Reach::Cluster) => self
                .needs(events.clone().in_namespace("default"))
                .needs(events),
            _ => self.needs(events),
        }
    }

    /// Declares any other rights.
    pub fn needs(mut self, rights: Rights) -> Self {
        self.spec.declared.others.push(rights);
        self
    }
}

impl<K> Builder<Of<K>> {
    /// Declares that a reconcile [applies](crate::Context::apply_owned) children of `C`'s kind.
    pub fn applies<C: Typed>(self) -> Self {
        // Some clusters, such as OpenShift, ask for this of whoever sets `blockOwnerDeletion`.
        self.may_update("finalizers")
            .reads::<C>()
            .writes::<C>(&["create", "patch"])
    }

    /// Declares that a reconcile [prunes](crate::Context::prune) children of `C`'s kind.
    pub fn prunes<C: Typed>(self) -> Self {
        self.reads::<C>().writes::<C>(&["delete"])
    }

    /// Declares that a reconcile sets its object's [status](crate::Context::set_status) or
    /// conditions.
    pub fn writes_status(self) -> Self {
        self.may_update("status")
    }

    fn may_update(mut self, subresource: &str) -> Self {
        let Declared { reconciled, others } = &mut self.spec.declared;
        let update = reconciled.as_ref().map(|it| it.with_verb("update"));
        others.extend(update.map(|it| it.subresource(subresource)));
        self
    }
}

impl Controller {
    #[cfg(feature = "testkit")]
    pub(crate) fn is_of_cluster_scoped_kind(&self) -> bool {
        let reconciled = self.spec.declared.reconciled.as_ref();
        reconciled.is_some_and(|it| matches!(it.reach, Reach::Cluster))
    }

    /// What it has declared, and what follows from how it was built.
    pub fn rights(&self) -> Vec<Rights> {
        let Declared { reconciled, others } = &self.spec.declared;
        let finalized = reconciled
            .iter()
            .filter(|_| !self.spec.finalizers.is_empty());
        let sources = self.inputs.routes.iter().map(|(source, _)| source);
        let watched = sources.filter_map(|source| source.rights.as_deref());
        let all = reconciled.iter().chain(others).chain(watched).cloned();
        all.chain(finalized.map(|it| it.with_verb("patch")))
            .collect()
    }
}

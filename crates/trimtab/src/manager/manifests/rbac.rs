//! The operator's account, and the least roles that cover what was declared.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    authentication::v1::TokenReview, authorization::v1::SubjectAccessReview, core::v1::Namespace,
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::{Install, check_label};
use crate::{
    Result,
    controller::{Reach, Rights},
    manager::Namespaces,
};

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The verbs for each group, resource and set of names.
type Rules<'a> = BTreeMap<(&'a str, &'a str, &'a BTreeSet<String>), BTreeSet<&'a String>>;

pub(super) fn objects(install: &Install<'_>, mut declared: Vec<Rights>) -> Result<Vec<Value>> {
    declared.extend(managers_own(install));
    let mut roles = BTreeMap::<Option<&str>, Rules<'_>>::new();
    for rights in declared.iter().filter(|rights| !rights.verbs.is_empty()) {
        let places = match (&rights.reach, &install.options.namespaces) {
            (Reach::Namespace(name), _) => vec![Some(name.as_str())],
            (Reach::Cached, Namespaces::Named(names)) => {
                names.iter().map(|name| Some(name.as_str())).collect()
            }
            _ => vec![None],
        };
        for place in places {
            let target = (&*rights.group, &*rights.resource, &rights.names);
            let verbs = roles.entry(place).or_default().entry(target).or_default();
            verbs.extend(&rights.verbs);
        }
    }

    let home = Some(install.namespace.as_str());
    let mut objects = vec![install.object("v1", "ServiceAccount", &install.name, home)];
    for (namespace, rules) in roles {
        namespace.map_or(Ok(()), |name| check_label("a namespace", name, 63))?;
        objects.extend(role_and_binding(install, namespace, &rules));
    }
    if !install.chosen.no_metrics {
        let name = install.name_for("metrics-reader");
        let mut reader = install.object(API_VERSION, "ClusterRole", &name, None);
        reader["rules"] = json!([{ "nonResourceURLs": ["/metrics"], "verbs": ["get"] }]);
        objects.push(reader);
    }
    Ok(objects)
}

fn managers_own(install: &Install<'_>) -> Vec<Rights> {
    let kind = install.options.leader_election.lock.kind();
    let lock = ApiResource::from_gvk(&GroupVersionKind::gvk(&kind.group, "", &kind.kind));
    let (namespace, name) = install.lock();
    let on_lock = |verbs: &[&str]| {
        Rights::on_resource(&lock.group, &lock.plural, verbs).in_namespace(namespace)
    };
    let mut rights = vec![
        on_lock(&["create"]),
        on_lock(&["get", "update", "watch"]).named(name),
    ];
    if !install.chosen.no_metrics {
        rights.push(Rights::on::<TokenReview>(&["create"]));
        rights.push(Rights::on::<SubjectAccessReview>(&["create"]));
    }
    if let Namespaces::Matching(_) = install.options.namespaces {
        rights.push(Rights::to_read::<Namespace>());
    }
    rights
}

fn role_and_binding(
    install: &Install<'_>,
    namespace: Option<&str>,
    rules: &Rules<'_>,
) -> [Value; 2] {
    let kind = namespace.map_or("ClusterRole", |_| "Role");
    let rules = rules.iter().map(|((group, resource, names), verbs)| {
        let mut rule = json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs });
        if !names.is_empty() {
            rule["resourceNames"] = json!(names);
        }
        rule
    });
    let name = &install.name;
    let mut role = install.object(API_VERSION, kind, name, namespace);
    role["rules"] = rules.collect();
    let mut binding = install.object(API_VERSION, &format!("{kind}Binding"), name, namespace);
    binding["roleRef"] = json!({ "apiGroup": GROUP, "kind": kind, "name": name });
    binding["subjects"] =
        json!([{ "kind": "ServiceAccount", "name": name, "namespace": install.namespace }]);
    [role, binding]
}

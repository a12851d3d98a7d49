//! Acting as an operator's service account, and comparing its requests with its roles.

use std::{collections::BTreeSet, fmt};

use k8s_openapi::api::{
    authorization::v1::ResourceAttributes,
    rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject},
};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::{ControlPlane, apply, rbac::await_decisions, webhooks::client_configs};
use crate::{Proxy, Result, proxy::Request};

/// Which verb of a family a client needs depends on timing and on the server, so using one counts
/// for all. Other verbs, such as `bind`, show in no request.
const FAMILIES: [&[&str]; 3] = [
    &["get", "list", "watch"],
    &["create", "update", "patch"],
    &["delete", "deletecollection"],
];

/// How the server refuses a role or a binding that gives more than its writer has.
const ESCALATION: &str = "attempting to grant RBAC permissions not currently held";

/// A service account whose requests are recorded. Run the code under test with its
/// [`proxy`](Self::proxy)'s configuration.
pub struct Account {
    namespace: String,
    name: String,
    admin: kube::Config,
    grants: Vec<Grant>,
    proxy: Proxy,
    /// Behind `proxy`, where neither faults nor `clear` change the record.
    recorder: Proxy,
}

/// How an [`Account`]'s roles differ from what it has asked for, in lines such as
/// `list secrets in namespace shop`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// What the server refused and no rule allows.
    pub missing: Vec<String>,
    /// Rights to read, write or delete a resource that no request needed.
    pub unused: Vec<String>,
}

/// One verb on one resource. An empty namespace or name means any.
struct Grant {
    verb: String,
    group: String,
    resource: String,
    namespace: String,
    name: String,
}

impl ControlPlane {
    /// Acts as this service account, under the roles that are bound to it now.
    pub async fn account(&self, namespace: &str, name: &str) -> Result<Account> {
        let mut config = self.config();
        config.auth_info.impersonate = Some(user_name(namespace, name));
        config.default_namespace = namespace.to_owned();
        let recorder = Proxy::start(&config).await?;
        let mut account = Account {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            admin: self.config(),
            grants: Vec::new(),
            proxy: Proxy::start(&recorder.config()).await?,
            recorder,
        };
        account.refresh().await?;
        Ok(account)
    }

    /// Applies those of an operator's manifests that it needs to run outside the cluster:
    /// namespaces, definitions, accounts and roles. Returns the objects that name a webhook, for
    /// [`register_webhooks`](Self::register_webhooks); until then nothing is converted.
    pub async fn install_for_local_run(&self, manifests: &[Value]) -> Result<Vec<Value>> {
        let (mut now, mut with_webhooks) = (Vec::new(), Vec::new());
        for mut object in manifests.iter().cloned() {
            if !client_configs(&mut object).is_empty() {
                with_webhooks.push(object.clone());
                let spec = object.get_mut("spec").and_then(Value::as_object_mut);
                spec.and_then(|spec| spec.remove("conversion"));
            }
            match object["kind"].as_str().unwrap_or_default() {
                "Role" if object["metadata"]["namespace"].is_string() => {
                    let name = &object["metadata"]["namespace"];
                    let home = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
                    // First, so that it takes no labels from one that the manifests describe.
                    now.insert(0, home);
                    now.push(object);
                }
                apply::DEFINITION
                | "Namespace"
                | "ServiceAccount"
                | "Role"
                | "RoleBinding"
                | "ClusterRole"
                | "ClusterRoleBinding" => now.push(object),
                _ => {}
            }
        }
        apply::all(&self.client(), "default", now).await?;
        Ok(with_webhooks)
    }
}

impl Account {
    /// The way to the server as this account.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    /// Reads the roles that are bound to the account again, and waits until they are in force.
    pub async fn refresh(&mut self) -> Result<()> {
        let client = Client::try_from(self.admin.clone())?;
        let mut grants = Vec::new();
        for (namespace, role) in self.bindings(&client).await? {
            for rule in rules_of(&client, &namespace, &role).await? {
                grants.extend(Grant::all_in(&rule, &namespace));
            }
        }
        let rights = grants.iter().map(Grant::attributes).collect();
        let user = user_name(&self.namespace, &self.name);
        await_decisions(&client, &user, rights, true).await?;
        self.grants = grants;
        Ok(())
    }

    /// Compares the requests so far with the roles.
    pub fn audit(&self) -> Audit {
        let requests = self.recorder.matching(|it| !it.resource.is_empty());
        let refused = requests.iter().filter(|it| it.status == Some(403));
        let missing: BTreeSet<_> = refused.filter_map(|it| self.lacking_for(it)).collect();
        let is_used = |grant: &&Grant| {
            // Only admission asks for `finalizers`, and only on some clusters.
            let is_visible = grant.verb == "*" || family(&grant.verb).is_some();
            let is_kin =
                |it: &Request| grant.verb == "*" || family(&it.verb) == family(&grant.verb);
            // A create has no name in its path.
            let is_named = |it: &Request| it.verb == "create" || grant.covers_name(it);
            let is_for_it = |it: &Request| is_kin(it) && grant.covers_resource(it) && is_named(it);
            !is_visible || grant.resource.ends_with("/finalizers") || requests.iter().any(is_for_it)
        };
        let unused = self.grants.iter().filter(|grant| !is_used(grant));
        let unused: BTreeSet<_> = unused.map(Grant::to_string).collect();
        Audit {
            missing: missing.into_iter().collect(),
            unused: unused.into_iter().collect(),
        }
    }

    /// `None` if something other than RBAC refused it, such as a webhook.
    fn lacking_for(&self, request: &Request) -> Option<String> {
        let may = |verb: &str| self.grants.iter().any(|it| it.allows(verb, request));
        let is_apply = request.verb == "patch" && request.param("force").is_some();
        let verb = match request.verb.as_str() {
            verb if !may(verb) => verb,
            _ if request.refusal.contains(ESCALATION) => match request.resource.as_str() {
                "roles" | "clusterroles" => "escalate",
                _ => "bind the role of",
            },
            _ if is_apply && request.subresource.is_empty() && !may("create") => "create",
            _ => return None,
        };
        let lacking = Grant {
            verb: verb.to_owned(),
            group: request.group.clone(),
            resource: resource_of(request),
            namespace: request.namespace.clone(),
            name: String::new(),
        };
        Some(lacking.to_string())
    }

    /// Each role that is bound to the account, with the binding's namespace.
    async fn bindings(&self, client: &Client) -> Result<Vec<(String, RoleRef)>> {
        let is_bound = |subjects: &Option<Vec<Subject>>, home: Option<&String>| {
            subjects.iter().flatten().any(|it| {
                let namespace = it.namespace.as_ref().or(home);
                it.kind == "ServiceAccount"
                    && it.name == self.name
                    && namespace == Some(&self.namespace)
            })
        };
        let mut found = Vec::new();
        let everything = Default::default();
        for it in Api::<ClusterRoleBinding>::all(client.clone())
            .list(&everything)
            .await?
        {
            found.extend(is_bound(&it.subjects, None).then_some((String::new(), it.role_ref)));
        }
        for it in Api::<RoleBinding>::all(client.clone())
            .list(&everything)
            .await?
        {
            let home = it.metadata.namespace.unwrap_or_default();
            found.extend(is_bound(&it.subjects, Some(&home)).then_some((home, it.role_ref)));
        }
        Ok(found)
    }
}

async fn rules_of(client: &Client, namespace: &str, role: &RoleRef) -> Result<Vec<PolicyRule>> {
    let rules = if role.kind == "Role" {
        let roles = Api::<Role>::namespaced(client.clone(), namespace);
        roles.get(&role.name).await?.rules
    } else {
        let roles = Api::<ClusterRole>::all(client.clone());
        roles.get(&role.name).await?.rules
    };
    Ok(rules.unwrap_or_default())
}

impl Grant {
    fn all_in(rule: &PolicyRule, namespace: &str) -> Vec<Self> {
        let names = rule.resource_names.clone().filter(|it| !it.is_empty());
        let names = names.unwrap_or_else(|| vec![String::new()]);
        let mut grants = Vec::new();
        for group in rule.api_groups.iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                for verb in &rule.verbs {
                    grants.extend(names.iter().map(|name| Self {
                        verb: verb.clone(),
                        group: group.clone(),
                        resource: resource.clone(),
                        namespace: namespace.to_owned(),
                        name: name.clone(),
                    }));
                }
            }
        }
        grants
    }

    fn attributes(&self) -> ResourceAttributes {
        ResourceAttributes {
            verb: Some(self.verb.clone()),
            group: Some(self.group.clone()),
            // RBAC joins a subresource to its resource before it compares them.
            resource: Some(self.resource.clone()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            ..Default::default()
        }
    }

    fn covers_resource(&self, request: &Request) -> bool {
        fits(&self.group, &request.group)
            && fits(&self.resource, &resource_of(request))
            && (self.namespace.is_empty() || self.namespace == request.namespace)
    }

    fn covers_name(&self, request: &Request) -> bool {
        let terms = request
            .param("fieldSelector")
            .unwrap_or_default()
            .split(',');
        let mut selected = terms.filter_map(|term| term.strip_prefix("metadata.name="));
        self.name.is_empty() || self.name == request.name || selected.any(|name| name == self.name)
    }

    fn allows(&self, verb: &str, request: &Request) -> bool {
        fits(&self.verb, verb) && self.covers_resource(request) && self.covers_name(request)
    }
}

/// Spells the resource as [`Permission`](super::Permission) does.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (plural, subresource) = self
            .resource
            .split_once('/')
            .unwrap_or((&self.resource, ""));
        write!(f, "{} {plural}", self.verb)?;
        let details = [
            (".", self.group.as_str()),
            ("/", subresource),
            (" named ", &self.name),
            (" in namespace ", &self.namespace),
        ];
        let mut given = details.iter().filter(|(_, detail)| !detail.is_empty());
        given.try_for_each(|(lead, detail)| write!(f, "{lead}{detail}"))
    }
}

fn fits(granted: &str, asked: &str) -> bool {
    granted == "*" || granted == asked
}

fn family(verb: &str) -> Option<usize> {
    FAMILIES.iter().position(|verbs| verbs.contains(&verb))
}

fn user_name(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

fn resource_of(request: &Request) -> String {
    let joined = format!("{}/{}", request.resource, request.subresource);
    joined.trim_end_matches('/').to_owned()
}

//! Further users and their permissions.

use std::{fmt, path::Path};

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewStatus},
    rbac::v1::{ClusterRoleBinding, RoleBinding},
};
use kube::{Api, Client};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{ControlPlane, apply};
use crate::{
    Result,
    access::{Access, Credential},
    pki, wait,
};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A user who may do nothing but discovery until [granted](ControlPlane::grant) more.
#[derive(Clone)]
pub struct User {
    name: String,
    access: Access,
}

impl User {
    /// The name that RBAC subjects and audit logs use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The user's configuration.
    pub fn config(&self) -> kube::Config {
        self.access.config.clone()
    }

    /// A new client for the user.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn client(&self) -> Client {
        self.access.client()
    }

    /// The user's kubeconfig file.
    pub fn kubeconfig_path(&self) -> &Path {
        &self.access.kubeconfig
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// Verbs on resources, in the whole cluster or in one namespace.
#[derive(Clone, Debug)]
#[must_use]
pub struct Permission {
    verbs: Vec<String>,
    resources: Vec<String>,
    namespace: Option<String>,
}

impl Permission {
    /// Cluster-wide `verbs` on `resources`, which are spelled `pods`, `deployments.apps` or
    /// `deployments.apps/scale`. The wildcards are `*` for verbs and `*.*` for resources.
    pub fn new(verbs: &[&str], resources: &[&str]) -> Self {
        let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
        Self {
            verbs: owned(verbs),
            resources: owned(resources),
            namespace: None,
        }
    }

    /// Limits the permission to one namespace.
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Each verb on each resource gets a role of its own, so that it can be revoked alone.
    fn rights(&self) -> Vec<ResourceAttributes> {
        let right = |verb: &String, spelling: &str| {
            let (qualified, subresource) = spelling
                .split_once('/')
                .map_or((spelling, None), |(a, b)| (a, Some(b)));
            let (resource, group) = qualified.split_once('.').unwrap_or((qualified, ""));
            ResourceAttributes {
                verb: Some(verb.clone()),
                group: Some(group.to_owned()),
                resource: Some(resource.to_owned()),
                subresource: subresource.map(str::to_owned),
                namespace: self.namespace.clone(),
                ..Default::default()
            }
        };
        self.verbs
            .iter()
            .flat_map(|verb| self.resources.iter().map(|resource| right(verb, resource)))
            .collect()
    }
}

impl ControlPlane {
    /// Makes credentials for the user `name`. On a shared control plane, use a name of the test's own.
    pub fn user(&self, name: &str) -> Result<User> {
        let identity = self.own()?.secrets.authority.user(name)?;
        let kubeconfig = self.dir().join(format!("kubeconfig-{}", digest(name)));
        let credential = Credential::Certificate(&identity);
        let access = Access::create(
            self.own()?.plan.ports.api_server,
            &self.own()?.secrets.authority,
            &credential,
            kubeconfig,
        )?;
        Ok(User {
            name: name.to_owned(),
            access,
        })
    }

    /// Gives `user` the permission and waits until it is in force.
    pub async fn grant(&self, user: &User, permission: &Permission) -> Result<()> {
        let client = self.client();
        let kind = if permission.namespace.is_some() {
            "Role"
        } else {
            "ClusterRole"
        };
        let mut objects = Vec::new();
        for right in permission.rights() {
            let name = role_name(user, &right);
            let resource: Vec<_> = right
                .resource
                .into_iter()
                .chain(right.subresource)
                .collect();
            objects.push(json!({
                "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": { "name": name },
                "rules": [{ "verbs": [right.verb], "apiGroups": [right.group], "resources": [resource.join("/")] }],
            }));
            objects.push(json!({
                "apiVersion": format!("{RBAC}/v1"), "kind": format!("{kind}Binding"), "metadata": { "name": name },
                "roleRef": { "apiGroup": RBAC, "kind": kind, "name": name },
                "subjects": [{ "apiGroup": RBAC, "kind": "User", "name": user.name }],
            }));
        }
        apply::all(
            &client,
            permission.namespace.as_deref().unwrap_or_default(),
            objects,
        )
        .await?;
        await_decisions(&client, &user.name, permission.rights(), true).await
    }

    /// Takes back some or all of what [`grant`](Self::grant) gave, and waits until the server refuses it.
    /// That times out if a wider grant still allows it. Open watches go on, as on any cluster.
    pub async fn revoke(&self, user: &User, permission: &Permission) -> Result<()> {
        let client = self.client();
        for right in permission.rights() {
            let (name, options) = (role_name(user, &right), Default::default());
            let outcome = match &permission.namespace {
                Some(namespace) => Api::<RoleBinding>::namespaced(client.clone(), namespace)
                    .delete(&name, &options)
                    .await
                    .map(drop),
                None => Api::<ClusterRoleBinding>::all(client.clone())
                    .delete(&name, &options)
                    .await
                    .map(drop),
            };
            match outcome {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                outcome => outcome?,
            }
        }
        await_decisions(&client, &user.name, permission.rights(), false).await
    }
}

pub(super) async fn await_decisions(
    client: &Client,
    user: &str,
    rights: Vec<ResourceAttributes>,
    allowed: bool,
) -> Result<()> {
    let reviews = Api::<SubjectAccessReview>::all(client.clone());
    let change = if allowed { "gain" } else { "lose" };
    for right in rights {
        let what = format!("{user} to {change} {}", json!(right));
        let mut review = SubjectAccessReview::default();
        review.spec.user = Some(user.to_owned());
        review.spec.resource_attributes = Some(right);
        let decide = || async {
            reviews
                .create(&Default::default(), &review)
                .await
                .map(|reply| reply.status)
        };
        let is_wanted = |reply: &Result<_, _>| matches!(reply, Ok(Some(SubjectAccessReviewStatus { allowed: answer, .. })) if *answer == allowed);
        wait::until(wait::PATIENCE, &what, decide, is_wanted)
            .await?
            .ok();
    }
    Ok(())
}

fn role_name(user: &User, right: &ResourceAttributes) -> String {
    format!("testkit-{}", digest(&json!([user.name, right]).to_string()))
}

fn digest(text: &str) -> String {
    let mut hex = pki::hex(&Sha256::digest(text));
    hex.truncate(20);
    hex
}

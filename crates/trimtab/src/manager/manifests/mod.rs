//! The objects that install a manager in a cluster, made from what it was given.

mod rbac;
#[cfg(feature = "webhooks")]
mod webhooks;
mod workload;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Manager, Options};
use crate::{Error, Result, controller::Rights};

/// Leaves room for the longest suffix within a Service's 63 characters.
const LONGEST_NAME: usize = 54;

/// The ClusterRoles that every cluster has, which the operator's own would overwrite.
const BUILT_IN_ROLES: [&str; 4] = ["admin", "cluster-admin", "edit", "view"];

/// How [`Manager::manifests`] names and runs the operator. Start from the default and assign to
/// fields.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct ManifestOptions {
    /// The name of the Deployment, its account and its roles [default: the program's]
    #[arg(long)]
    pub name: Option<String>,
    /// The namespace to run in [default: NAME-system]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The container image [default: NAME:latest]
    #[arg(long)]
    pub image: Option<String>,
    /// How many Pods to run, of which one leads [default: 1]
    #[arg(long)]
    pub replicas: Option<u16>,
    /// Serve no metrics, and leave out their Service and rights
    #[arg(long)]
    pub no_metrics: bool,
    /// Further arguments for the operator in its Pod
    #[arg(last = true)]
    pub args: Vec<String>,
}

/// What the parts of the manifests have to agree on.
struct Install<'a> {
    name: String,
    namespace: String,
    chosen: &'a ManifestOptions,
    options: &'a Options,
}

impl Manager {
    /// Puts the definition of a custom kind in the [manifests](Self::manifests).
    pub fn crd<K: CustomResourceExt>(self) -> Self {
        self.definition(K::crd())
    }

    /// As [`crd`](Self::crd), for one that you made yourself, as with `kube::core::crd::merge_crds`.
    pub fn definition(mut self, definition: CustomResourceDefinition) -> Self {
        self.definitions.push(definition);
        self
    }

    /// Declares rights for the [manifests](Self::manifests) that no controller declares: those of
    /// tasks, webhooks and controllers that are added later.
    pub fn needs(mut self, rights: Rights) -> Self {
        self.rights.push(rights);
        self
    }

    /// The operator's namespace, definitions, RBAC, Deployment and webhook objects, in an order in
    /// which they can be applied. It needs no cluster.
    pub fn manifests(&self, chosen: &ManifestOptions) -> Result<Vec<Value>> {
        let install = Install::new(chosen, &self.options)?;
        let mut definitions = self.definition_objects()?;
        let webhooks = self.webhook_objects(&install, &mut definitions)?;

        let own_cluster = self.controllers.iter().filter(|it| it.0.is_empty());
        let declared = own_cluster.flat_map(|(_, controller)| controller.rights());
        let rights = declared.chain(self.rights.iter().cloned()).collect();

        let mut objects = vec![install.object("v1", "Namespace", &install.namespace, None)];
        objects.extend(definitions);
        objects.extend(rbac::objects(&install, rights)?);
        objects.extend(workload::objects(&install, !webhooks.is_empty())?);
        objects.extend(webhooks);
        Ok(objects)
    }

    pub(super) fn print_manifests(&self, chosen: &ManifestOptions) -> Result<()> {
        let failed = |error: &dyn std::error::Error| {
            Error::setup(format!("cannot print the manifests: {error}"))
        };
        let mut text = String::new();
        for object in self.manifests(chosen)? {
            // kubectl misreads some blocks of text, and quoted strings never.
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            text += "---\n";
            text += &serde_saphyr::to_string_with_options(&object, options)
                .map_err(|error| failed(&error))?;
        }
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failed(&error)),
            _ => Ok(()),
        }
    }

    fn definition_objects(&self) -> Result<Vec<Value>> {
        let mut objects: Vec<Value> = Vec::new();
        for definition in &self.definitions {
            let name = json!(definition.metadata.name);
            if objects.iter().any(|it| it["metadata"]["name"] == name) {
                return Err(Error::setup(format!(
                    "two definitions are named {name}; join a kind's versions with \
                     kube::core::crd::merge_crds, and give the result to Manager::definition"
                )));
            }
            objects.push(json!(definition));
        }
        Ok(objects)
    }

    #[cfg(not(feature = "webhooks"))]
    fn webhook_objects(&self, _: &Install<'_>, _: &mut [Value]) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }
}

impl<'a> Install<'a> {
    fn new(chosen: &'a ManifestOptions, options: &'a Options) -> Result<Self> {
        let name = chosen.name.clone().unwrap_or_else(program_name);
        check_label("--name", &name, LONGEST_NAME)?;
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            let problem = format!("--name cannot be {name:?}: it must start with a letter");
            return Err(Error::setup(problem));
        }
        if BUILT_IN_ROLES.contains(&name.as_str()) {
            let problem =
                format!("--name cannot be {name:?}: that is one of Kubernetes' own roles");
            return Err(Error::setup(problem));
        }
        let namespace = chosen.namespace.clone();
        let namespace = namespace.unwrap_or_else(|| format!("{name}-system"));
        check_label("--namespace", &namespace, 63)?;
        Ok(Self {
            name,
            namespace,
            chosen,
            options,
        })
    }

    fn labels(&self) -> Value {
        json!({ "app.kubernetes.io/name": self.name })
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, namespace: Option<&str>) -> Value {
        let mut metadata = json!({ "name": name, "labels": self.labels() });
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata })
    }

    /// An object in the operator's own namespace.
    fn with_spec(&self, api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        let mut object = self.object(api_version, kind, name, Some(&self.namespace));
        object["spec"] = spec;
        object
    }

    /// The name of the Service for one of the container's ports, and of what belongs to it.
    fn name_for(&self, port: &str) -> String {
        format!("{}-{port}", self.name)
    }

    /// The namespace and name of the leader's lock.
    fn lock(&self) -> (&str, &str) {
        let election = &self.options.leader_election;
        let given = |text: &'a Option<String>| text.as_deref().filter(|text| !text.is_empty());
        (
            given(&election.namespace).unwrap_or(&self.namespace),
            given(&election.id).unwrap_or(&self.name),
        )
    }
}

fn program_name() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().replace('_', "-").to_lowercase()
}

fn check_label(what: &str, name: &str, longest: usize) -> Result<()> {
    let in_label = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
    let has_good_ends = !name.starts_with('-') && !name.ends_with('-');
    if (1..=longest).contains(&name.len()) && name.chars().all(in_label) && has_good_ends {
        return Ok(());
    }
    Err(Error::setup(format!(
        "{what} cannot be {name:?}: use up to {longest} lower-case letters, digits and `-`, with \
         no `-` at either end"
    )))
}

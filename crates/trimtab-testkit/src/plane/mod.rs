//! etcd and kube-apiserver on loopback.

mod account;
mod aggregation;
mod apply;
mod builder;
mod existing;
mod layout;
mod rbac;
mod servers;
mod storage;
mod webhooks;

use std::{fmt, path::Path, process::Command};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use tokio::sync::{Mutex, OnceCell};

pub use self::{
    account::{Account, Audit},
    builder::Builder,
    rbac::{Permission, User},
    storage::Snapshot,
};
use self::{
    layout::{Ports, Secrets},
    servers::{Plan, Programs, Servers},
};
use crate::{
    Error, Result,
    access::{Access, Credential},
    error::fail_test,
    process::Folder,
};

/// The label on the namespaces that are made for tests, by which to clean up an existing cluster.
pub const TEST_LABEL: &str = "trimtab/test";

const START_ATTEMPTS: usize = 5;

/// A running etcd and kube-apiserver, with RBAC on and no nodes.
///
/// The servers and their temporary folder go when this value is dropped or the process ends,
/// even by a kill. It is tied to no Tokio runtime.
pub struct ControlPlane {
    // Before `folder`, so that they stop before it is removed.
    own: Option<Own>,
    folder: Folder,
    admin: Access,
    is_shared: bool,
}

/// What the kit has of servers that it started, and not of an existing cluster.
struct Own {
    servers: Mutex<Servers>,
    plan: Plan,
    secrets: Secrets,
}

impl ControlPlane {
    /// Starts a control plane of its own, for tests that restart, compact or restore it.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// Options for a control plane of its own.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// The control plane that this process's tests share. Give each test a [`namespace`](Self::namespace).
    ///
    /// With `USE_EXISTING_CLUSTER=true` it is the kubeconfig's current cluster instead. Whatever
    /// needs the servers or their keys then fails, by a panic where there is no `Result`.
    ///
    /// # Panics
    /// If it cannot start.
    pub async fn shared() -> &'static Self {
        static PLANE: OnceCell<Result<ControlPlane>> = OnceCell::const_new();
        Self::once(&PLANE, Self::builder()).await
    }

    /// A second shared control plane, with the [garbage collector](Builder::garbage_collector).
    ///
    /// # Panics
    /// If it cannot start.
    pub async fn shared_with_garbage_collector() -> &'static Self {
        static PLANE: OnceCell<Result<ControlPlane>> = OnceCell::const_new();
        Self::once(&PLANE, Self::builder().garbage_collector()).await
    }

    async fn once(cell: &'static OnceCell<Result<Self>>, options: Builder) -> &'static Self {
        let outcome = cell
            .get_or_init(async || {
                let mut plane = match existing::is_wanted() {
                    true => Self::existing().await?,
                    false => options.start().await?,
                };
                plane.is_shared = true;
                Ok(plane)
            })
            .await;
        outcome.as_ref().unwrap_or_else(|error| fail_test(error))
    }

    /// Whether this is one of the [shared](Self::shared) control planes.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    fn own(&self) -> Result<&Own> {
        self.own.as_ref().ok_or_else(|| {
            Error::ExistingCluster(
                "this needs servers that the kit started; use ControlPlane::start".into(),
            )
        })
    }

    fn own_or_fail(&self) -> &Own {
        self.own().unwrap_or_else(|error| fail_test(error))
    }

    async fn launch(options: Builder) -> Result<Self> {
        let wanted = options.clone();
        let programs = blocking(move || Programs::find(&wanted)).await?;
        let folder = options
            .dir
            .as_deref()
            .map_or_else(Folder::temporary, Folder::lasting)?;
        let secrets = Secrets::prepare(folder.path())?;
        let ports = Ports::recall(folder.path()).map_or_else(Ports::free, Ok)?;
        let mut plan = Plan {
            options,
            programs,
            ports,
        };
        let mut attempt = 1;
        loop {
            let kubeconfig = folder.path().join(layout::KUBECONFIG);
            let token = Credential::Token(&secrets.token);
            let admin = Access::create(
                plan.ports.api_server,
                &secrets.authority,
                &token,
                kubeconfig,
            )?;
            let mut servers = Servers::default();
            match servers.start(&plan, &folder, &admin.config).await {
                Ok(()) => {
                    plan.ports.remember(folder.path())?;
                    aggregation::fill_roles(admin.client()).await?;
                    return Ok(Self {
                        own: Some(Own {
                            servers: Mutex::new(servers),
                            plan,
                            secrets,
                        }),
                        folder,
                        admin,
                        is_shared: false,
                    });
                }
                Err(Error::Start { log, .. })
                    if attempt < START_ATTEMPTS && log.contains("address already in use") =>
                {
                    plan.ports = Ports::free()?;
                    attempt += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The administrator's configuration. It ignores `HTTPS_PROXY`.
    pub fn config(&self) -> kube::Config {
        self.admin.config.clone()
    }

    /// A new client for the administrator, which lives as long as the current Tokio runtime.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn client(&self) -> kube::Client {
        self.admin.client()
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig_path(&self) -> &Path {
        &self.admin.kubeconfig
    }

    /// The API server's address, as `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.admin.url
    }

    /// etcd's client address, as `http://127.0.0.1:PORT`.
    pub fn etcd_url(&self) -> String {
        self.own_or_fail().plan.ports.etcd_url()
    }

    /// The administrator's bearer token.
    pub fn token(&self) -> &str {
        &self.own_or_fail().secrets.token
    }

    /// The folder with the servers' data, their `*.log` files and `ca.crt`.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// kubectl as the administrator, apart from your own settings and caches.
    /// Pass `--kubeconfig` to be someone else.
    pub fn kubectl(&self) -> Command {
        let Some(own) = &self.own else {
            // Its credentials may come from a program that needs the user's environment.
            return Command::new("kubectl");
        };
        let mut command = Command::new(&own.plan.programs.kubectl);
        command
            .env_clear()
            .env("HOME", self.dir())
            .env("KUBECONFIG", self.kubeconfig_path());
        command
    }

    /// Creates a namespace that no other test has, and returns its name.
    pub async fn namespace(&self) -> Result<String> {
        let mut namespace = Namespace::default();
        namespace.metadata.generate_name = Some("test-".to_owned());
        namespace.metadata.labels = Some([(TEST_LABEL.to_owned(), String::new())].into());
        let created = Api::all(self.client())
            .create(&Default::default(), &namespace)
            .await?;
        Ok(created.name_any())
    }

    /// Kills the API server, starts it on the same port and waits until it is ready.
    /// Open watches break, and its watch cache forgets their history.
    pub async fn restart_api_server(&self) -> Result<()> {
        let mut servers = self.own()?.servers.lock().await;
        servers.kill_api_server();
        servers
            .start(&self.own()?.plan, &self.folder, &self.admin.config)
            .await
    }

    /// Starts the garbage collector anew, so that it knows at once of the custom kinds installed
    /// so far. Left alone, it takes up to 30 s to notice one.
    pub async fn restart_garbage_collector(&self) -> Result<()> {
        let mut servers = self.own()?.servers.lock().await;
        servers.kill_controller_manager();
        servers
            .start(&self.own()?.plan, &self.folder, &self.admin.config)
            .await
    }

    /// Fails, with the end of its log, if one of the servers has exited.
    pub async fn check_running(&self) -> Result<()> {
        self.own()?.servers.lock().await.check_running()
    }

    /// Stops the servers in good order. Dropping kills them instead.
    pub async fn stop(self) {
        if let Some(own) = &self.own {
            own.servers.lock().await.stop().await;
        }
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane")
            .field("url", &self.url())
            .field("dir", &self.dir())
            .finish_non_exhaustive()
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|cause| Error::io("finish a background task")(cause.into()))?
}

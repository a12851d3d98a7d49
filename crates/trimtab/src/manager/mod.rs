//! Running controllers, webhooks and tasks as one process: flags, leadership, probes, metrics and
//! shutdown. Start with [`Manager`]; `docs/operating.md` is the operator's manual.

mod announce;
mod flags;
mod handle;
mod idle;
mod leader;
mod lifecycle;
mod logs;
mod manifests;
mod metrics;
mod namespaces;
mod options;
mod probes;
mod shared;
mod signals;
mod task;
#[cfg(feature = "webhooks")]
mod webhooks;

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use clap::Parser;
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub use prometheus_client;
use prometheus_client::registry::Registry;
use tokio::sync::OnceCell;

pub use self::{
    flags::{Flags, Switch, bind_address, parse_args},
    handle::Handle,
    leader::{ConfigMapLock, LeaderElection, LeaseLock, Lock, LockRecord},
    lifecycle::Started,
    logs::{LogFormat, init_logs},
    manifests::ManifestOptions,
    options::{Connection, MetricsOptions, Namespaces, Options, WebhookOptions},
    shared::Addresses,
    task::TaskContext,
};
use self::{
    probes::{Check, Inquiry, Probe},
    task::{Task, Work},
};
pub use crate::serve::Certificate;
use crate::{
    Client, Error, Result,
    controller::{Controller, Rights},
};

/// Runs controllers, webhooks and tasks until the process is told to end.
///
/// Nothing is read, bound or started before [`run`](Self::run), which also reports any mistake in
/// the set-up.
#[must_use]
pub struct Manager {
    pub(crate) options: Options,
    client: OnceCell<Client>,
    further_clusters: BTreeMap<String, Client>,
    /// Each with the name of its cluster.
    pub(crate) controllers: Vec<(String, Controller)>,
    definitions: Vec<CustomResourceDefinition>,
    rights: Vec<Rights>,
    tasks: Vec<Task>,
    checks: Vec<Check>,
    registry: Registry,
    #[cfg(feature = "webhooks")]
    webhooks: Option<crate::webhook::Webhooks>,
}

#[derive(Parser)]
#[command(about = None, long_about = None)]
struct OnlyFlags {
    #[command(flatten)]
    flags: Flags,
}

impl Manager {
    /// Takes its settings from the command line's [`Flags`], and starts logging. Like any clap
    /// program it exits on `--help` or an unknown flag.
    pub async fn from_args() -> Result<Self> {
        Self::from_flags(&parse_args::<OnlyFlags>().flags)
    }

    /// As [`from_args`](Self::from_args), for a program that has flags of its own.
    pub fn from_flags(flags: &Flags) -> Result<Self> {
        flags.init_logs()?;
        Ok(Self::with_options(flags.options()?))
    }

    /// Connects as [`Options::connection`] says, and leaves logging alone.
    pub fn with_options(options: Options) -> Self {
        Self {
            options,
            client: OnceCell::new(),
            further_clusters: BTreeMap::new(),
            controllers: Vec::new(),
            definitions: Vec::new(),
            rights: Vec::new(),
            tasks: Vec::new(),
            checks: Vec::new(),
            registry: Registry::default(),
            #[cfg(feature = "webhooks")]
            webhooks: None,
        }
    }

    /// Uses this client and its cache, and leaves logging alone.
    pub fn new(client: Client, options: Options) -> Self {
        Self {
            client: client.into(),
            ..Self::with_options(options)
        }
    }

    /// Changes the settings, whatever the flags said.
    pub fn configure(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Names the Lease that `--leader-elect` uses, unless a flag or an option has named it.
    pub fn leader_election_id(mut self, name: impl Into<String>) -> Self {
        self.options.leader_election.id.get_or_insert(name.into());
        self
    }

    /// The client that controllers share, for declaring scopes and indexes before they start.
    /// The first call loads the kubeconfig. Leadership does not fence its writes.
    pub fn client(&self) -> impl Future<Output = Result<Client>> + Send {
        // A manager is not `Sync`, so a future that held on to `self` could not be spawned.
        let (client, options) = (&self.client, &self.options);
        async { client.get_or_try_init(|| options.connect()).await.cloned() }
    }

    /// Adds a controller. It keeps its caches warm on every replica, and reconciles on the leader.
    #[allow(
        clippy::should_implement_trait,
        reason = "a builder's step, not arithmetic"
    )]
    pub fn add(self, controller: Controller) -> Self {
        self.add_in("", controller)
    }

    /// Adds a further cluster under a name that is not empty. Its cache shows in metrics and
    /// probes, and catches up when this replica becomes the leader. Reach it from a reconcile or a
    /// task with [`Client::in_cluster`].
    pub fn cluster(mut self, name: impl Into<String>, client: Client) -> Self {
        self.further_clusters.insert(name.into(), client);
        self
    }

    /// Adds a controller of the objects in a further [`cluster`](Self::cluster).
    pub fn add_in(mut self, cluster: impl Into<String>, controller: Controller) -> Self {
        self.controllers.push((cluster.into(), controller));
        self
    }

    /// Runs `work` on every replica until it succeeds: an error or a panic starts it again after a
    /// delay. A shutdown waits for it, so it should end at [`TaskContext::stopping`].
    pub fn task<F, E>(
        self,
        name: &str,
        work: impl Fn(TaskContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Display,
    {
        self.push_task(name, false, Box::new(move |context| erased(work(context))))
    }

    /// As [`task`](Self::task), once in each term as the leader. Losing the Lease cancels it.
    pub fn leader_task<F, E>(
        self,
        name: &str,
        work: impl Fn(TaskContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Display,
    {
        self.push_task(name, true, Box::new(move |context| erased(work(context))))
    }

    /// Adds a check to `/healthz`. The kubelet restarts a container that fails it.
    pub fn liveness_check<F, E>(
        self,
        name: &str,
        check: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Display,
    {
        self.push_check(Probe::Liveness, name, Arc::new(move || erased(check())))
    }

    /// Adds a check to `/readyz`.
    pub fn readiness_check<F, E>(
        self,
        name: &str,
        check: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Display,
    {
        self.push_check(Probe::Readiness, name, Arc::new(move || erased(check())))
    }

    /// Adds your own metrics to `/metrics`.
    pub fn metrics(mut self, register: impl FnOnce(&mut Registry)) -> Self {
        register(&mut self.registry);
        self
    }

    /// Runs until SIGTERM or SIGINT, then shuts down in order. A second signal ends the process
    /// at once, with status 1. Whatever still runs, the process ends with status 0 five seconds
    /// after the shutdown's timeout and the webhooks' delay have both passed.
    ///
    /// Under the `manifests` subcommand it prints those instead.
    pub async fn run(self) -> Result<()> {
        let signalled = signals::listen(lifecycle::longest_stop(&self.options))
            .await
            .map_err(|error| Error::setup(format!("cannot listen for signals: {error}")))?;
        self.run_until(signalled.cancelled()).await
    }

    /// Runs until `stop` ends, then shuts down in order. It leaves signals alone.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        if let Some(chosen) = &self.options.print_manifests {
            return self.print_manifests(chosen);
        }
        let started = self.start().await?;
        started.shared.stopping.run_until_cancelled(stop).await;
        started.stop().await;
        Ok(())
    }

    fn push_task(mut self, name: &str, needs_leadership: bool, work: Work) -> Self {
        self.tasks.push(Task {
            name: name.to_owned(),
            needs_leadership,
            work,
        });
        self
    }

    fn push_check(mut self, probe: Probe, name: &str, run: Inquiry) -> Self {
        self.checks.push(Check {
            probe,
            name: name.to_owned(),
            run,
        });
        self
    }
}

/// What a user's task or check comes to.
type Outcome = BoxFuture<'static, Result<(), String>>;

fn erased<E: Display>(work: impl Future<Output = Result<(), E>> + Send + 'static) -> Outcome {
    work.map_err(|error| format!("{error:#}")).boxed()
}

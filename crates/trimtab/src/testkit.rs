//! Testing an operator on a real API server, behind the cargo feature `testkit`.
//!
//! This is all of `trimtab-testkit`, and [`Operator`]. `docs/testing.md` is the guide.

use std::{convert::Infallible, fmt::Display, time::Duration};

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
pub use trimtab_testkit::*;

use crate::{
    Client, Manager,
    manager::{Handle, ManifestOptions, Namespaces, Options, Started},
};

const PATIENCE: Duration = Duration::from_secs(60);

const NEEDS_OWN_PLANE: &str = "the operator reconciles a cluster-scoped kind, so tests that share \
    a control plane would act on each other's objects; give each `&ControlPlane::start().await?`";

/// What a test returns to use `?` on any error.
pub type TestResult<T = ()> = std::result::Result<T, crate::controller::BoxError>;

/// A manager that runs in a test, under exactly the roles in its own manifests. Dropping it stops it.
///
/// It caches, reconciles and admits only what is in a [`namespace`](Self::namespace) of its own, so
/// tests can share a control plane. One that reconciles a cluster-scoped kind cannot be kept apart
/// so: it covers the whole cluster, and needs a [`ControlPlane::start`] for each test. For
/// conversions or work across namespaces, start one too, and set [`Options::namespaces`] to `All`.
pub struct Operator {
    manager: Started,
    account: Account,
    client: Client,
    namespace: String,
}

impl Operator {
    /// Has `setup` add controllers, definitions and webhooks to a manager, as `main` does. Then
    /// installs its definitions, roles and webhooks, and starts it as the leader.
    pub async fn start(
        plane: &ControlPlane,
        setup: impl FnOnce(Manager) -> Manager,
    ) -> TestResult<Self> {
        Self::try_start(plane, async |manager| Ok::<_, Infallible>(setup(manager))).await
    }

    /// As [`start`](Self::start), for a `setup` that awaits or can fail.
    pub async fn try_start<E: Display>(
        plane: &ControlPlane,
        setup: impl AsyncFnOnce(Manager) -> std::result::Result<Manager, E>,
    ) -> TestResult<Self> {
        let namespace = plane.namespace().await?;
        let account = plane.account(&namespace, &namespace).await?;
        let mut options = Options {
            namespaces: Namespaces::Named(vec![namespace.clone()]),
            ..Options::default()
        };
        options.leader_election.enabled = true;
        options.leader_election.id = Some(namespace.clone());
        options.leader_election.namespace = Some(namespace.clone());
        options.webhooks.shutdown_delay = Duration::ZERO;
        let manager = Manager::new(Client::new(account.proxy().config())?, options);
        let mut manager = setup(manager).await.map_err(|error| format!("{error:#}"))?;
        let mut controllers = manager.controllers.iter().map(|(_, it)| it);
        if keeps_to(&manager, &namespace) && controllers.any(|it| it.is_of_cluster_scoped_kind()) {
            if plane.is_shared() {
                return Err(NEEDS_OWN_PLANE.into());
            }
            manager.options.namespaces = Namespaces::All;
        }
        Self::launch(plane, manager, account, namespace).await
    }

    async fn launch(
        plane: &ControlPlane,
        mut manager: Manager,
        mut account: Account,
        namespace: String,
    ) -> TestResult<Self> {
        let (manifests, is_confined) = manifests_for(&mut manager, &namespace)?;
        let mut webhooks = plane.install_for_local_run(&manifests).await?;
        account.refresh().await?;
        #[cfg(feature = "webhooks")]
        if !webhooks.is_empty() {
            let server = &mut manager.options.webhooks.server;
            server.address = (std::net::Ipv4Addr::LOCALHOST, 0).into();
            server.certificate = crate::webhook::Certificate::in_folder(plane.webhook_cert_dir()?);
        }
        let manager = manager.start().await?;
        if let Some(address) = manager.addresses().webhooks {
            if is_confined {
                webhooks.iter_mut().for_each(|it| confine(it, &namespace));
            }
            plane.register_webhooks(address.port(), &webhooks).await?;
        }
        eventually("the operator leads", async || manager.is_leader(), |it| *it).await;
        let client = Client::new(plane.config())?.live();
        Ok(Self {
            client: client.default_namespace(namespace.as_str()),
            manager,
            account,
            namespace,
        })
    }

    /// The test's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The administrator's client. It reads from the server, and bare names are in the test's
    /// namespace.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The running manager.
    pub fn manager(&self) -> &Handle {
        &self.manager
    }

    /// What the manager's requests go through, for counting them and for faults.
    pub fn proxy(&self) -> &Proxy {
        self.account.proxy()
    }

    /// The rights that it has been refused, and those that it has not used.
    pub fn audit(&self) -> Audit {
        self.account.audit()
    }

    /// Waits until the controllers have dealt with all that was written; see [`Handle::idle`].
    ///
    /// # Panics
    /// As soon as the operator is refused a right that it has not declared, or after a minute.
    pub async fn idle(&self) {
        let refused = async {
            while self.audit().missing.is_empty() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let is_in_time = tokio::select! {
            outcome = timeout(PATIENCE, self.manager.idle()) => outcome.is_ok(),
            () = refused => true,
        };
        let missing = self.audit().missing;
        assert!(
            missing.is_empty(),
            "the operator lacks the rights to {missing:#?}\nDeclare them on its controller, with \
             `reads`, `writes`, `applies`, `prunes`, `writes_status`, `records_events` or `needs`."
        );
        assert!(is_in_time, "the controllers were busy for {PATIENCE:?}");
    }

    /// Waits until the controllers are [idle](Self::idle), and checks that the test has made them
    /// use all that they declare.
    ///
    /// # Panics
    /// If a right is missing or unused, naming it.
    pub async fn assert_least_rights(&self) {
        self.idle().await;
        // Events are written in the background.
        let (claim, audit) = ("no right is missing or unused", async || self.audit());
        eventually(claim, audit, |audit| *audit == Audit::default()).await;
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        // A test that fails by `?` does not panic. The harness shows this only for one that fails.
        let (controllers, missing) = (self.manager.controllers(), self.audit().missing);
        if std::thread::panicking() || controllers.values().any(|it| it.last_error.is_some()) {
            eprintln!("The operator's controllers: {controllers:#?}\nRights refused: {missing:?}");
        }
    }
}

fn keeps_to(manager: &Manager, namespace: &str) -> bool {
    matches!(&manager.options.namespaces, Namespaces::Named(names) if *names == [namespace])
}

/// The manifests as they would be deployed, and whether the manager keeps to `namespace`.
fn manifests_for(manager: &mut Manager, namespace: &str) -> crate::Result<(Vec<Value>, bool)> {
    let chosen = ManifestOptions {
        name: Some(namespace.to_owned()),
        namespace: Some(namespace.to_owned()),
        no_metrics: true,
        ..ManifestOptions::default()
    };
    let cached = manager.options.namespaces.clone();
    let is_confined = keeps_to(manager, namespace);
    if is_confined {
        manager.options.namespaces = Namespaces::All;
    }
    let mut manifests = manager.manifests(&chosen)?;
    manager.options.namespaces = cached;
    for object in &mut manifests {
        if object["metadata"]["name"] == namespace {
            object["metadata"]["labels"][TEST_LABEL] = "".into();
        }
    }
    Ok((manifests, is_confined))
}

/// Keeps a webhook configuration from judging other tests' objects.
fn confine(configuration: &mut Value, namespace: &str) {
    let webhooks = configuration.get_mut("webhooks");
    for webhook in webhooks.and_then(Value::as_array_mut).into_iter().flatten() {
        webhook["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] =
            json!(namespace);
    }
}

//! The order in which a manager's parts start and stop.

use std::{ops::Deref, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

#[cfg(feature = "webhooks")]
use super::webhooks::Serving;
use super::{
    Addresses, Handle, Manager, Namespaces, Options, leader::Elector, metrics, namespaces,
    options::check_name, probes::Probes, shared::Shared,
};
use crate::{
    Error, Result,
    controller::Term,
    serve::{CertMetrics, Server},
};

/// How long controllers are held back for the first attempt at the lock.
const FIRST_CAMPAIGN: Duration = Duration::from_secs(1);

/// How long a scrape or a probe in progress may hold up the exit.
const LAST_SCRAPE: Duration = Duration::from_secs(1);

/// Covers the lock's release, the last webhook calls and the last scrape.
const LAST_STEPS: Duration = Duration::from_secs(5);

/// A running manager, which is also its [`Handle`]. Dropping it ends everything at once, as a
/// crash would: the Lease is left to expire.
#[must_use]
pub struct Started {
    handle: Handle,
    shutdown_timeout: Duration,
    tasks: JoinSet<()>,
    election: Option<AbortOnDropHandle<()>>,
    resign: CancellationToken,
    _following_namespaces: Option<AbortOnDropHandle<()>>,
    servers: [Option<Server>; 2],
    #[cfg(feature = "webhooks")]
    webhooks: Option<Serving>,
}

impl Manager {
    /// Starts everything in the background, and leaves signals alone. It waits neither for caches
    /// nor for leadership.
    pub async fn start(self) -> Result<Started> {
        if self.options.print_manifests.is_some() {
            let problem = "only a program that calls `run` or `run_until` can print its manifests";
            return Err(Error::setup(problem));
        }
        let client = self.client().await?;
        let Self {
            options,
            mut registry,
            ..
        } = self;
        if self.further_clusters.contains_key("") {
            return Err(Error::setup("a further cluster needs a name"));
        }
        let election = &options.leader_election;
        let elector = election
            .enabled
            .then(|| Elector::new(client.api(), election))
            .transpose()?;
        let shared = Arc::new(Shared::new(client, self.further_clusters));

        // Before anything can read, or a watch might span the whole cluster.
        let following_namespaces = match &options.namespaces {
            Namespaces::All => None,
            Namespaces::Named(names) => {
                names
                    .iter()
                    .try_for_each(|name| check_name("a namespace", name))?;
                shared.client.cache().set_namespaces(names);
                None
            }
            Namespaces::Matching(query) => Some(spawn(namespaces::follow(shared.clone(), query))),
        };

        let (mut addresses, mut certificates) = (Addresses::default(), None);
        #[cfg(feature = "webhooks")]
        let webhooks = Serving::start(self.webhooks, &options.webhooks, &shared.client).await?;
        #[cfg(feature = "webhooks")]
        if let Some(Serving { server, .. }) = &webhooks {
            server.register_metrics(&mut registry);
            certificates = Some(server.cert_metrics.clone());
            addresses.webhooks = Some(server.local_addr());
        }
        let certificates = certificates.get_or_insert_with(|| {
            let own = CertMetrics::default();
            own.register(&mut registry);
            own
        });
        let metrics = metrics::serve(&shared, &options, registry, certificates)?;
        let probes = Probes::new(
            shared.clone(),
            &options,
            self.checks,
            addresses.webhooks.is_some(),
        )?;
        let probes = probes.serve(options.probe_address)?;
        addresses.metrics = metrics.as_ref().map(Server::local_addr);
        addresses.probes = probes.as_ref().map(Server::local_addr);

        let mut started = Started {
            handle: Handle {
                shared: shared.clone(),
            },
            shutdown_timeout: options.shutdown_timeout,
            tasks: JoinSet::new(),
            election: None,
            resign: CancellationToken::new(),
            _following_namespaces: following_namespaces,
            servers: [probes, metrics],
            #[cfg(feature = "webhooks")]
            webhooks,
        };
        started.campaign(elector).await;
        let mut controllers = self.controllers.into_iter();
        if let Err(error) =
            controllers.try_for_each(|(cluster, controller)| shared.add(&cluster, controller))
        {
            started.step_down().await;
            return Err(error);
        }
        shared.addresses.get_or_init(|| addresses);
        for task in self.tasks {
            started.tasks.spawn(task.run(started.handle.clone()));
        }
        Ok(started)
    }
}

impl Started {
    /// Shuts down in order: readiness fails, no new work begins, running work finishes or is
    /// cancelled at the timeout, the Lease is released, and the webhooks stop after their delay.
    pub async fn stop(mut self) {
        tracing::info!("shutting down");
        #[cfg(feature = "webhooks")]
        let began = tokio::time::Instant::now();
        self.step_down().await;
        // Last, because the work's own writes may need them.
        #[cfg(feature = "webhooks")]
        if let Some(webhooks) = self.webhooks.take() {
            webhooks.stop(began).await;
        }
        let servers = self.servers.iter_mut().filter_map(Option::take);
        let _ = timeout(LAST_SCRAPE, join_all(servers.map(Server::shutdown))).await;
        tracing::info!("stopped");
    }

    async fn step_down(&mut self) {
        self.shut_down();
        self.finish_work().await;
        self.resign.cancel();
        if let Some(election) = self.election.take()
            && let Err(error) = election.await
        {
            tracing::warn!(%error, "leader election ended without a release");
        }
    }

    async fn campaign(&mut self, elector: Option<Elector>) {
        let Some(elector) = elector else {
            self.shared.term.send_replace(Some(Term::unelected()));
            return;
        };
        let tried = CancellationToken::new();
        self.election = Some(spawn(elector.run(
            self.shared.clone(),
            tried.clone(),
            self.resign.clone(),
        )));
        // Winning just after the caches have begun to load would load them twice.
        let _ = timeout(FIRST_CAMPAIGN, tried.cancelled()).await;
    }

    async fn finish_work(&mut self) {
        let controllers = self.shared.controllers();
        let drained = async {
            join_all(controllers.values().map(|controller| controller.drain())).await;
            while self.tasks.join_next().await.is_some() {}
        };
        if timeout(self.shutdown_timeout, drained).await.is_err() {
            tracing::warn!(timeout = ?self.shutdown_timeout, "cancelling work that outlasted the shutdown");
        }
        self.cancel_work();
    }

    fn cancel_work(&mut self) {
        self.shared.end_term();
        self.tasks.abort_all();
        let controllers = std::mem::take(&mut *self.shared.controllers.lock());
        drop(controllers);
    }
}

impl Deref for Started {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.shut_down();
        self.cancel_work();
    }
}

/// How long [`Started::stop`] can take on a runtime that is not blocked.
pub(super) fn longest_stop(options: &Options) -> Duration {
    let waiting = options
        .shutdown_timeout
        .max(options.webhooks.shutdown_delay);
    waiting.saturating_add(LAST_STEPS)
}

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}

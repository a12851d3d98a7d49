//! Starting a controller, looking at it, and stopping it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream::BoxStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Engine, metrics::Listing, worker};
use crate::{
    Client,
    controller::{
        Cause, Controller, Gate, Key, Metrics, RunReport, Term,
        builder::{Work, handler::Failure},
        schedule::Schedule,
        source::{Follower, mapping, reconciled},
    },
    sync::Mutex,
};

/// A controller that has been started. Dropping this stops it.
#[must_use = "dropping it stops the controller"]
pub struct Running {
    pub(super) engine: Arc<Engine>,
    tasks: TaskTracker,
    stop: CancellationToken,
    drain: CancellationToken,
    listing: Mutex<Option<Listing>>,
}

/// How a controller is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Whether it has loaded its kind, and those that it owns or watches, optional ones excepted.
    pub synced: bool,
    /// Each kind that it has yet to load, and why, if that is known.
    pub waiting_for: Vec<String>,
    /// Whether it waits only for kinds that the server does not have, such as a missing CRD.
    pub lacks_definitions: bool,
    /// The latest thing that went wrong, in a run or a watch. It may have healed since.
    pub last_error: Option<String>,
    /// The age of the oldest run in progress.
    pub longest_running: Option<Duration>,
    /// How many keys it knows.
    pub keys: usize,
    /// How many of them wait for a worker.
    pub queued: usize,
    /// How many are running.
    pub running: usize,
}

impl Controller {
    /// Runs the controller on its own, with no election and no metrics endpoint. It needs a Tokio
    /// runtime.
    pub fn start(self, client: &Client) -> Running {
        self.start_with(
            client.clone(),
            Term::unelected().into_gate(),
            Metrics::default(),
        )
    }

    pub(crate) fn start_with(self, client: Client, gate: Gate, metrics: Metrics) -> Running {
        let Self { spec, work, inputs } = self;
        let (series, listing) = metrics.series(&spec.name);
        series.workers.set(spec.workers as i64);
        let engine = Arc::new(Engine {
            client: client.field_manager(spec.name.clone()),
            schedule: Mutex::new(Schedule::new(spec.rules.clone())),
            spec,
            work,
            gate,
            series,
            health: Mutex::default(),
            history: Mutex::default(),
            shared: Mutex::default(),
            claim: Default::default(),
            deletions: Default::default(),
            runs: 0.into(),
            work_is_ready: Default::default(),
            timers_changed: Default::default(),
            calmed: Default::default(),
        });
        let running = Running {
            engine: engine.clone(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            drain: CancellationToken::new(),
            listing: Mutex::new(Some(listing)),
        };
        if let Work::Objects(source, _) = &engine.work {
            let follower = Follower::new(&engine, (**source).clone(), 0);
            running.spawn(|engine| reconciled::follow(engine, follower));
        }
        for (number, (source, target)) in (1..).zip(inputs.routes) {
            let follower = Follower::new(&engine, source, number);
            running.spawn(|engine| mapping::follow_related(engine, follower, target));
        }
        for stream in inputs.streams {
            running.spawn(|engine| follow_stream(engine, stream));
        }
        if let Some(period) = engine.spec.rules.resync {
            running.spawn(|engine| resync(engine, period));
        }
        running.spawn(async |engine| engine.keep_time().await);
        let (drain, stop) = (running.drain.clone(), running.stop.clone());
        running
            .tasks
            .spawn(worker::serve_terms(engine, drain, stop));
        running.tasks.close();
        running
    }
}

async fn follow_stream(engine: Arc<Engine>, mut keys: BoxStream<'static, Key>) {
    let follow = async {
        while let Some(key) = keys.next().await {
            engine.signal(&key, Cause::Stream.into());
            tokio::task::coop::consume_budget().await;
        }
    };
    if let Err(payload) = AssertUnwindSafe(follow).catch_unwind().await {
        engine.report(format!(
            "a stream of triggers {}",
            Failure::of_panic(payload)
        ));
    }
}

async fn resync(engine: Arc<Engine>, period: Duration) {
    loop {
        tokio::time::sleep_until(crate::cache::next_resync(period)).await;
        engine.update(|schedule, now| schedule.signal_all(Cause::Resync, now));
    }
}

impl Running {
    fn spawn<F>(&self, task: impl FnOnce(Arc<Engine>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let task = task(self.engine.clone());
        self.tasks
            .spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// The controller's name.
    pub fn name(&self) -> &str {
        &self.engine.spec.name
    }

    pub(crate) fn runs_begun(&self) -> u64 {
        self.engine.runs.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.engine.spec.timeout
    }

    /// How it is doing just now.
    pub fn status(&self) -> Status {
        let (waiting_for, lacks_definitions, last_error) = {
            let health = self.engine.health.lock();
            let loading: Vec<_> = health.loading.iter().map(|(_, it)| it.clone()).collect();
            let is_undefined = |(number, _): &(usize, String)| health.undefined.contains(number);
            let lacks_definitions = !loading.is_empty() && health.loading.iter().all(is_undefined);
            (loading, lacks_definitions, health.last_error.clone())
        };
        let schedule = self.engine.schedule.lock();
        Status {
            synced: waiting_for.is_empty(),
            waiting_for,
            lacks_definitions,
            last_error,
            longest_running: schedule.runs().min().map(|since| since.elapsed()),
            keys: schedule.keys(),
            queued: schedule.ready(),
            running: schedule.runs().len(),
        }
    }

    /// The runs of one key among the controller's latest 256, oldest first. `key` is
    /// `namespace/name`, a cluster-scoped object's name, or a custom key's `Debug` output.
    pub fn history(&self, key: &str) -> Vec<RunReport> {
        let history = self.engine.history.lock();
        history
            .reports()
            .filter(|it| it.key == key)
            .cloned()
            .collect()
    }

    /// The controller's latest 256 runs, oldest first.
    pub fn recent_runs(&self) -> Vec<RunReport> {
        self.engine.history.lock().reports().cloned().collect()
    }

    /// Waits until it is synced, and no key runs or waits for a worker. Timers do not count, nor
    /// do changes that the watch has yet to bring.
    pub async fn idle(&self) {
        self.until(|status| status.synced && status.queued + status.running == 0)
            .await;
    }

    /// Starts no further run, and waits for those in progress. They can still read and write.
    pub async fn drain(&self) {
        self.drain.cancel();
        self.until(|status| status.running == 0).await;
    }

    /// Cancels the runs in progress, and waits until the controller has let go of its
    /// keys, and of the watches that nobody else follows. To let runs finish, [`drain`](Self::drain) first.
    pub async fn stop(&self) {
        self.cancel();
        self.tasks.wait().await;
        self.release();
    }

    fn cancel(&self) {
        self.engine.client.cache().forget_use_of_followed();
        self.stop.cancel();
    }

    fn release(&self) {
        self.engine.update(|schedule, _| schedule.clear());
        self.engine.client.cache().drop_idle_watches();
        self.engine.shared.lock().clear();
        self.listing.lock().take();
    }

    async fn until(&self, holds: impl Fn(&Status) -> bool) {
        loop {
            let calmed = self.engine.calmed.notified();
            if holds(&self.status()) || self.stop.run_until_cancelled(calmed).await.is_none() {
                return;
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let is_released = self.listing.get_mut().is_none();
        if !is_released {
            self.cancel();
            self.release();
        }
    }
}

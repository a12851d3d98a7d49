//! What the tasks of one running controller share.

pub(super) mod gate;
pub(super) mod history;
#[cfg(test)]
mod interleavings;
pub(super) mod metrics;
pub(super) mod run;
pub(super) mod running;
mod worker;

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};
use trimtab_query::Kind;

use self::{history::History, metrics::Series};
use super::{
    Gate, Key,
    builder::{Spec, Work},
    context::Extension,
    finalizer::{deletions::Deletions, strays::Claim},
    schedule::{
        Schedule,
        echoes::{Mark, Signal},
        queue::Priority,
    },
};
use crate::{Client, client::Written, sync::Mutex};

const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Engine {
    pub(super) spec: Spec,
    pub(super) work: Work,
    pub(super) client: Client,
    pub(super) gate: Gate,
    pub(super) series: Series,
    pub(super) schedule: Mutex<Schedule>,
    pub(super) health: Mutex<Health>,
    history: Mutex<History>,
    pub(super) shared: Mutex<Vec<Extension>>,
    /// Set before the first run, if an object with a finalizer can stop matching.
    pub(super) claim: OnceLock<Claim>,
    pub(super) deletions: Deletions,
    pub(super) runs: AtomicU64,
    pub(super) work_is_ready: Notify,
    pub(super) timers_changed: Notify,
    /// Tells those who wait for the controller to be idle or drained to look again.
    pub(super) calmed: Notify,
}

#[derive(Default)]
pub(super) struct Health {
    /// The watches that have yet to load, by their number, each with its latest trouble.
    pub(super) loading: Vec<(usize, String)>,
    /// The numbers of the watches whose latest trouble is that the server lacks their kind.
    pub(super) undefined: std::collections::BTreeSet<usize>,
    pub(super) last_error: Option<String>,
}

impl Engine {
    /// Every change of the schedule goes through here, so that nobody who waits is forgotten.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Schedule, Instant) -> T) -> T {
        let mut schedule = self.schedule.lock();
        let (was_ready, was_due) = (schedule.ready(), schedule.queue.next_due());
        let result = change(&mut schedule, Instant::now());
        let (ready, running) = (schedule.ready(), schedule.runs().len());
        let due = schedule.queue.next_due();
        for priority in [Priority::Fresh, Priority::Backlog] {
            self.series.depth[priority as usize].set(schedule.queue.ready(priority) as i64);
        }
        self.series.active.set(running as i64);
        drop(schedule);
        if ready > was_ready {
            self.series.adds.inc_by((ready - was_ready) as u64);
        }
        if ready > 0 && running < self.spec.workers {
            self.work_is_ready.notify_one();
        }
        if due.is_some_and(|due| was_due.is_none_or(|was_due| due < was_due)) {
            self.timers_changed.notify_one();
        }
        if running == 0 {
            self.calmed.notify_waiters();
        }
        result
    }

    pub(super) fn signal(&self, key: &Key, signal: Signal) {
        self.update(|schedule, now| schedule.signal(key, signal, now));
    }

    /// Notes a write by a run that had these `causes`. They are looked up only now, because the
    /// echo of another key's write may have overtaken that write's reply.
    pub(super) fn expect(&self, written: &Written<'_>, writer: &Key, causes: &[Option<Mark>]) {
        let echoes = &mut self.schedule.lock().echoes;
        let depth = echoes.depth_of(causes).saturating_add(1);
        for mark in Mark::of_write(written).into_iter().flatten() {
            echoes.expect(mark, writer, depth, false);
        }
    }

    pub(super) fn next_run_id(&self) -> u64 {
        self.runs.fetch_add(1, Relaxed) + 1
    }

    /// Whether objects of `kind`, in any version, are what this controller reconciles.
    pub(super) fn reconciles(&self, kind: &Kind) -> bool {
        matches!(&self.work, Work::Objects(own, _)
            if own.kind.eq_ignore_version(kind))
    }

    pub(super) fn is_leading(&self) -> bool {
        let term = self.gate.borrow();
        term.as_ref().is_some_and(|term| !term.ended.is_cancelled())
    }

    /// Reports trouble outside a run. Trouble that repeats is logged once.
    pub(super) fn report(&self, error: String) {
        let mut health = self.health.lock();
        if health.last_error.as_ref() != Some(&error) {
            tracing::warn!(controller = %self.spec.name, "{error}");
            health.last_error = Some(error);
        }
    }

    /// Releases timers as they fall due, and keeps the gauges of running work fresh.
    pub(super) async fn keep_time(&self) {
        loop {
            let next = self.update(|schedule, now| {
                let ages = || schedule.runs().map(|since| (now - since).as_secs_f64());
                self.series
                    .unfinished
                    .set(ages().fold(0.0, |sum, age| sum + age));
                self.series.longest.set(ages().fold(0.0, f64::max));
                let refresh = now + GAUGE_INTERVAL;
                let due = schedule.queue.release_due(now);
                due.map_or(refresh, |due| due.min(refresh))
            });
            let _ = tokio::time::timeout_at(next, self.timers_changed.notified()).await;
        }
    }
}

//! Controllers' metrics, under the names that controller-runtime gives them.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use crate::controller::Cause;

type Labels = Vec<(&'static str, String)>;
type Of<M> = Family<Labels, M, fn() -> M>;
type Seconds = Gauge<f64, AtomicU64>;

const RUN_BUCKETS: [f64; 40] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9,
    1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0,
    25.0, 30.0, 40.0, 50.0, 60.0,
];

fn run_histogram() -> Histogram {
    Histogram::new(RUN_BUCKETS)
}

/// Parsed, because multiplying by ten drifts off the round bounds that dashboards name.
fn queue_histogram() -> Histogram {
    Histogram::new((-8..=3).filter_map(|power| format!("1e{power}").parse().ok()))
}

/// Declares each family once: its field, type, constructor, name and help.
macro_rules! families {
    ($($field:ident: $metric:ty = $make:expr, $name:literal, $help:literal;)*) => {
        /// The metric families of any number of controllers. Clones share them.
        #[derive(Clone)]
        pub(crate) struct Metrics {
            $($field: Of<$metric>,)*
        }

        impl Default for Metrics {
            fn default() -> Self {
                Self { $($field: Family::new_with_constructor($make),)* }
            }
        }

        impl Metrics {
            pub(crate) fn register(&self, registry: &mut Registry) {
                $(registry.register($name, $help, self.$field.clone());)*
            }
        }
    };
}

families! {
    results: Counter = Counter::default,
        "controller_runtime_reconcile", "Runs, by how they ended";
    errors: Counter = Counter::default,
        "controller_runtime_reconcile_errors", "Runs that failed or gave up";
    given_up: Counter = Counter::default,
        "controller_runtime_terminal_reconcile_errors", "Runs that gave up";
    panics: Counter = Counter::default,
        "controller_runtime_reconcile_panics", "Runs that panicked";
    timeouts: Counter = Counter::default,
        "controller_runtime_reconcile_timeouts", "Runs that timed out";
    run_time: Histogram = run_histogram,
        "controller_runtime_reconcile_time_seconds", "How long runs took";
    workers: Gauge = Gauge::default,
        "controller_runtime_max_concurrent_reconciles", "How many runs may overlap";
    active: Gauge = Gauge::default,
        "controller_runtime_active_workers", "Runs in progress";
    depth: Gauge = Gauge::default,
        "workqueue_depth", "Keys that wait for a worker";
    adds: Counter = Counter::default,
        "workqueue_adds", "Keys that became ready to run";
    retries: Counter = Counter::default,
        "workqueue_retries", "Runs that asked for another";
    queue_time: Histogram = queue_histogram,
        "workqueue_queue_duration_seconds", "How long keys waited for a worker";
    work_time: Histogram = queue_histogram,
        "workqueue_work_duration_seconds", "How long keys kept a worker";
    unfinished: Seconds = Seconds::default,
        "workqueue_unfinished_work_seconds", "The summed age of the runs in progress";
    longest: Seconds = Seconds::default,
        "workqueue_longest_running_processor_seconds", "The age of the oldest run in progress";
    triggers: Counter = Counter::default,
        "trimtab_reconcile_triggers", "The reasons that runs were given, by cause";
    slowed: Counter = Counter::default,
        "trimtab_reconcile_self_triggered", "Runs that were slowed because a loop only feeds itself";
}

/// One controller's series, looked up once.
pub(in crate::controller) struct Series {
    pub(super) succeeded: Counter,
    pub(in crate::controller) failed: Counter,
    pub(super) requeued: Counter,
    pub(super) requeued_after: Counter,
    pub(super) errors: Counter,
    pub(super) given_up: Counter,
    pub(super) panics: Counter,
    pub(super) timeouts: Counter,
    pub(super) run_time: Histogram,
    pub(in crate::controller) workers: Gauge,
    pub(super) active: Gauge,
    /// By priority.
    pub(in crate::controller) depth: [Gauge; 2],
    pub(super) adds: Counter,
    pub(in crate::controller) retries: Counter,
    pub(super) queue_time: Histogram,
    pub(super) work_time: Histogram,
    pub(super) unfinished: Seconds,
    pub(super) longest: Seconds,
    /// By cause.
    pub(in crate::controller) triggers: [Counter; Cause::ALL.len()],
    pub(super) slowed: Counter,
}

/// Takes a controller's series out of their families when it is dropped.
#[derive(Default)]
pub(super) struct Listing(Vec<Box<dyn FnOnce() + Send + Sync>>);

impl Listing {
    fn add<M>(&mut self, family: &Of<M>, labels: &[(&'static str, &str)]) -> M
    where
        M: Clone + Send + Sync + 'static,
    {
        let labels: Labels = labels.iter().map(|&(key, it)| (key, it.into())).collect();
        let (metric, family) = (family.get_or_create_owned(&labels), family.clone());
        self.0.push(Box::new(move || {
            family.remove(&labels);
        }));
        metric
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|remove| remove());
    }
}

impl Metrics {
    pub(super) fn series(&self, name: &str) -> (Series, Listing) {
        let (own, queue) = (("controller", name), ("name", name));
        let mut all = Listing::default();
        let series = Series {
            succeeded: all.add(&self.results, &[own, ("result", "success")]),
            failed: all.add(&self.results, &[own, ("result", "error")]),
            requeued: all.add(&self.results, &[own, ("result", "requeue")]),
            requeued_after: all.add(&self.results, &[own, ("result", "requeue_after")]),
            errors: all.add(&self.errors, &[own]),
            given_up: all.add(&self.given_up, &[own]),
            panics: all.add(&self.panics, &[own]),
            timeouts: all.add(&self.timeouts, &[own]),
            run_time: all.add(&self.run_time, &[own]),
            workers: all.add(&self.workers, &[own]),
            active: all.add(&self.active, &[own]),
            depth: ["0", "-100"].map(|it| all.add(&self.depth, &[own, queue, ("priority", it)])),
            adds: all.add(&self.adds, &[own, queue]),
            retries: all.add(&self.retries, &[own, queue]),
            queue_time: all.add(&self.queue_time, &[own, queue]),
            work_time: all.add(&self.work_time, &[own, queue]),
            unfinished: all.add(&self.unfinished, &[own, queue]),
            longest: all.add(&self.longest, &[own, queue]),
            triggers: Cause::ALL.map(|it| all.add(&self.triggers, &[own, ("cause", it.as_str())])),
            slowed: all.add(&self.slowed, &[own]),
        };
        (series, all)
    }
}

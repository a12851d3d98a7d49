//! controller-runtime's webhook metrics.

use std::time::Instant;

use http::StatusCode;
use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

const LATENCY_BUCKETS: [f64; 12] = [
    1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3,
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ByPath {
    webhook: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ByCode {
    code: u16,
    webhook: String,
}

#[derive(Clone, Debug)]
pub(super) struct Metrics {
    latency: Family<ByPath, Histogram>,
    requests: Family<ByCode, Counter>,
    in_flight: Family<ByPath, Gauge>,
    pub(super) panics: Counter,
    pub(super) conversion_panics: Counter,
}

impl Metrics {
    pub(super) fn new() -> Self {
        Self {
            latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS)),
            requests: Family::default(),
            in_flight: Family::default(),
            panics: Counter::default(),
            conversion_panics: Counter::default(),
        }
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let metrics = self.clone();
        let registry = registry.sub_registry_with_prefix("controller_runtime");
        let help = "Time taken to answer a review";
        registry.register("webhook_latency_seconds", help, metrics.latency);
        let help = "Reviews answered, by HTTP status";
        registry.register("webhook_requests", help, metrics.requests);
        let help = "Reviews being answered";
        registry.register("webhook_requests_in_flight", help, metrics.in_flight);
        let help = "Panics of admission handlers";
        registry.register("webhook_panics", help, metrics.panics);
        let help = "Panics of conversions";
        registry.register("conversion_webhook_panics", help, metrics.conversion_panics);
    }

    /// Starts the path's series at zero.
    pub(super) fn of_path(&self, path: &str) -> PathMetrics {
        let labels = ByPath {
            webhook: path.to_owned(),
        };
        let [successes, _errors] = [StatusCode::OK, StatusCode::INTERNAL_SERVER_ERROR]
            .map(|status| self.requests_of(path, status));
        PathMetrics {
            path: path.to_owned(),
            latency: self.latency.get_or_create_owned(&labels),
            in_flight: self.in_flight.get_or_create_owned(&labels),
            successes,
            all: self.clone(),
        }
    }

    fn requests_of(&self, path: &str, status: StatusCode) -> Counter {
        self.requests.get_or_create_owned(&ByCode {
            code: status.as_u16(),
            webhook: path.to_owned(),
        })
    }
}

/// One path's series, looked up once.
pub(super) struct PathMetrics {
    path: String,
    latency: Histogram,
    in_flight: Gauge,
    successes: Counter,
    all: Metrics,
}

impl PathMetrics {
    pub(super) fn begin(&self) -> InFlight<'_> {
        self.in_flight.inc();
        InFlight {
            metrics: self,
            since: Instant::now(),
            status: StatusCode::GATEWAY_TIMEOUT,
        }
    }
}

/// Records a request when dropped. One that the API server gave up on counts as a 504.
pub(super) struct InFlight<'a> {
    metrics: &'a PathMetrics,
    since: Instant,
    status: StatusCode,
}

impl InFlight<'_> {
    pub(super) fn finish(mut self, status: StatusCode) {
        self.status = status;
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let metrics = self.metrics;
        match self.status {
            StatusCode::OK => metrics.successes.inc(),
            status => metrics.all.requests_of(&metrics.path, status).inc(),
        };
        metrics.latency.observe(self.since.elapsed().as_secs_f64());
        metrics.in_flight.dec();
    }
}

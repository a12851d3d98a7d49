//! Metrics of leadership, requests and caches. No label holds a namespace or an object's name.

use std::{collections::BTreeMap, fmt, sync::Arc, time::UNIX_EPOCH};

use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::MetricType::{self, Counter, Gauge},
};
use trimtab_store::DecodeStats;

use super::table::{Labels, family};
use crate::{
    cache::{KindStatus, WatchState},
    manager::shared::Shared,
};

type Column<T> = ((MetricType, &'static str, &'static str), fn(&T) -> f64);

const PER_KIND: &[Column<KindStatus>] = &[
    (
        (Gauge, "trimtab_cache_objects", "Cached objects."),
        |kind| kind.objects as f64,
    ),
    (
        (
            Gauge,
            "trimtab_cache_bytes",
            "The stored size of cached objects.",
        ),
        |kind| kind.bytes as f64,
    ),
    (
        (Gauge, "trimtab_cache_indexes", "Indexes in use."),
        |kind| kind.indexes.len() as f64,
    ),
    (
        (
            Counter,
            "trimtab_cache_indexed_queries",
            "Queries that indexes answered.",
        ),
        |kind| kind.indexed_queries as f64,
    ),
    (
        (
            Counter,
            "trimtab_cache_scanning_queries",
            "Queries that had to read objects.",
        ),
        |kind| kind.scanning_queries as f64,
    ),
    (
        (
            Counter,
            "trimtab_cache_undecodable",
            "Times that an object did not fit its reader.",
        ),
        |kind| kind.failed_decodes as f64,
    ),
    (
        (
            Counter,
            "trimtab_cache_relists",
            "Lists after a watch's first.",
        ),
        |kind| kind.relists as f64,
    ),
    (
        (
            Gauge,
            "trimtab_cache_last_contact_timestamp_seconds",
            "When the server last sent anything, in Unix time.",
        ),
        |kind| {
            let since_epoch = kind
                .last_contact
                .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
            since_epoch.unwrap_or_default().as_secs_f64()
        },
    ),
];

const PER_CLUSTER: &[Column<DecodeStats>] = &[
    (
        (
            Counter,
            "trimtab_cache_decode_hits",
            "Decodes answered from memory.",
        ),
        |stats| stats.hits as f64,
    ),
    (
        (
            Counter,
            "trimtab_cache_decode_misses",
            "Decodes of stored bytes.",
        ),
        |stats| stats.misses as f64,
    ),
    (
        (
            Gauge,
            "trimtab_cache_decoded_bytes",
            "The estimated size of decoded objects.",
        ),
        |stats| stats.bytes as f64,
    ),
];

const WATCH_STATES: [(WatchState, &str); 4] = [
    (WatchState::Loading, "loading"),
    (WatchState::Synced, "synced"),
    (WatchState::Reconnecting, "reconnecting"),
    (WatchState::Failed, "failed"),
];

pub(super) struct State {
    pub(super) shared: Arc<Shared>,
    /// The lock's name, if there is an election.
    pub(super) lock: Option<String>,
}

impl Collector for State {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let leads = f64::from(self.shared.is_leader());
        let rows = self.lock.clone().map(|lock| (vec![("name", lock)], leads));
        family(
            &mut encoder,
            (
                Gauge,
                "leader_election_master_status",
                "1 on the leader, 0 on a standby.",
            ),
            rows,
        )?;
        family(
            &mut encoder,
            (
                Counter,
                "rest_client_requests",
                "Requests to the API server.",
            ),
            self.requests(),
        )?;
        self.encode_caches(&mut encoder)
    }
}

impl State {
    /// Summed, because two clusters may have one host.
    fn requests(&self) -> BTreeMap<Labels, f64> {
        let mut sums = BTreeMap::new();
        for (_, client) in self.shared.clusters() {
            for row in client.api().request_counts() {
                let code = row.code.as_ref().map_or("<error>", |code| code.as_str());
                let labels = [
                    ("code", code),
                    ("host", client.api().host()),
                    ("method", row.method.as_str()),
                ];
                *sums.entry(owned(labels)).or_default() += row.count as f64;
            }
        }
        sums
    }

    fn encode_caches(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let (mut clusters, mut kinds) = (Vec::new(), Vec::new());
        for (cluster, client) in self.shared.clusters() {
            clusters.push((owned([("cluster", cluster)]), client.cache().decode_stats()));
            for status in client.cache().status() {
                let kind = &status.kind;
                let labels = [
                    ("cluster", cluster),
                    ("group", &kind.group),
                    ("version", &kind.version),
                    ("kind", &kind.kind),
                ];
                kinds.push((owned(labels), status));
            }
        }
        columns(encoder, PER_CLUSTER, &clusters)?;
        columns(encoder, PER_KIND, &kinds)?;

        let with = |labels: &Labels, extra| [labels.clone(), owned([extra])].concat();
        let watches = kinds.iter().flat_map(|(labels, kind)| {
            WATCH_STATES.map(|(state, name)| {
                let count = kind
                    .watches
                    .iter()
                    .filter(|watch| watch.state == state)
                    .count();
                (with(labels, ("state", name)), count as f64)
            })
        });
        family(
            encoder,
            (
                Gauge,
                "trimtab_cache_watches",
                "Followed names, namespaces or clusters.",
            ),
            watches,
        )?;
        let formats = kinds.iter().map(|(labels, kind)| {
            (
                with(
                    labels,
                    ("format", if kind.protobuf { "protobuf" } else { "json" }),
                ),
                1.0,
            )
        });
        family(
            encoder,
            (
                Gauge,
                "trimtab_cache_wire_format",
                "1 for the format in which objects arrive.",
            ),
            formats,
        )
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

fn columns<T>(
    encoder: &mut DescriptorEncoder<'_>,
    columns: &[Column<T>],
    rows: &[(Labels, T)],
) -> fmt::Result {
    columns.iter().try_for_each(|(descriptor, value)| {
        family(
            encoder,
            *descriptor,
            rows.iter()
                .map(|(labels, row)| (labels.clone(), value(row))),
        )
    })
}

fn owned<const N: usize>(labels: [(&'static str, &str); N]) -> Labels {
    labels.map(|(key, value)| (key, value.to_owned())).into()
}

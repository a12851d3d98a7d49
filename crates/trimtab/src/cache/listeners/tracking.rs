//! Records what a reconcile read, so that a change to it runs the reconcile again.

use std::{
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use hashbrown::DefaultHashBuilder;
use trimtab_query::Kind;
use trimtab_store::Object;

use super::{Change, Interest, ListenerId, Sink};
use crate::{
    Result,
    cache::{KindCache, Range, Want, state::Farewell},
    sync::Mutex,
};

/// Whoever is to run again. It is called with no lock of the cache held, and must be quick.
pub(crate) trait Reader: Send + Sync {
    fn wake(&self, wake: Wake);
}

pub(in crate::cache) type Wakes = Vec<(Arc<dyn Reader>, Wake)>;

/// Why something was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// For its answer.
    Answer,
    /// Only to see whether a write is needed, so the echo of that write is no news.
    Drift,
}

/// Why a recorded read may have another answer now.
#[derive(Clone, Debug)]
pub(crate) enum Wake {
    /// This object entered or left the answer, or changed in it. If `removed`, it is no longer
    /// in the cache and this is its last state.
    Changed {
        object: Object,
        removed: bool,
        purpose: Purpose,
    },
    /// The watch behind the read failed or recovered, or the cached namespaces changed.
    Scope { kind: Kind },
}

impl Wake {
    pub(in crate::cache) fn of(change: &Change<'_>, purpose: Purpose) -> Option<Self> {
        let final_state = change
            .farewell
            .and_then(|Farewell { final_state, .. }| final_state.as_ref());
        let latest = change
            .new
            .as_ref()
            .or(change.old.as_ref())
            .map(|probe| probe.object());
        let object = final_state.or(latest)?.clone();
        Some(Self::Changed {
            object,
            removed: change.new.is_none(),
            purpose,
        })
    }
}

/// Where and why to record a read.
#[derive(Clone)]
pub(crate) struct Tracking {
    pub(crate) reads: Arc<Reads>,
    pub(crate) purpose: Purpose,
}

/// The recorded reads of one reconciled key, across its runs. Dropping it ends them.
///
/// A record stays in force from one run into the next, so no change can slip between the two.
pub(crate) struct Reads {
    reader: Arc<dyn Reader>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    needs_polling: bool,
}

struct Record {
    kind: Arc<KindCache>,
    listener: ListenerId,
    fingerprint: u64,
    read_this_run: bool,
}

impl Drop for Record {
    fn drop(&mut self) {
        let removed = self.kind.listeners.lock().remove(self.listener);
        drop(removed);
    }
}

impl Reads {
    pub(crate) fn new(reader: Arc<dyn Reader>) -> Arc<Self> {
        Arc::new(Self {
            reader,
            log: Mutex::default(),
        })
    }

    pub(crate) fn begin_run(&self) {
        let mut log = self.log.lock();
        log.needs_polling = false;
        log.records
            .iter_mut()
            .for_each(|record| record.read_this_run = false);
    }

    /// Forgets what only earlier runs read. A failed run may have stopped early, so it does not
    /// call this.
    pub(crate) fn forget_earlier_runs(&self) {
        let mut log = self.log.lock();
        log.records.retain(|record| record.read_this_run);
        log.records.shrink_to_fit();
    }

    /// Whether this run read something that no watch follows, so that only a timer can rerun it.
    pub(crate) fn needs_polling(&self) -> bool {
        self.log.lock().needs_polling
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.log.lock().records.is_empty()
    }

    pub(crate) fn poll_later(&self) {
        self.log.lock().needs_polling = true;
    }

    /// Fails if a watch that this run read from is broken, so that its answers may be stale.
    pub(crate) fn check_watches(&self) -> Result<()> {
        for (kind, interest) in self.of_this_run() {
            kind.check_watches(&interest.ranges(kind.resource().namespaced))?;
        }
        Ok(())
    }

    /// What this run read, in words. A query's values are left out, since they may come from a
    /// Secret.
    pub(crate) fn describe(&self) -> Vec<String> {
        let describe = |(kind, interest): (Arc<KindCache>, Interest)| match interest {
            Interest::Range(range) => format!("{} {}", kind.kind().kind, range.as_ref()),
            Interest::Filter(filed) => {
                let filter = &filed.filter;
                let ranges = kind.ranges_of(Want::Filter(filter));
                let ranges: Vec<_> = ranges.iter().map(ToString::to_string).collect();
                let keys: Vec<_> = filter.keys().map(ToString::to_string).collect();
                format!(
                    "{} {}, by [{}]",
                    kind.kind().kind,
                    ranges.join(", "),
                    keys.join(", ")
                )
            }
        };
        self.of_this_run().into_iter().map(describe).collect()
    }

    fn of_this_run(&self) -> Vec<(Arc<KindCache>, Interest)> {
        let log = self.log.lock();
        let interest = |record: &Record| {
            let interest = record
                .kind
                .listeners
                .lock()
                .get(record.listener)?
                .interest
                .clone();
            Some((record.kind.clone(), interest))
        };
        log.records
            .iter()
            .filter(|record| record.read_this_run)
            .filter_map(interest)
            .collect()
    }
}

impl Tracking {
    /// The caller holds the kind's state, so that the record and the answer are of one moment.
    pub(in crate::cache) fn record(&self, kind: &Arc<KindCache>, want: Want<'_>) {
        static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
        let limit = kind.options().recorded_reads;
        let mut log = self.reads.log.lock();
        let ranges = kind.ranges_of(want);
        let namespace = match ranges.as_slice() {
            [only] => only.namespace().map_or(Range::All, Range::Namespace),
            _ => Range::All,
        };
        let choices = [
            (want, limit),
            (Want::Range(namespace), 2 * limit),
            (Want::Range(Range::All), usize::MAX),
        ];
        for (want, limit) in choices {
            let fingerprint = HASHER.hash_one((Arc::as_ptr(kind), want, self.purpose));
            if let Some(known) = log
                .records
                .iter_mut()
                .find(|r| r.fingerprint == fingerprint)
            {
                known.read_this_run = true;
                return;
            }
            if log.records.len() < limit {
                let sink = Sink::Reader(self.reads.reader.clone(), self.purpose);
                let listener = kind.listeners.lock().add(want, sink);
                let kind = kind.clone();
                return log.records.push(Record {
                    kind,
                    listener,
                    fingerprint,
                    read_this_run: true,
                });
            }
        }
    }
}

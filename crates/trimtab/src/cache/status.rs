//! What the cache holds and how its watches are doing, for metrics, probes and tests.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use trimtab_query::Kind;
use trimtab_store::wire::Format;

use super::{
    KindCache, Range,
    feeds::{Drive, Feed, Readiness},
};
use crate::Error;

/// One kind in the cache.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KindStatus {
    /// Which kind.
    pub kind: Kind,
    /// How many objects are stored.
    pub objects: usize,
    /// Their size, without indexes and decoded views.
    pub bytes: usize,
    /// The labels, paths and functions that have an index now.
    pub indexes: Vec<String>,
    /// Queries by label or field that indexes answered.
    pub indexed_queries: u64,
    /// Those that had to read objects, for want of room for an index.
    pub scanning_queries: u64,
    /// How often an object did not fit the type, path or index that read it.
    pub failed_decodes: u64,
    /// How many lists came after a watch's first.
    pub relists: u64,
    /// Own writes that the watch has not reached yet.
    pub own_writes: usize,
    /// Subscriptions and recorded reads.
    pub listeners: usize,
    /// Whether the latest object came as protobuf, not JSON.
    pub protobuf: bool,
    /// When the server last sent a list, a change or a bookmark.
    pub last_contact: Option<SystemTime>,
    /// Each name, namespace or cluster that is followed, widest first.
    pub watches: Vec<WatchStatus>,
}

/// One followed name, namespace or cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WatchStatus {
    /// The namespace, unless it spans all or the kind has none.
    pub namespace: Option<String>,
    /// The name, if only one is followed.
    pub name: Option<String>,
    /// Whether it shares its namespace's metadata watch instead of having its own.
    pub is_merged: bool,
    /// What reads of it get.
    pub state: WatchState,
    /// What is wrong, and for how long it has been.
    pub trouble: Option<(Error, Duration)>,
}

/// What reads of a [`WatchStatus`] get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WatchState {
    /// They wait for a list.
    Loading,
    /// They are answered.
    Synced,
    /// They are answered from the last known state while the watch reconnects.
    Reconnecting,
    /// They fail.
    Failed,
}

#[derive(Default)]
pub(super) struct Activity {
    /// Seconds since the epoch; zero for never.
    last_contact: AtomicU64,
    protobuf: AtomicBool,
    indexed_queries: AtomicU64,
    scanning_queries: AtomicU64,
}

impl Activity {
    pub(super) fn note_format(&self, format: Format) {
        self.protobuf.store(format != Format::Json, Relaxed);
    }

    pub(super) fn note_query(&self, is_indexed: bool) {
        let count = if is_indexed {
            &self.indexed_queries
        } else {
            &self.scanning_queries
        };
        count.fetch_add(1, Relaxed);
    }

    pub(super) fn note_contact(&self) {
        self.last_contact
            .store(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(), Relaxed);
    }
}

impl KindCache {
    pub(super) fn status(&self) -> KindStatus {
        let state = self.state.read();
        let mut feeds: Vec<_> = state.feeds.iter().collect();
        feeds.sort_by_key(|&(range, _)| range);
        let last_contact = Some(self.activity.last_contact.load(Relaxed)).filter(|&at| at > 0);
        KindStatus {
            kind: self.kind().clone(),
            objects: state.store().len(),
            bytes: state.store().bytes(),
            indexes: state.store().indexes().map(ToString::to_string).collect(),
            indexed_queries: self.activity.indexed_queries.load(Relaxed),
            scanning_queries: self.activity.scanning_queries.load(Relaxed),
            failed_decodes: self.packer.failed_decodes() + self.whole.failed_decodes(),
            relists: state.relists,
            own_writes: state.overlay().entries.len(),
            listeners: self.listeners.lock().iter().count(),
            protobuf: self.activity.protobuf.load(Relaxed),
            last_contact: last_contact.map(|at| UNIX_EPOCH + Duration::from_secs(at)),
            watches: feeds
                .into_iter()
                .map(|(range, feed)| watch_status(range, feed))
                .collect(),
        }
    }
}

fn watch_status(range: &Range, feed: &Feed) -> WatchStatus {
    let trouble = feed
        .trouble()
        .map(|trouble| (trouble.error.clone(), trouble.since.elapsed()));
    WatchStatus {
        namespace: range.as_ref().namespace().map(Into::into),
        name: if let Range::Name(_, name) = range {
            Some(name.to_string())
        } else {
            None
        },
        is_merged: feed
            .lanes
            .iter()
            .any(|lane| matches!(lane.drive, Drive::Rider { .. })),
        state: match feed.readiness() {
            Readiness::Loading(_) => WatchState::Loading,
            Readiness::Failed(_) => WatchState::Failed,
            Readiness::Ready if trouble.is_some() => WatchState::Reconnecting,
            Readiness::Ready => WatchState::Synced,
        },
        trouble,
    }
}

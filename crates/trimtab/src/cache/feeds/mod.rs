//! Which watches feed a store, and how far each has come.

pub(super) mod health;
mod starting;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hashbrown::HashMap;
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use trimtab_store::Revision;

use super::Range;
use crate::Error;

/// A reading of one kind's logical clock, which orders lists against own writes.
pub(super) type Tick = u64;

/// The feeds of one kind. Ranges nest, and only the narrowest feed around a key writes it: a
/// wider feed takes over from those inside it when its list is complete.
#[derive(Default)]
pub(super) struct Feeds(HashMap<Range, Feed>);

/// Keeps one range in step, with a lane for each alternative of the kind's scope.
pub(super) struct Feed {
    pub(super) lanes: Box<[Lane]>,
    /// With several lanes: every object that any of them had at this revision has been found.
    pub(super) complete_at: Option<Revision>,
    /// Whether it was read since idle feeds were last looked for.
    used: AtomicBool,
}

/// The state of one list-and-watch loop.
pub(super) struct Lane {
    pub(super) created: Tick,
    /// Every change up to here has been applied.
    pub(super) position: Option<Revision>,
    /// When the last complete list began; zero while the lane's objects cannot be trusted.
    pub(super) listed: Tick,
    /// Reads wait for a list that began after this.
    due: Tick,
    pub(super) trouble: Option<Box<Trouble>>,
    /// A read gave up on this lane, so its recovery must rerun readers.
    pub(super) failed_a_read: AtomicBool,
    pub(super) drive: Drive,
}

pub(super) struct Trouble {
    pub(super) error: Error,
    pub(super) since: Instant,
    /// It is a refusal, or a second try has failed too. Only then is it logged and reported.
    pub(super) is_lasting: bool,
    /// Reads fail at once, instead of waiting or being answered from what is stored.
    pub(super) fails_reads: bool,
    /// When a refusal took the lane's position, and what that was.
    lost_position: Option<(Tick, Revision)>,
}

pub(super) enum Drive {
    /// It has its own watch, or is polled. `nudge` cuts its waiting short.
    Own {
        nudge: Arc<Notify>,
        _task: AbortOnDropHandle<()>,
    },
    /// One name, fetched whenever its namespace's carrier says that it changed.
    Rider {
        outdated: bool,
        fetching: Option<AbortOnDropHandle<()>>,
    },
}

/// How a lane's task finds its lane, or finds that it was retired.
#[derive(Clone)]
pub(super) struct LaneId {
    pub(super) range: Range,
    pub(super) created: Tick,
}

pub(super) enum Readiness<'a> {
    Ready,
    Loading(Option<&'a Error>),
    Failed(&'a Error),
}

impl Lane {
    fn new(created: Tick, drive: Drive) -> Self {
        let failed_a_read = AtomicBool::new(false);
        Self {
            created,
            position: None,
            listed: 0,
            due: created,
            trouble: None,
            failed_a_read,
            drive,
        }
    }

    pub(super) fn is_due(&self) -> bool {
        self.listed <= self.due
    }

    pub(super) fn readiness(&self) -> Readiness<'_> {
        match self.trouble.as_deref() {
            Some(trouble) if trouble.fails_reads => Readiness::Failed(&trouble.error),
            trouble if self.is_due() => Readiness::Loading(trouble.map(|trouble| &trouble.error)),
            _ => Readiness::Ready,
        }
    }

    /// Whether its recovery has to rerun readers.
    pub(super) fn has_failed_reads(&self) -> bool {
        self.failed_a_read.load(Relaxed) || self.trouble.as_ref().is_some_and(|it| it.fails_reads)
    }

    pub(super) fn nudge(&self) {
        if let Drive::Own { nudge, .. } = &self.drive {
            nudge.notify_one();
        }
    }
}

impl Feed {
    pub(super) fn readiness(&self) -> Readiness<'_> {
        let rank = |readiness: &Readiness<'_>| match readiness {
            Readiness::Ready => 0,
            Readiness::Loading(cause) => 1 + usize::from(cause.is_some()),
            Readiness::Failed(_) => 3,
        };
        self.lanes
            .iter()
            .map(Lane::readiness)
            .max_by_key(rank)
            .unwrap_or(Readiness::Ready)
    }

    pub(super) fn trouble(&self) -> Option<&Trouble> {
        self.lanes.iter().find_map(|lane| lane.trouble.as_deref())
    }

    /// The revision up to which every lane has applied its changes.
    pub(super) fn position(&self) -> Option<Revision> {
        self.lanes.iter().map(|lane| lane.position).min()?
    }

    /// How far reads may have seen it come, for a wider list that `began` then. A position that
    /// was lost before that is no newer than the list, unless the server was restored.
    pub(super) fn shown_up_to(&self, began: Tick) -> Option<Revision> {
        let lost = self.trouble().and_then(|it| it.lost_position);
        let lost = lost.filter(|(when, _)| *when > began);
        self.position().or(lost.map(|(_, position)| position))
    }

    /// When the least recent of its lanes' lists began.
    pub(super) fn listed(&self) -> Tick {
        self.lanes
            .iter()
            .map(|lane| lane.listed)
            .min()
            .unwrap_or(Tick::MAX)
    }

    pub(super) fn is_used(&self) -> bool {
        self.used.load(Relaxed)
    }

    pub(super) fn forget_use(&self) {
        self.used.store(false, Relaxed);
    }

    pub(super) fn mark_used(&self) {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
        }
    }
}

impl Feeds {
    pub(super) fn get(&self, range: Range<&str>) -> Option<&Feed> {
        self.0.get(&range)
    }

    pub(super) fn get_mut(&mut self, range: Range<&str>) -> Option<&mut Feed> {
        self.0.get_mut(&range)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Range, &Feed)> {
        self.0.iter()
    }

    pub(super) fn ranges(&self) -> impl Iterator<Item = &Range> {
        self.0.keys()
    }

    /// Stops the feed and leaves its objects, which the caller has to see to.
    pub(super) fn retire(&mut self, range: Range<&str>) -> Option<Feed> {
        self.0.remove(&range)
    }

    /// As [`retire`](Self::retire), for each feed that is narrower than `range` and within it.
    pub(super) fn retire_inside(&mut self, range: Range<&str>) -> HashMap<Range, Feed> {
        let is_inside = |own: &Range| own.as_ref() != range && range.contains(own.as_ref());
        self.0.extract_if(|own, _| is_inside(own)).collect()
    }

    /// Has reads of the feeds around `range` wait for a list that begins after `now`.
    pub(super) fn outdate_around(&mut self, range: Range<&str>, now: Tick) {
        for wider in range.enclosing() {
            let lanes = self.0.get_mut(&wider).map(|feed| &mut feed.lanes);
            lanes.into_iter().flatten().for_each(|lane| lane.due = now);
        }
    }

    /// Feeds of single names exist only where the scope has no selector, so they have one lane.
    pub(super) fn only_lane(&mut self, key: Range<&str>) -> Option<&mut Lane> {
        self.0.get_mut(&key)?.lanes.first_mut()
    }

    /// The lanes of the single names in `namespace`.
    pub(super) fn names_in(&self, namespace: &str) -> Vec<LaneId> {
        let is_name = |range: &Range| matches!(range, Range::Name(own, _) if **own == *namespace);
        let id = |(range, feed): (&Range, &Feed)| {
            Some(LaneId {
                range: range.clone(),
                created: feed.lanes.first()?.created,
            })
        };
        self.iter()
            .filter(|(range, _)| is_name(range))
            .filter_map(id)
            .collect()
    }

    pub(super) fn lane(&self, id: &LaneId) -> Option<&Lane> {
        self.0
            .get(&id.range)?
            .lanes
            .iter()
            .find(|lane| lane.created == id.created)
    }

    pub(super) fn lane_mut(&mut self, id: &LaneId) -> Option<&mut Lane> {
        self.0
            .get_mut(&id.range)?
            .lanes
            .iter_mut()
            .find(|lane| lane.created == id.created)
    }

    /// The narrowest feed around `range`: the one that writes its keys.
    pub(super) fn owner(&self, range: Range<&str>) -> Option<(&Range, &Feed)> {
        range
            .enclosing()
            .rev()
            .find_map(|around| self.0.get_key_value(&around))
    }

    /// The feed that reads of `range` wait for; `None` if they should start their own.
    ///
    /// A wider feed that has failed without a list to show is passed over, since the rights that
    /// it lacks may be there for less.
    pub(super) fn serving(&self, range: Range<&str>) -> Option<(&Range, &Feed)> {
        let mut around = range
            .enclosing()
            .rev()
            .filter_map(|range| self.0.get_key_value(&range));
        around.find(|(own, feed)| {
            own.as_ref() == range || feed.listed() > 0 || feed.trouble().is_none()
        })
    }
}

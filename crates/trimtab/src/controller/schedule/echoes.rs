//! Telling a controller's own writes from other changes, when the watch brings them back.

use hashbrown::HashMap;
use trimtab_store::Object;

use crate::{
    client::{Answer, Written},
    controller::{Cause, Key, Trigger, key::fingerprint},
};

/// At least this many marks are remembered. The echo of an older write counts as someone else's.
const REMEMBERED: usize = 7_000;

/// Names one change of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::controller) struct Mark(u64);

impl Mark {
    pub(in crate::controller) fn change(object: &Object, is_new_generation: bool) -> Self {
        let version = object.resource_version();
        Self(fingerprint((object.uid(), version, is_new_generation)))
    }

    pub(in crate::controller) fn removal(uid: &str) -> Self {
        Self(fingerprint(uid))
    }

    /// The changes that a write can have caused.
    pub(in crate::controller) fn of_write(written: &Written<'_>) -> [Option<Self>; 2] {
        match written.answer {
            // Such a write is answered with the latest version, which may be a user's edit.
            _ if written.changed_nothing => [None, None],
            // If that edit is still on its way, a status write cannot have raised the generation.
            Answer::Object(object) | Answer::Scaled(object) => [
                Some(Self::change(object, false)),
                (written.subresource != Some("status")).then(|| Self::change(object, true)),
            ],
            Answer::Gone { uid, .. } => [Some(Self::removal(uid)), None],
            Answer::Other => [None, None],
        }
    }
}

/// A trigger that has yet to be told from an echo.
#[derive(Clone)]
pub(in crate::controller) struct Signal {
    pub(in crate::controller) trigger: Trigger,
    /// The object was read only to see whether it had to be written.
    pub(in crate::controller) is_drift: bool,
    /// From here on the cleanups run, and they have not failed yet.
    pub(in crate::controller) begins_cleanup: bool,
}

impl Signal {
    pub(in crate::controller) fn about(cause: Cause, object: Object, mark: Mark) -> Self {
        let mut signal = Self::from(cause);
        (signal.trigger.object, signal.trigger.mark) = (Some(object), Some(mark));
        signal
    }
}

impl From<Cause> for Signal {
    fn from(cause: Cause) -> Self {
        Self {
            trigger: cause.into(),
            is_drift: false,
            begins_cleanup: false,
        }
    }
}

pub(super) enum Origin {
    Outside,
    /// The last of this many own writes, each made by a run that the one before had caused.
    Own {
        depth: u16,
    },
    /// The key's own run has already acted on it.
    NoNews,
}

#[derive(Clone, Copy)]
struct Echo {
    writer: u32,
    depth: u16,
    is_seen: bool,
    /// It was applied as a child, which gave the run its new state.
    is_child: bool,
}

#[derive(Default)]
pub(in crate::controller) struct Echoes {
    recent: HashMap<Mark, Echo>,
    older: HashMap<Mark, Echo>,
}

impl Echoes {
    /// `is_seen` says that the writer's run goes on with the written state.
    pub(in crate::controller) fn expect(
        &mut self,
        mark: Mark,
        writer: &Key,
        depth: u16,
        is_seen: bool,
    ) {
        if self.recent.len() >= REMEMBERED {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let echo = Echo {
            writer: fingerprint(writer) as u32,
            depth,
            is_seen,
            is_child: false,
        };
        self.recent.insert(mark, echo);
    }

    /// The write that left `child` in this state is no news to a watch of its kind.
    pub(in crate::controller) fn expect_as_child(&mut self, child: &Object) {
        for mark in [false, true].map(|is_new_generation| Mark::change(child, is_new_generation)) {
            if let Some(echo) = self.recent.get_mut(&mark) {
                echo.is_child = true;
            }
        }
    }

    /// The shortest chain of own writes behind any of these changes.
    pub(in crate::controller) fn depth_of(&self, causes: &[Option<Mark>]) -> u16 {
        let depth = |&mark: &Option<Mark>| self.find(mark).map_or(0, |echo| echo.depth);
        causes.iter().map(depth).min().unwrap_or(0)
    }

    fn find(&self, mark: Option<Mark>) -> Option<&Echo> {
        let mark = mark?;
        self.recent.get(&mark).or_else(|| self.older.get(&mark))
    }

    pub(super) fn origin(&self, signal: &Signal, key: &Key) -> Origin {
        let Some(echo) = self.find(signal.trigger.mark) else {
            return Origin::Outside;
        };
        let is_watched_child = echo.is_child && signal.trigger.cause == Cause::Watched;
        let is_known = echo.is_seen || signal.is_drift || is_watched_child;
        match is_known && echo.writer == fingerprint(key) as u32 {
            true => Origin::NoNews,
            false => Origin::Own { depth: echo.depth },
        }
    }
}

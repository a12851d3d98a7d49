//! When each key runs: triggers and outcomes in, jobs out. Like the queue, it has no lock or clock.

pub(super) mod echoes;
pub(super) mod queue;
pub(super) mod trigger;

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use hashbrown::HashMap;
use tokio::time::Instant;
use trimtab_store::Object;

use self::{
    echoes::{Echoes, Origin, Signal},
    queue::{Priority, Queue, shrink},
};
use super::{Action, Cause, Gone, Key, Trigger, key::fingerprint};
use crate::{
    api::{Backoff, after},
    cache::Reads,
};

/// The triggers that a run is shown, and the gone objects that wait under one name.
const KEPT_PER_KEY: usize = 16;
/// The changes during a run that wait for its writes' replies, which the watch may overtake.
const HELD_PER_RUN: usize = 256;
/// A chain of runs that each caused the next is slowed once it is longer than this.
pub(super) const FREE_ECHOES: u16 = 16;
const LONGEST_SLOWDOWN: Duration = Duration::from_secs(30);

/// The controller's settings that decide when a key runs.
#[derive(Clone)]
pub(super) struct Rules {
    pub(super) backoff: Backoff,
    pub(super) every: Option<Duration>,
    pub(super) resync: Option<Duration>,
    /// Keys come from triggers, not from the objects of a kind.
    pub(super) is_keyed: bool,
}

pub(super) struct Schedule {
    rules: Rules,
    pub(super) queue: Queue<Key>,
    pub(super) echoes: Echoes,
    /// Every key that can run. A key at rest has nothing but this.
    members: HashMap<Key, Member>,
    pending: HashMap<Key, Pending>,
    running: HashMap<Key, InProgress>,
}

#[derive(Default)]
struct Member {
    reads: Option<Arc<Reads>>,
    /// A digest of the object's UID.
    incarnation: u64,
    /// Whether any trigger got past the predicates.
    is_wanted: bool,
    /// Whether the object has had the controller's claim since it began to match.
    was_claimed: bool,
}

#[derive(Default)]
struct Pending {
    triggers: Vec<Trigger>,
    gone: VecDeque<Gone>,
    timer: Option<(Instant, Cause)>,
    /// Set while the key is failing.
    backoff: Option<Box<Backoff>>,
    has_given_up: bool,
    /// The shortest chain of own writes behind any trigger; zero if one came from outside.
    depth: Option<u16>,
}

struct InProgress {
    since: Instant,
    held: VecDeque<Signal>,
    handles_gone: bool,
}

pub(super) struct Job {
    pub(super) key: Key,
    pub(super) triggers: Vec<Trigger>,
    pub(super) gone: Option<Gone>,
    pub(super) incarnation: u64,
    pub(super) reads: Option<Arc<Reads>>,
    pub(super) depth: u16,
    pub(super) waited: Duration,
}

pub(super) struct Finished {
    pub(super) action: Action,
    pub(super) reads: Option<Arc<Reads>>,
    pub(super) poll_after: Option<Duration>,
}

impl Schedule {
    pub(super) fn new(rules: Rules) -> Self {
        Self {
            rules,
            queue: Queue::default(),
            echoes: Echoes::default(),
            members: HashMap::new(),
            pending: HashMap::new(),
            running: HashMap::new(),
        }
    }

    /// The object is one of those to reconcile.
    pub(super) fn enrol(&mut self, key: Key, object: &Object) {
        let member = self.members.entry(key).or_default();
        (member.incarnation, member.was_claimed) = (fingerprint(object.uid()), false);
    }

    pub(super) fn was_claimed(&self, key: &Key) -> bool {
        self.members.get(key).is_some_and(|it| it.was_claimed)
    }

    pub(super) fn note_claimed(&mut self, key: &Key) {
        if let Some(member) = self.members.get_mut(key) {
            member.was_claimed = true;
        }
    }

    /// Whether this very object is the one that the key stands for.
    pub(super) fn has_enrolled(&self, key: &Key, object: &Object) -> bool {
        let member = self.members.get(key);
        member.is_some_and(|member| member.incarnation == fingerprint(object.uid()))
    }

    /// The object is no longer one of those to reconcile. `gone` is for the handler, if any.
    pub(super) fn dismiss(&mut self, key: &Key, gone: Option<Gone>, now: Instant) {
        self.members.remove(key);
        shrink(&mut self.members);
        let mut waiting = self.pending.remove(key).unwrap_or_default().gone;
        waiting.extend(gone.filter(|_| waiting.len() < KEPT_PER_KEY));
        if waiting.is_empty() {
            return self.queue.cancel(key);
        }
        self.pending.entry(key.clone()).or_default().gone = waiting;
        self.queue.add(key, Priority::Fresh, now);
    }

    pub(super) fn signal(&mut self, key: &Key, mut signal: Signal, now: Instant) {
        let is_from_a_read = matches!(signal.trigger.cause, Cause::Read | Cause::Cache);
        if self.rules.is_keyed && !is_from_a_read {
            self.members.entry(key.clone()).or_default();
        }
        if let Some(run) = self
            .running
            .get_mut(key)
            .filter(|_| signal.trigger.mark.is_some())
        {
            run.held.push_back(signal);
            let is_full = run.held.len() > HELD_PER_RUN;
            match run.held.pop_front_if(|_| is_full) {
                Some(oldest) => signal = oldest,
                None => return,
            }
        }
        self.admit(key, signal, now);
    }

    /// Queues every key behind the fresh changes.
    pub(super) fn signal_all(&mut self, cause: Cause, now: Instant) {
        let wanted = self.members.iter().filter(|(_, member)| member.is_wanted);
        for key in wanted.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.admit(&key, cause.into(), now);
        }
    }

    fn admit(&mut self, key: &Key, signal: Signal, now: Instant) {
        // The member's own key, so that every table shares one copy of the text.
        let Some((key, member)) = self.members.get_key_value_mut(key) else {
            return;
        };
        member.is_wanted = true;
        let (key, cause) = (&key.clone(), signal.trigger.cause);
        if cause == Cause::Start && !self.pending.contains_key(key) {
            // A long initial list needs no record per key: a job without triggers is a start.
            return self.queue.add(key, Priority::Backlog, now);
        }
        let depth = match self.echoes.origin(&signal, key) {
            Origin::NoNews => return,
            Origin::Outside => 0,
            Origin::Own { depth } => depth,
        };
        let pending = self.pending.entry(key.clone()).or_default();
        if signal.begins_cleanup {
            (pending.backoff, pending.has_given_up) = (None, false);
        }
        if pending.triggers.len() < KEPT_PER_KEY {
            let is_own_write = depth > 0;
            pending.triggers.push(Trigger {
                is_own_write,
                ..signal.trigger
            });
        }
        pending.depth = Some(pending.depth.map_or(depth, |known| known.min(depth)));
        match cause {
            _ if depth > 0 => self.follow_echoes(key, now),
            Cause::Resync if pending.backoff.is_some() => {}
            Cause::Start | Cause::Resync => self.queue.add(key, Priority::Backlog, now),
            _ => self.queue.add(key, Priority::Fresh, now),
        }
    }

    /// Reruns a key for the controller's own writes, unless its last run failed.
    fn follow_echoes(&mut self, key: &Key, now: Instant) {
        let is_well = |pending: &&Pending| pending.backoff.is_none() && !pending.has_given_up;
        let depth = self
            .pending
            .get(key)
            .filter(is_well)
            .and_then(|it| it.depth);
        let Some(depth) = depth.filter(|_| !self.running.contains_key(key)) else {
            return;
        };
        match depth.saturating_sub(FREE_ECHOES) {
            0 => self.queue.add(key, Priority::Fresh, now),
            excess => {
                let delay = Duration::from_millis(5 << excess.min(16));
                self.queue.add_at(key, now + delay.min(LONGEST_SLOWDOWN));
            }
        }
    }

    pub(super) fn start(&mut self, now: Instant) -> Option<Job> {
        let (key, waited) = self.queue.pop(now)?;
        let (mut triggers, mut gone, mut depth) = (Vec::new(), None, 0);
        if let Some(pending) = self.pending.get_mut(&key) {
            gone = pending.gone.front().cloned();
            // The triggers are the successor's, which runs after its predecessor's handler.
            if gone.is_none() {
                triggers = mem::take(&mut pending.triggers);
            }
            let chain = pending.depth.take().filter(|_| pending.backoff.is_none());
            depth = chain.unwrap_or(0);
            let due = pending.timer.take().filter(|(at, _)| *at <= now);
            triggers.extend(due.map(|(_, cause)| Trigger::from(cause)));
        }
        if gone.is_some() {
            triggers.push(Cause::Gone.into());
        } else if triggers.is_empty() {
            triggers.push(Cause::Start.into());
        }
        let run = InProgress {
            since: now,
            held: VecDeque::new(),
            handles_gone: gone.is_some(),
        };
        self.running.insert(key.clone(), run);
        let member = self.members.get(&key);
        Some(Job {
            incarnation: member.map_or(0, |member| member.incarnation),
            reads: member.and_then(|member| member.reads.clone()),
            key,
            triggers,
            gone,
            depth,
            waited,
        })
    }

    pub(super) fn finish(&mut self, key: &Key, finished: Finished, now: Instant) {
        let Some(run) = self.running.remove(key) else {
            return;
        };
        self.queue.done(key, now);
        let mut pending = self.pending.remove(key).unwrap_or_default();
        let mut timer = self.next_timer(&mut pending, &finished);
        let is_settled = !matches!(finished.action, Action::Retry | Action::After(_));
        if run.handles_gone && is_settled {
            pending.gone.pop_front();
            (pending.has_given_up, timer) = (false, None);
            if !pending.gone.is_empty() || !pending.triggers.is_empty() {
                self.queue.add(key, Priority::Fresh, now);
            }
        }
        match self.members.get_mut(key) {
            Some(member) => member.reads = finished.reads,
            None if pending.gone.is_empty() => {
                self.queue.cancel(key);
                return shrink(&mut self.pending);
            }
            None => {}
        }
        if let Some((delay, cause)) = timer {
            pending.timer = Some((after(now, delay), cause));
            match delay.is_zero() {
                true => self.queue.add(key, Priority::Fresh, now),
                false => self.queue.add_at(key, after(now, delay)),
            }
        }
        if self.queue.contains(key) || pending.has_given_up || !pending.triggers.is_empty() {
            self.pending.insert(key.clone(), pending);
        }
        shrink(&mut self.pending);
        self.follow_echoes(key, now);
        for signal in run.held {
            self.admit(key, signal, now);
        }
        if self.rules.is_keyed && !self.queue.contains(key) {
            let has_reads = self.members.get(key).is_some_and(|it| it.reads.is_some());
            if finished.action == Action::Forget || !(has_reads || self.rules.resync.is_some()) {
                self.dismiss(key, None, now);
            }
        }
    }

    fn next_timer(&self, pending: &mut Pending, finished: &Finished) -> Option<(Duration, Cause)> {
        let backoff = pending.backoff.take();
        pending.has_given_up = matches!(finished.action, Action::GiveUp(_));
        let poll = finished.poll_after.map(|delay| (delay, Cause::Poll));
        let every = self.rules.every.map(|delay| (delay, Cause::Timer));
        let timers = match finished.action {
            Action::Forget => return None,
            Action::Retry => {
                let backoff = backoff.unwrap_or_else(|| Box::new(self.rules.backoff.clone()));
                let delay = pending.backoff.insert(backoff).next_delay();
                [Some((delay, Cause::Retry)), poll, None]
            }
            Action::GiveUp(_) => [None, poll, None],
            Action::After(delay) => [Some((delay, Cause::Timer)), poll, every],
            Action::Done => [None, poll, every],
        };
        timers.into_iter().flatten().min_by_key(|(delay, _)| *delay)
    }

    /// Forgets the runs that were cancelled, and has their keys wait for the next term.
    pub(super) fn abandon_runs(&mut self, now: Instant) {
        for (key, _) in mem::take(&mut self.running) {
            self.queue.done(&key, now);
            if self.members.contains_key(&key) || self.pending.contains_key(&key) {
                self.queue.add(&key, Priority::Backlog, now);
            }
        }
    }

    /// Lets go of every key, and of what it read.
    pub(super) fn clear(&mut self) {
        *self = Self::new(self.rules.clone());
    }

    pub(super) fn keys(&self) -> usize {
        self.members.len()
    }

    pub(super) fn ready(&self) -> usize {
        self.queue.ready(Priority::Fresh) + self.queue.ready(Priority::Backlog)
    }

    /// When each run in progress began.
    pub(super) fn runs(&self) -> impl ExactSizeIterator<Item = Instant> {
        self.running.values().map(|run| run.since)
    }
}

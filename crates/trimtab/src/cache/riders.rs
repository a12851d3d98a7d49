//! Many watches of single names, merged into one.
//!
//! A namespace's signal watches metadata only and stores nothing. It tells its riders, the names
//! that were read, when to fetch their objects again.

use std::sync::Arc;

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use trimtab_query::Clause;
use trimtab_store::{Object, Revision, wire::Encoded};

use super::{
    KindCache, Range, Removal, Source,
    feeds::{Drive, Lane, LaneId},
    health::is_refusal,
    reflector::is_continuous,
    state::{Farewell, State},
};
use crate::{
    Error, Result,
    api::{Request, Selection, Verb, WatchEvent, WatchFrom},
};

/// Names in one namespace that get a watch each.
const WATCHED_NAMES: usize = 3;

pub(super) struct Signal {
    pub(super) phase: Phase,
    /// Riders have been told of every change up to here.
    position: Option<Revision>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub(super) enum Phase {
    Starting,
    Running,
    Broken(Error),
    /// Rights may be there for single names only, so each keeps its own watch.
    Refused,
}

impl KindCache {
    /// How to drive a new lane as a rider; `None` if it is to have its own watch.
    pub(super) fn board(self: &Arc<Self>, state: &mut State, range: Range<&str>) -> Option<Drive> {
        let Range::Name(namespace, _) = range else {
            return None;
        };
        if !state.signals.contains_key(namespace) {
            if names_in(state, namespace).len() < WATCHED_NAMES
                || !self.resource().supports("watch")
            {
                return None;
            }
            let task = self.spawn(self.clone().run_signal(namespace.into()));
            let signal = Signal {
                phase: Phase::Starting,
                position: None,
                _task: task,
            };
            state.signals.insert(namespace.into(), signal);
        }
        let is_refused = matches!(state.signals.get(namespace)?.phase, Phase::Refused);
        (!is_refused).then_some(Drive::Rider {
            outdated: true,
            fetching: None,
        })
    }

    /// Has a rider fetch its object again. Other lanes need no telling.
    pub(super) fn mark_outdated(self: &Arc<Self>, state: &mut State, key: Range<&str>) {
        if let Some(Lane {
            drive: Drive::Rider { outdated, .. },
            ..
        }) = only_lane(state, key)
        {
            *outdated = true;
            self.fetch_if_outdated(state, key);
        }
    }

    /// An own write whose event the signal has already passed on needs a fetch to settle it.
    pub(super) fn fetch_if_signalled(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        revision: Option<Revision>,
    ) {
        if signal_of(state, key).is_some_and(|signal| signal.position >= revision) {
            self.mark_outdated(state, key);
        }
    }

    pub(super) fn fetch_if_outdated(self: &Arc<Self>, state: &mut State, key: Range<&str>) {
        let phase = signal_of(state, key).map(|signal| signal.phase.clone());
        let Some(lane) = only_lane(state, key) else {
            return;
        };
        let id = LaneId {
            range: key.owned(),
            created: lane.created,
        };
        let Drive::Rider {
            outdated: true,
            fetching: fetching @ None,
        } = &mut lane.drive
        else {
            return;
        };
        match phase {
            Some(Phase::Running) => *fetching = Some(self.spawn(self.clone().run_rider(id))),
            Some(Phase::Broken(error)) => self.report_trouble(state, &id, &error),
            _ => {}
        }
    }

    async fn run_rider(self: Arc<Self>, id: LaneId) {
        let key = id.range.as_ref();
        let mut backoff = self.options().backoff.clone();
        loop {
            let start = self.mutate_for(&id, |state| {
                let Drive::Rider { outdated, fetching } = &mut only_lane(state, key)?.drive else {
                    return None;
                };
                if !std::mem::take(outdated) {
                    *fetching = None;
                    return None;
                }
                Some((state.tick(), signal_of(state, key)?.position))
            });
            let Some((began, signalled)) = start.flatten() else {
                return;
            };
            let fetched = self.fetch(key).await;
            self.mutate_for(&id, |state| match &fetched {
                Ok(found) => {
                    apply_fetched(state, key, found.as_ref());
                    let revision = found.as_ref().and_then(Object::revision).max(signalled);
                    self.report_health(state, &id, Some((began, revision)));
                    if let Some(Phase::Broken(error)) =
                        signal_of(state, key).map(|it| it.phase.clone())
                    {
                        self.report_trouble(state, &id, &error);
                    }
                }
                // It may have the rights to list and watch without the right to get.
                Err(error) if is_refusal(error) => self.alight(state, key),
                Err(error) => {
                    self.report_trouble(state, &id, error);
                    self.mark_outdated(state, key);
                }
            });
            if fetched.is_err() {
                sleep(backoff.next_delay()).await;
            }
        }
    }

    async fn fetch(&self, key: Range<&str>) -> Result<Option<Object>> {
        let Range::Name(_, name) = key else {
            return Ok(None);
        };
        let request = Request::new(Verb::Get, self.resource())
            .namespace(key.namespace())
            .name(name);
        let request = if self.is_metadata_only() {
            request.metadata_only()
        } else {
            request
        };
        match self.api().send(request).await {
            Ok(reply) => Ok(Some(self.packer.pack(Encoded::json(&reply.body))?)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Gives a rider its own watch.
    fn alight(self: &Arc<Self>, state: &mut State, key: Range<&str>) {
        self.redrive(state, key, |lane, id| match lane.drive {
            Drive::Rider { .. } => Some(self.own_watch(id, 0)),
            Drive::Own { .. } => None,
        });
    }

    /// The lane gets a new identity, so that its old task can no longer write.
    fn redrive(
        &self,
        state: &mut State,
        key: Range<&str>,
        drive: impl FnOnce(&Lane, &LaneId) -> Option<Drive>,
    ) {
        let id = LaneId {
            range: key.owned(),
            created: state.tick(),
        };
        if let Some(lane) = only_lane(state, key)
            && let Some(drive) = drive(lane, &id)
        {
            (lane.created, lane.drive) = (id.created, drive);
        }
    }

    async fn run_signal(self: Arc<Self>, namespace: Box<str>) {
        let range = Range::Namespace(&*namespace);
        let mut selection = Source::new(self.resource(), range, &Clause::everything()).selection;
        selection.metadata_only = true;
        let mut backoff = self.options().backoff.clone();
        let mut resume_from = None;
        loop {
            let opened = tokio::time::Instant::now();
            let Err(error) = self
                .follow_signal(&namespace, &selection, &mut resume_from)
                .await
            else {
                sleep(backoff.next_delay().saturating_sub(opened.elapsed())).await;
                continue;
            };
            if opened.elapsed() > self.options().stale_after {
                backoff.reset();
            }
            if error.api_says(|error| error.is_expired() || error.is_version_too_large()) {
                resume_from = None;
            }
            let is_refused = is_refusal(&error);
            self.set_phase(
                &namespace,
                if is_refused {
                    Phase::Refused
                } else {
                    Phase::Broken(error)
                },
                None,
            );
            if is_refused {
                return;
            }
            sleep(backoff.next_delay()).await;
        }
    }

    async fn follow_signal(
        self: &Arc<Self>,
        namespace: &str,
        selection: &Selection,
        resume_from: &mut Option<String>,
    ) -> Result<()> {
        let resumed = match resume_from.as_deref() {
            Some(version) if is_continuous(self.api(), selection, version).await? => {
                Some(version.to_owned())
            }
            _ => None,
        };
        let from = match &resumed {
            Some(version) => version.clone(),
            None => self.api().current_version(selection).await?,
        };
        let mut watch = self
            .api()
            .watch(selection, WatchFrom::After(from.clone()))
            .await?;
        self.set_phase(
            namespace,
            Phase::Running,
            resumed.is_none().then(|| Revision::parse(&from)),
        );
        let version = resume_from.insert(from);
        while let Some(event) = watch.next().await? {
            self.activity.note_contact();
            let (encoded, is_deleted) = match event {
                WatchEvent::Added(encoded) | WatchEvent::Modified(encoded) => (encoded, false),
                WatchEvent::Deleted(encoded) => (encoded, true),
                WatchEvent::Bookmark {
                    resource_version, ..
                } => {
                    *version = resource_version;
                    continue;
                }
            };
            let header = encoded
                .header()
                .map_err(|error| Error::invalid(self.kind(), error.to_string()))?;
            (*header.resource_version).clone_into(version);
            let key = Range::Name(namespace, &*header.name);
            self.mutate(|state| self.pass_on(state, key, Revision::parse(version), is_deleted));
        }
        Ok(())
    }

    fn pass_on(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        revision: Option<Revision>,
        is_deleted: bool,
    ) {
        let Range::Name(namespace, _) = key else {
            return;
        };
        let Some(signal) = state.signals.get_mut(namespace) else {
            return;
        };
        signal.position = revision;
        let Some(Lane {
            drive: Drive::Rider { fetching, .. },
            ..
        }) = only_lane(state, key)
        else {
            return;
        };
        let is_idle = fetching.is_none();
        if state.has_applied(key, revision) {
            return;
        }
        // The echo of an own write needs no fetch: its reply was the object.
        let own = state.shown(key).filter(|own| {
            is_idle && !is_deleted && revision.is_some() && own.revision() == revision
        });
        match own.and_then(|own| self.packer.pack(own.expand().ok()?.encoded()).ok()) {
            Some(object) => {
                state.observe(&object, None);
                only_lane(state, key)
                    .into_iter()
                    .for_each(|lane| lane.position = revision);
            }
            None => self.mark_outdated(state, key),
        }
    }

    /// `restarted_at` is the revision from which the signal has started over, missing changes.
    fn set_phase(
        self: &Arc<Self>,
        namespace: &str,
        phase: Phase,
        restarted_at: Option<Option<Revision>>,
    ) {
        self.mutate(|state| {
            let Some(signal) = state.signals.get_mut(namespace) else {
                return;
            };
            signal.phase = phase.clone();
            signal.position = restarted_at.unwrap_or(signal.position);
            for id in names_in(state, namespace) {
                let key = id.range.as_ref();
                let is_rider = only_lane(state, key)
                    .is_some_and(|lane| matches!(lane.drive, Drive::Rider { .. }));
                match &phase {
                    Phase::Running if restarted_at.is_some() => {
                        self.redrive(state, key, |_, _| {
                            Some(Drive::Rider {
                                outdated: true,
                                fetching: None,
                            })
                        });
                    }
                    Phase::Running if is_rider => self.report_health(state, &id, None),
                    Phase::Broken(error) if is_rider => self.report_trouble(state, &id, error),
                    Phase::Refused => self.alight(state, key),
                    _ => continue,
                }
                if matches!(phase, Phase::Running) {
                    self.fetch_if_outdated(state, key);
                }
            }
        });
    }
}

fn apply_fetched(state: &mut State, key: Range<&str>, found: Option<&Object>) {
    let version = |object: &Object| {
        (
            object.uid().to_owned(),
            object.resource_version().to_owned(),
        )
    };
    match found {
        Some(found) if state.watched(key).map(version) == Some(version(found)) => {}
        Some(found) => state.observe(found, None),
        None => state.observe_removal(key, &Farewell::unseen(Removal::Deleted)),
    }
}

/// Feeds of single names exist only where the scope has no selector, so they have one lane.
fn only_lane<'s>(state: &'s mut State, key: Range<&str>) -> Option<&'s mut Lane> {
    state.feeds.0.get_mut(&key)?.lanes.first_mut()
}

fn signal_of<'s>(state: &'s State, key: Range<&str>) -> Option<&'s Signal> {
    state.signals.get(key.namespace().unwrap_or(""))
}

fn names_in(state: &State, namespace: &str) -> Vec<LaneId> {
    let names = state
        .feeds
        .0
        .iter()
        .filter(|(range, _)| matches!(range, Range::Name(own, _) if **own == *namespace));
    let lanes = names.filter_map(|(range, feed)| Some((range, feed.lanes.first()?)));
    lanes
        .map(|(range, lane)| LaneId {
            range: range.clone(),
            created: lane.created,
        })
        .collect()
}

//! Many watches of single names, merged into one.
//!
//! A namespace's carrier watches metadata only and stores nothing. It tells its riders, the names
//! that were read, when to fetch their objects again.

mod carrier;

use std::sync::Arc;

use hashbrown::HashMap;
use tokio::time::sleep;
use trimtab_store::{Object, Revision, wire::Encoded};

use self::carrier::{Carrier, Phase};
use super::{
    KindCache, Range, Removal,
    feeds::{Drive, Lane, LaneId, health::is_refusal},
    state::{Farewell, State},
};
use crate::{
    Result,
    api::{Request, Verb},
};

/// Names in one namespace that get a watch each.
const WATCHED_NAMES: usize = 3;

/// By namespace, the metadata watch that has replaced many watches of single names.
#[derive(Default)]
pub(super) struct Carriers(HashMap<Box<str>, Carrier>);

impl Carriers {
    pub(super) fn retain(&mut self, is_needed_in: impl Fn(&str) -> bool) {
        self.0.retain(|namespace, _| is_needed_in(namespace));
    }
}

impl KindCache {
    /// How to drive a new lane as a rider; `None` if it is to have its own watch.
    pub(super) fn board(self: &Arc<Self>, state: &mut State, range: Range<&str>) -> Option<Drive> {
        let Range::Name(namespace, _) = range else {
            return None;
        };
        if !state.carriers.0.contains_key(namespace) {
            if state.feeds.names_in(namespace).len() < WATCHED_NAMES
                || !self.resource().supports("watch")
            {
                return None;
            }
            state
                .carriers
                .0
                .insert(namespace.into(), self.start_carrier(namespace));
        }
        let is_refused = matches!(state.carriers.0.get(namespace)?.phase, Phase::Refused);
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
        }) = state.feeds.only_lane(key)
        {
            *outdated = true;
            self.fetch_if_outdated(state, key);
        }
    }

    /// An own write whose event the carrier has already passed on needs a fetch to settle it.
    pub(super) fn fetch_if_passed_on(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        revision: Option<Revision>,
    ) {
        if carrier_of(state, key).is_some_and(|carrier| carrier.position >= revision) {
            self.mark_outdated(state, key);
        }
    }

    pub(super) fn fetch_if_outdated(self: &Arc<Self>, state: &mut State, key: Range<&str>) {
        let phase = carrier_of(state, key).map(|carrier| carrier.phase.clone());
        let Some(lane) = state.feeds.only_lane(key) else {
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
                let Drive::Rider { outdated, fetching } = &mut state.feeds.only_lane(key)?.drive
                else {
                    return None;
                };
                if !std::mem::take(outdated) {
                    *fetching = None;
                    return None;
                }
                Some((state.tick(), carrier_of(state, key)?.position))
            });
            let Some((began, passed_on)) = start.flatten() else {
                return;
            };
            let fetched = self.fetch_dated(&id, passed_on).await;
            self.mutate_for(&id, |state| match &fetched {
                Ok((found, revision)) => {
                    self.apply_fetched(state, key, found.as_ref());
                    self.report_health(state, &id, Some((began, *revision)));
                    if let Some(Phase::Broken(error)) =
                        carrier_of(state, key).map(|it| it.phase.clone())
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

    /// Compares content, which a new CRD default or a restore changes under the same version.
    fn apply_fetched(&self, state: &mut State, key: Range<&str>, found: Option<&Object>) {
        let Some(found) = found else {
            return state.observe_removal(key, &Farewell::unseen(Removal::Deleted));
        };
        let is_held = state.watched(key).is_some_and(|held| {
            held.resource_version() == found.resource_version()
                && (found.expand()).is_ok_and(|it| self.packer.is_same(held, it.encoded()))
        });
        if !is_held {
            state.observe(found, None);
        }
    }

    /// The rider's object, and a revision that is no older than anything shown of it: a wider
    /// watch that takes over skips the changes up to there.
    async fn fetch_dated(
        &self,
        id: &LaneId,
        passed_on: Option<Revision>,
    ) -> Result<(Option<Object>, Option<Revision>)> {
        let key = id.range.as_ref();
        let found = self.fetch(key).await?;
        let has_gone = |state: &State| {
            state.watched(key).is_some()
                || state.overlay().concerns(key)
                || (state.feeds.lane(id)).is_some_and(|lane| lane.position > passed_on)
        };
        if found.is_none() && has_gone(&self.state.read()) {
            return self.look_up(key).await;
        }
        let revision = found.as_ref().and_then(Object::revision).max(passed_on);
        Ok((found, revision))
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
    pub(super) fn alight(self: &Arc<Self>, state: &mut State, key: Range<&str>) {
        self.redrive(state, key, |lane, id| match lane.drive {
            Drive::Rider { .. } => Some(self.own_watch(id, 0)),
            Drive::Own { .. } => None,
        });
    }

    /// The lane gets a new identity, so that its old task can no longer write.
    pub(super) fn redrive(
        &self,
        state: &mut State,
        key: Range<&str>,
        drive: impl FnOnce(&Lane, &LaneId) -> Option<Drive>,
    ) {
        let id = LaneId {
            range: key.owned(),
            created: state.tick(),
        };
        if let Some(lane) = state.feeds.only_lane(key)
            && let Some(drive) = drive(lane, &id)
        {
            (lane.created, lane.drive) = (id.created, drive);
        }
    }
}

fn carrier_of<'s>(state: &'s State, key: Range<&str>) -> Option<&'s Carrier> {
    state.carriers.0.get(key.namespace().unwrap_or(""))
}

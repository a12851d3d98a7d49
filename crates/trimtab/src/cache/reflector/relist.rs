//! Applies a list as a difference, so that unchanged objects keep their memory and raise no event.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use hashbrown::HashMap;
use trimtab_query::{Clause, Filter};
use trimtab_store::{Object, Revision, wire::Encoded};

use crate::{
    Result,
    api::{self, Selection, Watch, WatchEvent, WatchFrom},
    cache::{
        KindCache, Range, Removal,
        feeds::{Drive, Lane, LaneId, Tick},
        range::{ByKey, KeySet},
        state::{Farewell, State},
    },
};

/// One list of one lane, from its request to its last object.
pub(super) struct Relist<'a> {
    kind: &'a Arc<KindCache>,
    lane: &'a LaneId,
    began: Tick,
    seen: KeySet,
    /// Keys on which this list and another watch disagree, for the server to decide.
    disputed: Vec<Range>,
}

impl<'a> Relist<'a> {
    /// Call it before the request is sent.
    pub(super) fn begin(kind: &'a Arc<KindCache>, lane: &'a LaneId) -> Self {
        let began = kind.mutate(State::tick);
        Self {
            kind,
            lane,
            began,
            seen: KeySet::new(),
            disputed: Vec::new(),
        }
    }

    /// Takes one listed object, if it passes the terms that the server left to us.
    pub(in crate::cache) fn add(&mut self, encoded: Encoded<'_>, rest: &Filter) -> Result<()> {
        self.kind.activity.note_format(encoded.format);
        let object = match self.unchanged(encoded) {
            Some(held) => held,
            None => self.kind.packer.pack(encoded)?,
        };
        let is_kept = self.kind.mutate_for(self.lane, |state| {
            let probe = state.probe(&object).packed_from(Some(encoded));
            if !probe.matches(rest).unwrap_or(true) {
                return false;
            }
            let key = Range::of(&object);
            let is_ours = state
                .feeds
                .owner(key)
                .is_some_and(|(range, _)| *range == self.lane.range);
            if !is_ours || state.watched(key).is_some_and(|held| held.ptr_eq(&object)) {
                return true;
            }
            let is_same_version =
                state.watched(key).map(Object::revision) == Some(object.revision());
            if self.kind.is_union() && !is_same_version && state.has_applied(key, object.revision())
            {
                self.disputed.push(key.owned());
            } else {
                state.observe(&object, Some(encoded));
            }
            true
        });
        if is_kept == Some(true) {
            self.seen.replace(ByKey(object));
        }
        Ok(())
    }

    /// Takes the objects of a streaming list, and returns its resourceVersion and its watch.
    /// `None` if the server refuses to stream, or ignores the request and so never marks the end.
    pub(in crate::cache) async fn stream(
        &mut self,
        selection: &Selection,
        rest: &Filter,
    ) -> Result<Option<(String, Box<Watch>)>> {
        let cannot_stream = |error: &api::Error| {
            error.is_streaming_unsupported() || error.status().is_some_and(|it| it.code == 400)
        };
        let opened = self.kind.api().watch(selection, WatchFrom::InitialEvents);
        let mut watch = match opened.await {
            Err(error) if cannot_stream(&error) => return Ok(None),
            opened => Box::new(opened?),
        };
        loop {
            match watch.next().await {
                Ok(Some(WatchEvent::Added(encoded))) => self.add(encoded, rest)?,
                Ok(Some(WatchEvent::Bookmark {
                    resource_version,
                    initial_events_end: true,
                })) => return Ok(Some((resource_version, watch))),
                Ok(Some(WatchEvent::Bookmark { .. })) => {}
                Ok(_) | Err(api::Error::TimedOut { .. }) => return Ok(None),
                Err(error) if cannot_stream(&error) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// The stored object, if it is the same in content too: a new CRD default or a restore
    /// changes objects under the same resourceVersion.
    fn unchanged(&self, encoded: Encoded<'_>) -> Option<Object> {
        let header = encoded.header().ok()?;
        let held = self
            .kind
            .state
            .read()
            .watched(Range::Name(&header.namespace, &header.name))?
            .clone();
        let is_same = held.resource_version() == header.resource_version
            && self.kind.packer.is_same(&held, encoded);
        is_same.then_some(held)
    }

    /// Removes what the list lacks, takes over from narrower feeds, and lets reads in.
    pub(super) async fn finish(mut self, version: &str, clause: &Clause) -> Result<()> {
        let (kind, lane, revision) = (self.kind, self.lane, Revision::parse(version));
        kind.mutate_for(lane, |state| {
            let Some(own) = state.feeds.lane_mut(lane) else {
                return;
            };
            let went_back = own.position > revision;
            state.relists += u64::from(own.listed > 0);
            // From here on no narrower feed may start, or two would write the same keys.
            own.listed = own.listed.max(1);
            if went_back {
                state.forget_floors_in(lane.range.as_ref());
            }
            let ahead = self.take_over(state, revision);
            self.sweep(state, revision, clause, &ahead);
            state.set_floors(
                ahead
                    .into_iter()
                    .filter_map(|(range, floor)| Some((range, floor?))),
            );
        });
        self.arbitrate(&self.disputed).await?;
        let let_in = |state: &mut State, complete_at| {
            if let Some(feed) = state.feeds.get_mut(lane.range.as_ref()) {
                feed.complete_at = complete_at;
            }
            kind.report_health(state, lane, Some((self.began, revision)));
        };
        // In one step, so that of two lanes which finish together one is the last.
        let others = kind.mutate_for(lane, |state| {
            let others = kind.out_of_step(state, lane, revision);
            if others.is_empty() {
                let_in(state, None);
            }
            others
        });
        let Some(others) = others.filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        for other in others {
            let missing = kind.missing_at(lane.range.as_ref(), other, version).await?;
            self.arbitrate(&missing).await?;
        }
        kind.mutate_for(lane, |state| let_in(state, revision));
        Ok(())
    }

    async fn arbitrate(&self, keys: &[Range]) -> Result<()> {
        for key in keys {
            self.kind.arbitrate(self.lane, key.as_ref(), None).await?;
        }
        Ok(())
    }

    /// Retires the feeds inside ours. Returns their ranges, each with the revision that it had
    /// reached if that is later than the list: those keep their state until our watch gets there.
    fn take_over(
        &mut self,
        state: &mut State,
        revision: Option<Revision>,
    ) -> HashMap<Range, Option<Revision>> {
        let ours = self.lane.range.as_ref();
        if matches!(ours, Range::Name(..)) {
            return HashMap::new();
        }
        let retired = state.feeds.retire_inside(ours);
        state
            .carriers
            .retain(|namespace| !ours.contains(Range::Namespace(namespace)));
        let mut lanes = retired.values().flat_map(|feed| &feed.lanes);
        if lanes.any(Lane::has_failed_reads)
            && let Some(heir) = state.feeds.lane(self.lane)
        {
            heir.failed_a_read.store(true, Relaxed);
        }
        let floor = |position: Option<Revision>| position.filter(|_| position > revision);
        let ahead = retired
            .iter()
            .map(|(range, feed)| (range.clone(), floor(feed.shown_up_to(self.began))))
            .collect();
        if self.kind.is_union() {
            return ahead;
        }
        for ByKey(object) in &self.seen {
            let key = Range::of(object);
            let held = state.watched(key);
            let is_same = |held: &Object| held.resource_version() == object.resource_version();
            if held.is_some_and(is_same) || is_ahead(&ahead, key) {
                continue;
            }
            // A rider does not know as of when its object is absent.
            let mut lanes = retired.get(&key).into_iter().flat_map(|feed| &feed.lanes);
            let was_riding = lanes.any(|lane| matches!(lane.drive, Drive::Rider { .. }));
            if held.map_or(was_riding, |held| held.revision() > object.revision()) {
                self.disputed.push(key.owned());
            } else {
                state.observe(object, None);
            }
        }
        ahead
    }

    fn sweep(
        &mut self,
        state: &mut State,
        revision: Option<Revision>,
        clause: &Clause,
        retired: &HashMap<Range, Option<Revision>>,
    ) {
        let reason = if self.kind.is_filtered() {
            Removal::Unknown
        } else {
            Removal::Deleted
        };
        let ours = Filter::from(clause.clone());
        for object in state.watched_in(self.lane.range.as_ref()) {
            let key = Range::of(&object);
            if self.seen.contains(object.key()) || is_ahead(retired, key) {
                continue;
            }
            if self.kind.is_union() {
                if state.probe(&object).matches(&ours).unwrap_or(true) {
                    self.disputed.push(key.owned());
                }
            } else if object.revision() > revision
                && key.enclosing().any(|r| retired.contains_key(&r))
            {
                self.disputed.push(key.owned());
            } else {
                state.observe_removal(key, &Farewell::unseen(reason));
                state.settle_up_to(key, revision);
            }
        }
    }
}

fn is_ahead(retired: &HashMap<Range, Option<Revision>>, key: Range<&str>) -> bool {
    key.enclosing()
        .any(|range| retired.get(&range).is_some_and(Option::is_some))
}

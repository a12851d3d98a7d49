//! Asking the server about one key on which watches disagree.

use std::sync::Arc;

use trimtab_query::Clause;
use trimtab_store::{Object, Revision};

use crate::{
    Result,
    api::ListFrom,
    cache::{
        KindCache, Pushdown, Range, Removal,
        feeds::LaneId,
        state::{Farewell, State},
    },
};

impl KindCache {
    /// Whether another watch, or a look-up, was quicker than the one that reports this change.
    pub(in crate::cache) fn is_old_news(
        &self,
        state: &State,
        key: Range<&str>,
        revision: Option<Revision>,
        is_deleted: bool,
    ) -> bool {
        // Some aggregated servers give a deletion the version of the object's last state.
        let ends_held_state = is_deleted
            && !self.is_union()
            && state.watched(key).and_then(Object::revision) == revision;
        // A lane that listed before the others replays what has since been found to be gone.
        let is_gone_by_now = self.is_union()
            && revision.is_some()
            && state.watched(key).is_none()
            && (state.feeds.owner(key)).is_some_and(|(_, feed)| revision <= feed.complete_at);
        is_gone_by_now || !ends_held_state && state.has_applied(key, revision)
    }

    /// The state of one key and the revision as of which that holds. It is a list, since only
    /// that dates an absence, and needs no right that the watch lacks.
    pub(in crate::cache) async fn look_up(
        &self,
        key: Range<&str>,
    ) -> Result<(Option<Object>, Option<Revision>)> {
        let mut selection = Pushdown::new(self.resource(), key, &Clause::everything()).selection;
        selection.metadata_only = self.is_metadata_only();
        let mut listing = self.api().list(&selection, ListFrom::Now).await?;
        let mut found = None;
        while let Some(encoded) = listing.next().await? {
            found = Some(self.packer.pack(encoded)?)
                .filter(|it| Range::of(it) == key)
                .or(found);
        }
        Ok((found, Revision::parse(listing.resource_version())))
    }

    /// Lets the server decide on a key that one watch has lost and another may be about to bring:
    /// an object that moves between two selectors is deleted on one and added on the other, in
    /// either order. `lost` is the state in which the watch reported it as deleted.
    pub(super) async fn arbitrate(
        self: &Arc<Self>,
        lane: &LaneId,
        key: Range<&str>,
        lost: Option<&Object>,
    ) -> Result<()> {
        let version = |state: &State| {
            state
                .watched(key)
                .map(|held| held.resource_version().to_owned())
        };
        loop {
            let before = version(&self.state.read());
            let (found, revision) = self.look_up(key).await?;
            let is_decided = self.mutate_for(lane, |state| {
                let is_overtaken = self.is_overtaken(state, lane, found.as_ref(), revision);
                if version(state) != before || is_overtaken {
                    return false;
                }
                self.apply_verdict(state, key, found, lost);
                state.settle_up_to(key, revision);
                state.set_floors(revision.map(|revision| (key.owned(), revision)));
                true
            });
            if is_decided != Some(false) {
                return Ok(());
            }
        }
    }

    /// Whether every lane that would report the end of `found` is already past the look-up, so
    /// that none would correct it.
    fn is_overtaken(
        &self,
        state: &State,
        lane: &LaneId,
        found: Option<&Object>,
        at: Option<Revision>,
    ) -> bool {
        let Some((found, feed)) = found.zip(state.feeds.get(lane.range.as_ref())) else {
            return false;
        };
        let probe = state.probe(found);
        let holds = |clause: &Clause| clause.matches_with(|key| probe.values(key)).unwrap_or(true);
        let lanes = self.filter.clauses().iter().zip(&feed.lanes);
        let mut holders = lanes
            .filter(|(clause, _)| holds(clause))
            .map(|(_, it)| it)
            .peekable();
        // Our own position may date from before a restore.
        holders.peek().is_some()
            && holders
                .all(|it| it.created != lane.created && it.trouble.is_none() && it.position > at)
    }

    fn apply_verdict(
        &self,
        state: &mut State,
        key: Range<&str>,
        found: Option<Object>,
        lost: Option<&Object>,
    ) {
        let held = state.watched(key).cloned();
        let is_held =
            |object: &Object| held.as_ref().is_some_and(|held| held.uid() == object.uid());
        let farewell = match found {
            Some(found) if self.admits(state, &found) => {
                if held.is_none_or(|held| held.resource_version() != found.resource_version()) {
                    state.observe(&found, None);
                }
                return;
            }
            Some(found) if is_held(&found) => Farewell {
                reason: Removal::Left,
                final_state: Some(found),
            },
            _ => Farewell {
                reason: Removal::Deleted,
                final_state: lost.filter(|it| is_held(it)).cloned(),
            },
        };
        state.observe_removal(key, &farewell);
    }
}

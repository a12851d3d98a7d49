//! Objects that move between two selectors while those are listed, and so are in neither list.

use trimtab_query::Clause;
use trimtab_store::Revision;

use crate::{
    Result,
    api::ListFrom,
    cache::{KindCache, Pushdown, Range, feeds::LaneId, state::State},
};

impl KindCache {
    /// The other lanes' selectors, where they are not as of the `revision` that `lane` has listed.
    /// There are none while another lane has yet to list, since the last one looks for all.
    pub(super) fn out_of_step(
        &self,
        state: &State,
        lane: &LaneId,
        revision: Option<Revision>,
    ) -> Vec<&Clause> {
        let feed = state.feeds.get(lane.range.as_ref());
        let lanes = feed.into_iter().flat_map(|feed| &feed.lanes);
        let others =
            (lanes.zip(self.filter.clauses())).filter(|(it, _)| it.created != lane.created);
        if revision.is_none() || others.clone().any(|(it, _)| it.is_due()) {
            return Vec::new();
        }
        let apart = others.filter(|(it, _)| it.position != revision);
        apart.map(|(_, clause)| clause).collect()
    }

    /// The keys that `clause` matched at `version`, and that no lane has brought.
    pub(super) async fn missing_at(
        &self,
        range: Range<&str>,
        clause: &Clause,
        version: &str,
    ) -> Result<Vec<Range>> {
        let Pushdown {
            mut selection,
            rest,
        } = Pushdown::new(self.resource(), range, clause);
        selection.metadata_only = self.is_metadata_only() || rest.is_everything();
        let from = ListFrom::Exactly(version.into());
        let mut listing = self.api().list(&selection, from).await?;
        let mut missing = Vec::new();
        while let Some(encoded) = listing.next().await? {
            let object = self.whole.wrap(encoded)?;
            let (key, state) = (Range::of(&object), self.state.read());
            let matches = || state.probe(&object).matches(&rest);
            if state.watched(key).is_none() && matches().unwrap_or(true) {
                missing.push(key.owned());
            }
        }
        Ok(missing)
    }
}

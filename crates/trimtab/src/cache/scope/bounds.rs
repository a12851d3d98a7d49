//! What a kind's scope and the cached namespaces admit.

use std::{collections::BTreeSet, sync::Arc};

use trimtab_query::{Filter, Key, Query};
use trimtab_store::Object;

use crate::{
    Error, Result,
    cache::{KindCache, Range, ViewCheck, Want, range::Ranges, state::State},
};

impl KindCache {
    /// Whether a miss in the store may be an object that the scope's selectors leave out.
    pub(crate) fn is_filtered(&self) -> bool {
        !self.filter.is_everything()
    }

    pub(crate) fn scope_covers(&self, filter: &Filter) -> bool {
        filter.implies(&self.filter)
    }

    pub(crate) fn refuses_outside(&self) -> bool {
        self.scope.refuses_outside
    }

    /// Refuses a view or a term that needs fields which the scope does not keep.
    pub(crate) fn check_kept(&self, check_view: ViewCheck, want: Want<'_>) -> Result<()> {
        let Some(kept) = &self.kept else {
            return Ok(());
        };
        check_view(kept, self.kind())?;
        want.keys().try_for_each(|key| self.check_key_kept(key))
    }

    pub(crate) fn check_key_kept(&self, key: &Key) -> Result<()> {
        Ok(self
            .kept
            .as_ref()
            .map_or(Ok(()), |kept| kept.check_key(self.kind(), key))?)
    }

    pub(in crate::cache) fn check_within_scope(&self, state: &State, want: Want<'_>) -> Result<()> {
        if let Want::Filter(filter) = want
            && self.is_filtered()
            && !self.scope_covers(filter)
        {
            return Err(self.outside_scope(format_args!("matching {filter}")));
        }
        if state.namespaces.is_none() {
            return Ok(());
        }
        match self
            .ranges_of(want)
            .into_iter()
            .find(|&it| state.is_outside(it))
        {
            Some(range) => Err(self.outside_scope(range)),
            None => Ok(()),
        }
    }

    pub(crate) fn outside_scope(&self, wanted: impl std::fmt::Display) -> Error {
        Error::OutsideScope {
            kind: self.kind().kind.clone(),
            wanted: wanted.to_string(),
        }
    }

    /// Whether several watches, each with its own selector, write the same keys.
    pub(in crate::cache) fn is_union(&self) -> bool {
        self.filter.clauses().len() > 1
    }

    pub(in crate::cache) fn is_metadata_only(&self) -> bool {
        self.kept
            .as_ref()
            .is_some_and(|kept| kept.is_within_metadata())
    }

    /// Whether the scope admits `object`. One that cannot be tested is admitted, so that it is
    /// reported by the reads that trip over it.
    pub(in crate::cache) fn admits(&self, state: &State, object: &Object) -> bool {
        state.probe(object).matches(&self.filter).unwrap_or(true)
    }

    /// The parts of `range` that lie in `namespaces`.
    pub(in crate::cache) fn clip<'a>(
        namespaces: Option<&'a BTreeSet<String>>,
        range: Range<&'a str>,
    ) -> Ranges<'a> {
        match (namespaces, range.namespace()) {
            (Some(all), None) => all
                .iter()
                .map(|space| Range::Namespace(space.as_str()))
                .collect(),
            (Some(all), Some(namespace)) if !all.contains(namespace) => Ranges::new(),
            _ => [range].into_iter().collect(),
        }
    }

    pub(in crate::cache) fn set_namespaces(self: &Arc<Self>, namespaces: &Arc<BTreeSet<String>>) {
        if !self.resource().namespaced || self.scope.namespaces.is_some() {
            return;
        }
        self.mutate(|state| {
            let before = state.namespaces.replace(namespaces.clone());
            if before.as_ref() == Some(namespaces) {
                return;
            }
            let is_outside = |range: &&Range| state.is_outside(range.as_ref());
            let outside: Vec<Range> = state.feeds.ranges().filter(is_outside).cloned().collect();
            if state.feeds.retire(Range::All).is_some() {
                // Narrower feeds first, so that objects which stay are not reported as removed.
                self.serve_subscribers(state);
            }
            outside.iter().for_each(|range| state.drop_feed(range));
            state
                .carriers
                .retain(|namespace| namespaces.contains(namespace));
            state.note_feeds_changed();
            self.wake_range(state, Range::All);
        });
    }

    /// The objects that the scope and the namespaces admit now.
    pub(crate) fn scope_query(&self) -> Query {
        let query = self.scope.query.clone().unwrap_or_default();
        query.and(self.namespaces_query())
    }

    /// The objects that the namespaces admit now.
    pub(crate) fn namespaces_query(&self) -> Query {
        match &self.state.read().namespaces {
            Some(namespaces) => Query::new().field_in("metadata.namespace", namespaces.iter()),
            None => Query::new(),
        }
    }
}

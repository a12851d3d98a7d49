//! Answers a filter: starts from the fewest objects that one term allows, and checks the other
//! terms through their columns.

use std::fmt;

use smallvec::SmallVec;
use trimtab_query::{Clause, Filter, Key, Term};

use crate::{Error, Object, Probe, Store, index::Column, store::Slot};

type GroupIds = SmallVec<[u32; 4]>;

/// How a query was answered. `Display` prints it for people.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The keys whose indexes were used.
    pub indexes: Vec<Key>,
    /// The keys that had no index, so that objects were read for them.
    pub scanned: Vec<Key>,
    /// For each alternative, the term that gave the first candidates; `None` for all objects.
    pub starts: Vec<Option<Term>>,
    /// How many objects were candidates.
    pub examined: usize,
    /// How many matched.
    pub matched: usize,
    /// How many the store holds.
    pub stored: usize,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, keys) in [
            ("indexes used", &self.indexes),
            ("read from objects", &self.scanned),
        ] {
            if !keys.is_empty() {
                let keys: Vec<String> = keys.iter().map(Key::to_string).collect();
                writeln!(f, "{label}: {}", keys.join(", "))?;
            }
        }
        for start in &self.starts {
            match start {
                Some(term) => writeln!(f, "started from: {term}")?,
                None => writeln!(f, "started from: all objects")?,
            }
        }
        write!(
            f,
            "examined {} of {} objects, matched {}",
            self.examined, self.stored, self.matched
        )
    }
}

/// One term with what is known of it before any object is looked at.
struct Check<'a> {
    term: &'a Term,
    column: Option<&'a Column>,
    /// The groups for which the term holds, sorted, where finding them was worth it. Those that
    /// fail another term of the clause may be left out.
    groups: Option<GroupIds>,
}

impl<'a> Check<'a> {
    fn new(term: &'a Term, column: Option<&'a Column>) -> Self {
        let groups = column.zip(term.wanted()).map(|(column, wanted)| {
            sorted(
                wanted
                    .iter()
                    .flat_map(|text| column.groups_with(text.as_ref())),
            )
        });
        Self {
            term,
            column,
            groups,
        }
    }

    /// Decides the term for each distinct value that may pass, if there are fewer than candidates.
    fn decide_groups(&mut self, clause: &Clause, candidates: usize) {
        let Some(column) = self.column.filter(|_| self.groups.is_none()) else {
            return;
        };
        let holds = |&id: &u32| self.term.holds(&column.group(id).values);
        self.groups = match clause.span(self.term) {
            Some(span) => {
                let within: GroupIds = column.groups_within(span).take(candidates).collect();
                (within.len() < candidates).then(|| sorted(within.into_iter().filter(holds)))
            }
            None => (column.group_count() < candidates)
                .then(|| sorted(column.group_ids().filter(holds))),
        };
    }

    /// The slots that may match. Unreadable objects are among them, so that they are reported.
    fn postings(&self) -> Option<impl Iterator<Item = &'a [Slot]>> {
        let (column, groups) = self.column.zip(self.groups.as_ref())?;
        Some(
            groups
                .iter()
                .chain([&Column::UNREADABLE])
                .map(|&id| &*column.group(id).slots),
        )
    }

    fn size(&self) -> Option<usize> {
        Some(self.postings()?.map(<[Slot]>::len).sum())
    }

    /// Keeps the slots for which the term holds or cannot be told without reading the object.
    fn narrow(&self, slots: &mut Vec<Slot>) {
        let Some(column) = self.column else { return };
        match self.groups.as_deref() {
            Some(few) if few.last().is_none_or(|&id| id < u64::BITS) => {
                let mask = few.iter().fold(0_u64, |mask, id| mask | 1 << id);
                keep(slots, column, |id| mask.unbounded_shr(id) & 1 == 1);
            }
            Some(many) => keep(slots, column, |id| many.binary_search(&id).is_ok()),
            None => keep(slots, column, |id| {
                self.term.holds(&column.group(id).values)
            }),
        }
    }

    fn is_decided_for(&self, slot: Slot) -> bool {
        self.column
            .is_some_and(|column| column.group_of(slot) != Column::UNREADABLE)
    }

    fn is_always_decided(&self) -> bool {
        self.column
            .is_some_and(|column| column.group(Column::UNREADABLE).slots.is_empty())
    }
}

/// Unlike `retain` it does not branch on the verdict, which a processor cannot predict.
fn keep(slots: &mut Vec<Slot>, column: &Column, holds: impl Fn(u32) -> bool) {
    let mut kept = 0;
    for at in 0..slots.len() {
        let slot = slots[at];
        let group = column.group_of(slot);
        slots[kept] = slot;
        kept += usize::from((group == Column::UNREADABLE) | holds(group));
    }
    slots.truncate(kept);
}

fn sorted(ids: impl Iterator<Item = u32>) -> GroupIds {
    let mut ids: GroupIds = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

impl Store {
    /// The objects that match, in the server's order.
    ///
    /// Fails if whether an object matches depends on a term for which it cannot be read: leaving
    /// it out and putting it in could both be wrong.
    pub fn select(&self, filter: &Filter) -> Result<Vec<Object>, Error> {
        if filter.is_everything() {
            let mut objects = Vec::with_capacity(self.len());
            for run in self.order.runs() {
                objects.extend(run.iter().filter_map(|&slot| self.at(slot).cloned()));
            }
            return Ok(objects);
        }
        Ok(self.handles(&self.matching(filter, None)?))
    }

    /// How many objects match.
    pub fn count(&self, filter: &Filter) -> Result<usize, Error> {
        if filter.is_everything() {
            Ok(self.len())
        } else {
            Ok(self.matching(filter, None)?.len())
        }
    }

    /// Runs the query and tells how it went.
    pub fn explain(&self, filter: &Filter) -> Result<Plan, Error> {
        let mut plan = Plan {
            stored: self.len(),
            ..Plan::default()
        };
        plan.matched = self.matching(filter, Some(&mut plan))?.len();
        for key in filter.keys() {
            let list = if self.is_indexed(key) {
                &mut plan.indexes
            } else {
                &mut plan.scanned
            };
            list.push(key.clone());
        }
        Ok(plan)
    }

    pub(crate) fn handles(&self, slots: &[Slot]) -> Vec<Object> {
        let mut objects = Vec::with_capacity(slots.len());
        objects.extend(slots.iter().filter_map(|&slot| self.at(slot).cloned()));
        objects
    }

    /// The matching slots, in order.
    pub(crate) fn matching(
        &self,
        filter: &Filter,
        mut plan: Option<&mut Plan>,
    ) -> Result<Vec<Slot>, Error> {
        let mut slots = Vec::new();
        for clause in filter.clauses() {
            let more = self.matching_clause(clause, filter, plan.as_deref_mut())?;
            if slots.is_empty() {
                slots = more;
            } else {
                slots.extend(more);
            }
            // Thousands of alternatives may each match most of the store.
            if slots.len() > 2 * self.len() {
                self.order.sort(&mut slots);
            }
        }
        self.order.sort(&mut slots);
        Ok(slots)
    }

    fn matching_clause(
        &self,
        clause: &Clause,
        filter: &Filter,
        plan: Option<&mut Plan>,
    ) -> Result<Vec<Slot>, Error> {
        let mut checks: SmallVec<[Check<'_>; 4]> = (clause.terms().iter())
            .map(|term| Check::new(term, self.columns.get(term.key())))
            .collect();
        let mut fewest = checks
            .iter()
            .filter_map(Check::size)
            .min()
            .unwrap_or(self.len());
        for check in &mut checks {
            check.decide_groups(clause, fewest);
            fewest = fewest.min(check.size().unwrap_or(fewest));
        }
        checks.sort_by_key(|check| check.size().unwrap_or(usize::MAX));

        let mut slots = Vec::with_capacity(fewest);
        let start = match checks
            .first()
            .and_then(|first| Some((first.term, first.postings()?)))
        {
            Some((term, postings)) => {
                postings.for_each(|posting| slots.extend_from_slice(posting));
                Some(term)
            }
            None => {
                self.order
                    .runs()
                    .for_each(|run| slots.extend_from_slice(run));
                None
            }
        };
        if let Some(plan) = plan {
            plan.starts.push(start.cloned());
            plan.examined += slots.len();
        }
        for check in checks.iter().skip(start.iter().len()) {
            check.narrow(&mut slots);
        }
        if checks.iter().all(Check::is_always_decided) {
            return Ok(slots);
        }
        let mut matches = Vec::new();
        for slot in slots {
            if self.passes_by_reading(slot, &checks, filter)? {
                matches.push(slot);
            }
        }
        Ok(matches)
    }

    fn passes_by_reading(
        &self,
        slot: Slot,
        checks: &[Check<'_>],
        filter: &Filter,
    ) -> Result<bool, Error> {
        let Some(object) = self.at(slot) else {
            return Ok(false);
        };
        let probe = Probe::new(object, self.functions());
        let mut verdict = Ok(true);
        for check in checks.iter().filter(|check| !check.is_decided_for(slot)) {
            match probe.extract(check.term.key()) {
                Ok(values) if check.term.holds(&values) => {}
                Ok(_) => return Ok(false),
                Err(error) => verdict = Err(error),
            }
        }
        // Another alternative may match it all the same.
        verdict.or_else(|_| probe.matches(filter))
    }
}

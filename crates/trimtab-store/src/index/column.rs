//! One index: for each slot its values, and for each value its slots.

use std::{collections::BTreeSet, hash::BuildHasher, ops::RangeInclusive, sync::OnceLock};

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};
use smallvec::SmallVec;
use trimtab_query::{Key, Value, Values, magnitude};

use crate::store::Slot;

const VACANT: u32 = u32::MAX;

/// The slots whose objects have the same values. A term is decided once for all of them.
#[derive(Default)]
pub(crate) struct Group {
    pub(crate) values: Values,
    pub(crate) slots: SmallVec<[Slot; 4]>,
}

#[derive(Clone, Copy)]
struct Cell {
    group: u32,
    /// Where the slot stands in its group, for removal in constant time.
    offset: u32,
}

pub(crate) struct Column {
    key: Key,
    cells: Vec<Cell>,
    groups: Vec<Group>,
    free_groups: Vec<u32>,
    /// Groups of exactly one text, by that text; all others by all their values.
    by_values: HashTable<u32>,
    /// For each text, the groups that have it among several values.
    among_several: HashMap<Box<str>, HashSet<u32>>,
    /// The groups by the magnitudes of their values. The first order test makes it.
    by_magnitude: OnceLock<BTreeSet<(i64, u32)>>,
    hasher: DefaultHashBuilder,
}

impl Column {
    /// The group of the objects whose values could not be read.
    pub(crate) const UNREADABLE: u32 = 0;

    pub(crate) fn new(key: Key) -> Self {
        Self {
            key,
            cells: Vec::new(),
            groups: vec![Group::default()],
            free_groups: Vec::new(),
            by_values: HashTable::new(),
            among_several: HashMap::new(),
            by_magnitude: OnceLock::new(),
            hasher: DefaultHashBuilder::default(),
        }
    }

    pub(crate) fn key(&self) -> &Key {
        &self.key
    }

    pub(crate) fn group_of(&self, slot: Slot) -> u32 {
        self.cells[slot as usize].group
    }

    pub(crate) fn group(&self, id: u32) -> &Group {
        &self.groups[id as usize]
    }

    pub(crate) fn group_count(&self) -> usize {
        self.by_values.len()
    }

    /// Every group but [`Self::UNREADABLE`].
    pub(crate) fn group_ids(&self) -> impl Iterator<Item = u32> {
        self.by_values.iter().copied()
    }

    pub(crate) fn groups_with(&self, text: &str) -> impl Iterator<Item = u32> {
        let is_just_text =
            |&id: &u32| matches!(&*self.group(id).values, [Value::Text(only)] if **only == *text);
        let alone = self
            .by_values
            .find(self.hasher.hash_one(text), is_just_text);
        alone
            .into_iter()
            .chain(self.among_several.get(text).into_iter().flatten())
            .copied()
    }

    /// A group comes once for each magnitude in `span` that it has.
    pub(crate) fn groups_within(&self, span: RangeInclusive<i64>) -> impl Iterator<Item = u32> {
        let places = |id| magnitudes(&self.group(id).values, id);
        let sorted =
            (self.by_magnitude).get_or_init(|| self.group_ids().flat_map(places).collect());
        let from_least = sorted.range((*span.start(), 0)..);
        from_least.map_while(move |(magnitude, id)| span.contains(magnitude).then_some(*id))
    }

    /// `None` records that the values could not be read.
    pub(crate) fn set(&mut self, slot: Slot, values: Option<Values>) {
        if self.cells.len() <= slot as usize {
            self.cells.resize(
                slot as usize + 1,
                Cell {
                    group: VACANT,
                    offset: 0,
                },
            );
        }
        let current = self.group_of(slot);
        let holds_values = current != VACANT && current != Self::UNREADABLE;
        if holds_values && values.as_ref() == Some(&self.group(current).values) {
            return;
        }
        self.clear(slot);
        let group = values.map_or(Self::UNREADABLE, |values| self.intern(values));
        let slots = &mut self.groups[group as usize].slots;
        self.cells[slot as usize] = Cell {
            group,
            offset: slots.len() as u32,
        };
        slots.push(slot);
    }

    pub(crate) fn clear(&mut self, slot: Slot) {
        let Some(cell) = self
            .cells
            .get_mut(slot as usize)
            .filter(|cell| cell.group != VACANT)
        else {
            return;
        };
        let Cell { group, offset } = *cell;
        cell.group = VACANT;
        let slots = &mut self.groups[group as usize].slots;
        slots.swap_remove(offset as usize);
        if let Some(&moved) = slots.get(offset as usize) {
            self.cells[moved as usize].offset = offset;
        }
        if slots.is_empty() && group != Self::UNREADABLE {
            self.release(group);
        }
    }

    fn intern(&mut self, values: Values) -> u32 {
        let hash = hash_values(&self.hasher, &values);
        if let Some(&id) = self
            .by_values
            .find(hash, |&id| self.group(id).values == values)
        {
            return id;
        }
        let id = self.free_groups.pop().unwrap_or_else(|| {
            self.groups.push(Group::default());
            self.groups.len() as u32 - 1
        });
        for text in texts_among_several(&values) {
            self.among_several
                .entry(text.into())
                .or_default()
                .insert(id);
        }
        if let Some(sorted) = self.by_magnitude.get_mut() {
            sorted.extend(magnitudes(&values, id));
        }
        self.groups[id as usize].values = values;
        let rehash = |&id: &u32| hash_values(&self.hasher, &self.groups[id as usize].values);
        self.by_values.insert_unique(hash, id, rehash);
        id
    }

    fn release(&mut self, id: u32) {
        let Group { values, .. } = std::mem::take(&mut self.groups[id as usize]);
        let hash = hash_values(&self.hasher, &values);
        if let Ok(entry) = self.by_values.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
        for text in texts_among_several(&values) {
            let Some(groups) = self.among_several.get_mut(text) else {
                continue;
            };
            groups.remove(&id);
            if groups.is_empty() {
                self.among_several.remove(text);
            }
        }
        if let Some(sorted) = self.by_magnitude.get_mut() {
            for place in magnitudes(&values, id) {
                sorted.remove(&place);
            }
        }
        self.free_groups.push(id);
    }
}

fn hash_values(hasher: &DefaultHashBuilder, values: &[Value]) -> u64 {
    match values {
        [Value::Text(only)] => hasher.hash_one(&**only),
        _ => hasher.hash_one(values),
    }
}

fn magnitudes(values: &[Value], group: u32) -> impl Iterator<Item = (i64, u32)> {
    texts(values).filter_map(move |text| Some((magnitude(text)?, group)))
}

fn texts_among_several(values: &[Value]) -> impl Iterator<Item = &str> {
    texts(values).filter(|_| values.len() > 1)
}

fn texts(values: &[Value]) -> impl Iterator<Item = &str> {
    values.iter().filter_map(|value| match value {
        Value::Text(text) => Some(&**text),
        _ => None,
    })
}

//! Indexes: every label, path and named function that queries use becomes a column.

mod column;
mod function;
mod probe;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use trimtab_query::Key;

pub(crate) use self::column::Column;
pub use self::{
    function::{IndexFn, IndexFns},
    probe::Probe,
};
use crate::{Object, store::Slot};

/// The most columns that a store keeps. The one unused for longest makes room for a new one.
pub const MAX_INDEXES: usize = 64;

/// The columns of one store.
#[derive(Default)]
pub(crate) struct Columns {
    entries: Vec<Entry>,
    /// Advances whenever a column is added or unused ones are dropped.
    clock: u64,
    swept_at: u64,
}

struct Entry {
    column: Column,
    last_used: AtomicU64,
}

impl Columns {
    /// The column for `key`, which thereby counts as used.
    pub(crate) fn get(&self, key: &Key) -> Option<&Column> {
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.column.key() == key)?;
        // Readers on many cores share this line: write it only if it changes.
        if entry.last_used.load(Relaxed) != self.clock {
            entry.last_used.store(self.clock, Relaxed);
        }
        Some(&entry.column)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.entries.iter().map(|entry| entry.column.key())
    }

    pub(crate) fn add(&mut self, column: Column) {
        self.discard(column.key());
        if self.entries.len() == MAX_INDEXES {
            let last_used = |&at: &usize| self.entries[at].last_used.load(Relaxed);
            let oldest = (0..MAX_INDEXES).min_by_key(last_used).unwrap_or(0);
            self.entries.remove(oldest);
        }
        let last_used = AtomicU64::new(self.clock);
        self.entries.push(Entry { column, last_used });
        self.clock += 1;
    }

    pub(crate) fn discard(&mut self, key: &Key) {
        self.entries.retain(|entry| entry.column.key() != key);
    }

    pub(crate) fn drop_unused(&mut self) {
        self.entries
            .retain(|entry| entry.last_used.load(Relaxed) >= self.swept_at);
        self.clock += 1;
        self.swept_at = self.clock;
    }

    pub(crate) fn set(&mut self, slot: Slot, probe: &Probe<'_>) {
        for Entry { column, .. } in &mut self.entries {
            column.set(slot, probe.extract(column.key()).ok());
        }
    }

    pub(crate) fn clear(&mut self, slot: Slot) {
        self.entries
            .iter_mut()
            .for_each(|entry| entry.column.clear(slot));
    }
}

/// Indexes being built from a snapshot, so that the store stays free for reads and writes.
///
/// From [`Store::plan_indexes`](crate::Store::plan_indexes), through [`run`](Self::run), to
/// [`Store::install`](crate::Store::install).
pub struct IndexBuild {
    pub(crate) columns: Vec<Column>,
    pub(crate) snapshot: Vec<Option<Object>>,
    pub(crate) functions: IndexFns,
}

impl IndexBuild {
    /// How many objects [`run`](Self::run) has to read, at most.
    pub fn size(&self) -> usize {
        self.snapshot.len()
    }

    /// Reads every object of the snapshot once.
    pub fn run(mut self) -> BuiltIndexes {
        for (slot, object) in self.snapshot.iter().enumerate() {
            fill(
                &mut self.columns,
                slot as Slot,
                object.as_ref(),
                &self.functions,
            );
        }
        BuiltIndexes(self)
    }
}

/// The result of [`IndexBuild::run`].
pub struct BuiltIndexes(pub(crate) IndexBuild);

pub(crate) fn fill(columns: &mut [Column], slot: Slot, object: Option<&Object>, with: &IndexFns) {
    let probe = object.map(|object| Probe::new(object, with));
    for column in columns {
        match &probe {
            Some(probe) => column.set(slot, probe.extract(column.key()).ok()),
            None => column.clear(slot),
        }
    }
}

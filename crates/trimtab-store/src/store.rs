//! The objects of one kind, by name and in order, with their indexes.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use trimtab_query::Key;

use crate::{
    BuiltIndexes, IndexBuild, IndexFn, IndexFns, MAX_INDEXES, Object, Probe,
    index::{self, Column, Columns},
    order::Order,
    wire::Encoded,
};

/// The number by which indexes refer to an object. It outlasts updates, and is reused.
pub(crate) type Slot = u32;

/// The objects of one kind and version. It has no lock of its own: an object and its index
/// entries change in one call.
#[derive(Default)]
pub struct Store {
    objects: Vec<Option<Object>>,
    free_slots: Vec<Slot>,
    by_name: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    bytes: usize,
    pub(crate) order: Order,
    pub(crate) columns: Columns,
    functions: IndexFns,
}

impl Store {
    /// An empty store with the given named indexes.
    pub fn with_functions(functions: IndexFns) -> Self {
        Self {
            functions,
            ..Self::default()
        }
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// The sum of [`Object::stored_bytes`].
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The object with this name. The namespace of a cluster-scoped object is empty.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Object> {
        self.find(namespace, name).map(|(_, object)| object)
    }

    /// All objects, in the server's order.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.order
            .runs()
            .flatten()
            .filter_map(|&slot| self.at(slot))
    }

    /// The objects of one namespace, in the server's order.
    pub fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Object> {
        let start = if namespace.is_empty() {
            String::new()
        } else {
            format!("{namespace}/")
        };
        let precedes = move |slot| self.at(slot).is_some_and(|object| *object.key() < *start);
        let objects = self.order.tail(precedes).filter_map(|slot| self.at(slot));
        objects.take_while(move |object| object.namespace() == namespace)
    }

    /// Stores `object` and returns the one that it replaces. `packed_from`, the bytes that the
    /// object was made of, saves expanding it for the indexes.
    pub fn put(&mut self, object: Object, packed_from: Option<Encoded<'_>>) -> Option<Object> {
        let slot = match self.find(object.namespace(), object.name()) {
            Some((slot, _)) => slot,
            None => self.make_room(&object),
        };
        self.columns.set(
            slot,
            &Probe::new(&object, &self.functions).packed_from(packed_from),
        );
        self.bytes += object.stored_bytes();
        let replaced = self.objects[slot as usize].replace(object);
        self.bytes -= replaced.as_ref().map_or(0, Object::stored_bytes);
        replaced
    }

    /// Takes out the object with this name.
    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Object> {
        let (slot, _) = self.find(namespace, name)?;
        let hash = self.hasher.hash_one((namespace, name));
        self.by_name
            .find_entry(hash, |&other| other == slot)
            .ok()?
            .remove();
        self.order.remove(slot);
        self.columns.clear(slot);
        self.free_slots.push(slot);
        let removed = self.objects[slot as usize].take()?;
        self.bytes -= removed.stored_bytes();
        Some(removed)
    }

    /// Lets queries use `name` as a field. Adding a name again does no harm.
    pub fn add_index(&mut self, name: &str, function: IndexFn) {
        if self.functions.add(name, function) {
            self.columns.discard(&Key::Index(name.into()));
        }
    }

    /// The named index functions.
    pub fn functions(&self) -> &IndexFns {
        &self.functions
    }

    /// The keys that have an index now.
    pub fn indexes(&self) -> impl Iterator<Item = &Key> {
        self.columns.keys()
    }

    /// Whether a query on `key` is answered without reading objects.
    pub fn is_indexed(&self, key: &Key) -> bool {
        self.columns.get(key).is_some()
    }

    /// Starts building the indexes that `keys` lack, if any. A query gives the same answer
    /// without them, by reading objects.
    pub fn plan_indexes<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Option<IndexBuild> {
        let mut columns: Vec<Column> = Vec::new();
        for key in keys.into_iter().take(MAX_INDEXES) {
            if !self.is_indexed(key) && columns.iter().all(|column| column.key() != key) {
                columns.push(Column::new(key.clone()));
            }
        }
        (!columns.is_empty()).then(|| IndexBuild {
            columns,
            snapshot: self.objects.clone(),
            functions: self.functions.clone(),
        })
    }

    /// Brings built indexes up to date with the changes since their snapshot, and uses them.
    pub fn install(&mut self, built: BuiltIndexes) {
        let IndexBuild {
            mut columns,
            snapshot,
            functions,
        } = built.0;
        if !functions.is_same(&self.functions) {
            columns.retain(|column| !matches!(column.key(), Key::Index(_)));
        }
        for slot in 0..self.objects.len().max(snapshot.len()) {
            let now = self.at(slot as Slot);
            let unchanged = match (snapshot.get(slot).and_then(Option::as_ref), now) {
                (Some(then), Some(now)) => then.ptr_eq(now),
                (then, now) => then.is_none() && now.is_none(),
            };
            if !unchanged {
                index::fill(&mut columns, slot as Slot, now, &functions);
            }
        }
        columns
            .into_iter()
            .for_each(|column| self.columns.add(column));
    }

    /// Drops the indexes that no query has read since the previous call.
    pub fn drop_unused_indexes(&mut self) {
        self.columns.drop_unused();
    }

    pub(crate) fn at(&self, slot: Slot) -> Option<&Object> {
        at(&self.objects, slot)
    }

    pub(crate) fn find(&self, namespace: &str, name: &str) -> Option<(Slot, &Object)> {
        let has_name = |object: &Object| object.name() == name && object.namespace() == namespace;
        let hash = self.hasher.hash_one((namespace, name));
        let &slot = self
            .by_name
            .find(hash, |&slot| self.at(slot).is_some_and(has_name))?;
        Some((slot, self.at(slot)?))
    }

    fn make_room(&mut self, object: &Object) -> Slot {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.objects.push(None);
            self.objects.len() as Slot - 1
        });
        let hash = |object: &Object| self.hasher.hash_one((object.namespace(), object.name()));
        let rehash = |&slot: &Slot| at(&self.objects, slot).map_or(0, hash);
        self.by_name.insert_unique(hash(object), slot, rehash);
        let precedes = |other| at(&self.objects, other).is_some_and(|o| o.key() < object.key());
        self.order.insert(slot, precedes);
        slot
    }
}

fn at(objects: &[Option<Object>], slot: Slot) -> Option<&Object> {
    objects.get(slot as usize)?.as_ref()
}

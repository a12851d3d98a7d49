//! Keeping only some fields of each object.

use std::{
    any::{TypeId, type_name},
    collections::BTreeMap,
    fmt,
};

use serde::de::{self, Deserialize, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use trimtab_query::{Document, Key, Kind, Path, Step};

use super::{Metadata, View};
use crate::{
    Error,
    wire::{Encoded, Format, Table},
};

const HEADER: [&str; 6] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "deletionTimestamp",
];

/// The only fields that a store keeps of each object, and the types that may view them.
///
/// A field that was cut looks the same as one that was never set. So a query on any other
/// path, and decoding as any other type, is refused with [`Error::NotKept`].
#[derive(Clone, Debug)]
pub struct Kept {
    root: Node,
    views: Vec<TypeId>,
}

/// The kept part of a value. Lists are transparent: a node applies to each element.
#[derive(Clone, Debug, Default)]
struct Node {
    whole: bool,
    fields: BTreeMap<Box<str>, Node>,
}

impl Kept {
    /// The fields of an [`Object`](crate::Object)'s header and nothing else.
    pub fn header() -> Self {
        let mut root = Node::default();
        for field in HEADER {
            root.child("metadata").child(field).whole = true;
        }
        Self {
            root,
            views: Vec::new(),
        }
    }

    /// All of `metadata`, viewed as [`Metadata`].
    pub fn metadata() -> Self {
        let mut kept = Self::header().viewed_as::<Metadata>();
        kept.root.child("metadata").whole = true;
        kept
    }

    /// Keeps `path` too, in every element of the lists that it crosses.
    pub fn with(mut self, path: &Path) -> Self {
        let mut node = &mut self.root;
        for step in path.steps() {
            match step {
                Step::Field(name) => node = node.child(name),
                Step::Where { key, .. } => node.child(key).whole = true,
                Step::Any | Step::Index(_) => {}
            }
        }
        node.whole = true;
        self
    }

    /// Vouches that `V` reads kept fields only.
    pub fn viewed_as<V: View>(mut self) -> Self {
        self.views.push(TypeId::of::<V>());
        self
    }

    /// Whether nothing outside `metadata` is kept.
    pub fn is_within_metadata(&self) -> bool {
        !self.root.whole && self.root.fields.len() == 1
    }

    /// Whether all of `metadata` is kept.
    pub fn has_all_metadata(&self) -> bool {
        self.root
            .fields
            .get("metadata")
            .is_some_and(|node| node.whole)
    }

    /// Refuses a type that was not vouched for.
    pub fn check_view<V: View>(&self, kind: &Kind) -> Result<(), Error> {
        if self.views.contains(&TypeId::of::<V>()) {
            return Ok(());
        }
        Err(Error::NotKept {
            kind: kind.kind.clone(),
            wanted: type_name::<V>().to_owned(),
        })
    }

    /// Refuses a key that reads a field which is not kept.
    pub fn check_key(&self, kind: &Kind, key: &Key) -> Result<(), Error> {
        if key
            .paths()
            .iter()
            .all(|path| self.root.covers(path.steps()))
        {
            return Ok(());
        }
        Err(Error::NotKept {
            kind: kind.kind.clone(),
            wanted: key.to_string(),
        })
    }

    /// The kept fields as JSON, or `None` where the object is to be stored as it came.
    pub(super) fn project(&self, encoded: Encoded<'_>) -> Option<Vec<u8>> {
        let is_metadata = encoded.format == Format::Protobuf(Table::builtin().metadata_only());
        if is_metadata && self.has_all_metadata() || encoded.has_reserved_key() {
            return None;
        }
        // One object nested too deeply to copy must not stop its kind from being cached.
        serde_json::to_vec(&encoded.read(&self.root).ok()?).ok()
    }
}

impl Node {
    fn child(&mut self, name: &str) -> &mut Node {
        self.fields.entry(name.into()).or_default()
    }

    fn covers(&self, steps: &[Step]) -> bool {
        let field_covers =
            |name: &str, rest| self.fields.get(name).is_some_and(|node| node.covers(rest));
        self.whole
            || match steps {
                [] => false,
                [Step::Field(name), rest @ ..] => field_covers(name, rest),
                [Step::Where { key, .. }, rest @ ..] => field_covers(key, &[]) && self.covers(rest),
                [Step::Any | Step::Index(_), rest @ ..] => self.covers(rest),
            }
    }
}

impl<'de> DeserializeSeed<'de> for &Node {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.whole {
            Value::deserialize(deserializer)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

/// A scalar where an object was expected is kept, so that a typed view still trips over it.
macro_rules! keep_scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for &Node {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(name) = map.next_key::<String>()? {
            match self.fields.get(name.as_str()) {
                Some(node) => drop(kept.insert(name, map.next_value_seed(node)?)),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(Value::Object(kept))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(element) = seq.next_element_seed(self)? {
            kept.push(element);
        }
        Ok(Value::Array(kept))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    keep_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

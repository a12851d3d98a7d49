//! The adapter above both formats that gives an object its real kind and hides `managedFields`.
//!
//! It wraps the object and its `metadata` only; everything deeper is read straight from the format.

use std::fmt;

use serde::{
    Serialize, Serializer,
    de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor},
};
use serde_transcode::transcode;
use trimtab_query::{Document, Kind, ReadError};

use super::{Encoded, Error, text::Text};

/// Whether a view shows `metadata.managedFields`, which are often half of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ManagedFields {
    /// Leave them out.
    Skip,
    /// Show them.
    Keep,
}

/// An object with its real `apiVersion` and `kind`, from [`Encoded::serializable`].
///
/// It streams into a serializer and builds no tree. Keys come in the order of the bytes.
/// A writer's failure keeps its text but not its `io::ErrorKind`.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    object: Encoded<'a>,
    edit: Root<'a>,
}

impl<'a> View<'a> {
    pub(super) fn new(object: Encoded<'a>, kind: &'a Kind, managed_fields: ManagedFields) -> Self {
        let edit = Root {
            kind,
            managed_fields,
        };
        Self { object, edit }
    }

    pub(super) fn deserialize<S: DeserializeSeed<'a>>(&self, seed: S) -> Result<S::Value, Error> {
        self.object.deserialize(Edited(seed, self.edit))
    }
}

impl Document for View<'_> {
    fn read<S, T>(&self, seed: S) -> Result<T, ReadError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Ok(self.deserialize(seed)?)
    }
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut failure = None;
        let outcome = self.deserialize(Output(serializer, &mut failure));
        outcome.map_err(|error| failure.unwrap_or_else(|| serde::ser::Error::custom(error)))
    }
}

/// A serializer, and a place for its error, which a deserializer cannot carry.
struct Output<'f, S: Serializer>(S, &'f mut Option<S::Error>);

impl<'de, S: Serializer> DeserializeSeed<'de> for Output<'_, S> {
    type Value = S::Ok;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Ok, D::Error> {
        transcode(input, self.0).map_err(|error| {
            *self.1 = Some(error);
            de::Error::custom("the output failed")
        })
    }
}

/// A change to the entries of one map.
trait Edit: Copy {
    fn apply<'de, A: MapAccess<'de>>(self, map: A) -> impl MapAccess<'de, Error = A::Error>;
}

/// A seed, a deserializer or a visitor on its way to the map that the edit is for.
struct Edited<T, E>(T, E);

impl<'de, S: DeserializeSeed<'de>, E: Edit> DeserializeSeed<'de> for Edited<S, E> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Edited(input, self.1))
    }
}

impl<'de, D: Deserializer<'de>, E: Edit> Deserializer<'de> for Edited<D, E> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Edited(visitor, self.1))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_option(Edited(visitor, self.1))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_ignored_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct enum identifier
    }
}

impl<'de, V: Visitor<'de>, E: Edit> Visitor<'de> for Edited<V, E> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(self.1.apply(map))
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Edited(input, self.1))
    }

    fn visit_none<F: de::Error>(self) -> Result<V::Value, F> {
        self.0.visit_none()
    }

    fn visit_unit<F: de::Error>(self) -> Result<V::Value, F> {
        self.0.visit_unit()
    }
}

#[derive(Clone, Copy, Debug)]
struct Root<'a> {
    kind: &'a Kind,
    managed_fields: ManagedFields,
}

impl Edit for Root<'_> {
    fn apply<'de, A: MapAccess<'de>>(self, map: A) -> impl MapAccess<'de, Error = A::Error> {
        RootEntries {
            map,
            edit: self,
            at: Entry::Start,
        }
    }
}

struct RootEntries<'a, A> {
    map: A,
    edit: Root<'a>,
    at: Entry,
}

/// The entry whose key was given last.
enum Entry {
    Start,
    ApiVersion,
    Kind,
    Metadata,
    Other,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for RootEntries<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let (entry, key) = match self.at {
            Entry::Start => (Entry::ApiVersion, "apiVersion"),
            Entry::ApiVersion => (Entry::Kind, "kind"),
            _ => {
                return next_wanted_key(&mut self.map, seed, |key| {
                    self.at = match key {
                        "metadata" => Entry::Metadata,
                        _ => Entry::Other,
                    };
                    !matches!(key, "apiVersion" | "kind")
                });
            }
        };
        self.at = entry;
        seed.deserialize(Text::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let kind = self.edit.kind;
        match self.at {
            Entry::ApiVersion => seed.deserialize(Text::new(&kind.api_version())),
            Entry::Kind => seed.deserialize(Text::new(&kind.kind)),
            Entry::Metadata if self.edit.managed_fields == ManagedFields::Skip => {
                self.map.next_value_seed(Edited(seed, HideManagedFields))
            }
            _ => self.map.next_value_seed(seed),
        }
    }
}

#[derive(Clone, Copy)]
struct HideManagedFields;

impl Edit for HideManagedFields {
    fn apply<'de, A: MapAccess<'de>>(self, map: A) -> impl MapAccess<'de, Error = A::Error> {
        MetadataEntries(map)
    }
}

struct MetadataEntries<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for MetadataEntries<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        next_wanted_key(&mut self.0, seed, |key| key != "managedFields")
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}

/// Skips entries until one is wanted, and gives its key to `seed`.
fn next_wanted_key<'de, A: MapAccess<'de>, K: DeserializeSeed<'de>>(
    map: &mut A,
    mut seed: K,
    mut wanted: impl FnMut(&str) -> bool,
) -> Result<Option<K::Value>, A::Error> {
    loop {
        match map.next_key_seed(KeyFilter(seed, &mut wanted))? {
            None => return Ok(None),
            Some(Ok(key)) => return Ok(Some(key)),
            Some(Err(unused)) => seed = unused,
        }
        map.next_value::<IgnoredAny>()?;
    }
}

/// Hands the seed back unused when the key is not wanted.
struct KeyFilter<K, F>(K, F);

impl<'de, K: DeserializeSeed<'de>, F: FnMut(&str) -> bool> DeserializeSeed<'de>
    for KeyFilter<K, F>
{
    type Value = Result<K::Value, K>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_str(self)
    }
}

impl<'de, K: DeserializeSeed<'de>, F: FnMut(&str) -> bool> Visitor<'de> for KeyFilter<K, F> {
    type Value = Result<K::Value, K>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(mut self, key: &str) -> Result<Self::Value, E> {
        if (self.1)(key) {
            self.0.deserialize(Text::new(key)).map(Ok)
        } else {
            Ok(Err(self.0))
        }
    }
}

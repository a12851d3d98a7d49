use std::{fmt, marker::PhantomData};

use serde::de::{DeserializeOwned, DeserializeSeed};
use trimtab_query::{Document, Kind, ReadError};

use super::{Error, Header, ManagedFields, Message, View, json, protobuf};

/// How an object's bytes are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object.
    Json,
    /// One protobuf message, without the magic number or the envelope.
    Protobuf(Message),
}

/// One object, as the server sent it.
///
/// A read fails only on the parts that it asks for, so JSON that is nested more than 128 deep
/// stops no one who skips it.
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    /// How to read the bytes.
    pub format: Format,
    /// The object.
    pub bytes: &'a [u8],
}

impl<'a> Encoded<'a> {
    /// An object in JSON.
    pub fn json(bytes: &'a [u8]) -> Self {
        Self {
            format: Format::Json,
            bytes,
        }
    }

    /// The object's identity. Nothing after `metadata` is looked at.
    pub fn header(&self) -> Result<Header<'a>, Error> {
        match self.format {
            Format::Json => json::header(self.bytes),
            Format::Protobuf(_) => protobuf::header(self.bytes),
        }
    }

    /// Decodes the object. `apiVersion` and `kind` come from `kind`, whatever the bytes say or lack.
    pub fn decode<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        managed_fields: ManagedFields,
    ) -> Result<T, Error> {
        let decode = |object: Encoded<'_>| {
            let view = object.serializable(kind, managed_fields);
            view.deserialize(PhantomData::<T>)
        };
        if self.format == Format::Json
            && let Some(spoiled) = json::spoil_reserved_keys(self.bytes)
        {
            decode(Encoded::json(&spoiled))?;
        }
        decode(*self)
    }

    /// The object as [`decode`](Self::decode) sees it, ready to stream into any serializer.
    pub fn serializable<'v>(&self, kind: &'v Kind, managed_fields: ManagedFields) -> View<'v>
    where
        'a: 'v,
    {
        View::new(*self, kind, managed_fields)
    }

    /// Whether reading it into a `serde_json::Value` other than by [`decode`](Self::decode) could mislead.
    pub(crate) fn has_reserved_key(&self) -> bool {
        self.format == Format::Json && json::spoil_reserved_keys(self.bytes).is_some()
    }

    pub(super) fn deserialize<S: DeserializeSeed<'a>>(&self, seed: S) -> Result<S::Value, Error> {
        match self.format {
            Format::Json => json::deserialize(self.bytes, seed),
            Format::Protobuf(message) => seed
                .deserialize(protobuf::Node::Message(message, self.bytes))
                .map_err(Error::from),
        }
    }
}

/// Reads the bytes as they are: `managedFields` are there, while `apiVersion` and `kind` may be
/// missing or those of `PartialObjectMetadata`. A [`View`] has the real ones.
impl Document for Encoded<'_> {
    fn read<S, T>(&self, seed: S) -> Result<T, ReadError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Ok(self.deserialize(seed)?)
    }
}

// The bytes may be a Secret's.
impl fmt::Debug for Encoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Encoded({:?}, {} bytes)", self.format, self.bytes.len())
    }
}

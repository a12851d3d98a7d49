//! The serde `Deserializer`: one protobuf value, shown as the server's JSON would show it.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::{Deserializer, Error as _, Unexpected, Visitor, value::MapAccessDeserializer};

use super::{
    collections::{Elements, Entries},
    message::{Message, Type},
    records::{Payload, Records, bytes_or_empty, int_or_zero, numbered},
    scalars::{self, Precision},
};
use crate::wire::{error::Fault, json, text::Text};

/// A value that has been found but not yet read, so ignoring it costs nothing.
#[derive(Clone, Copy)]
pub(in crate::wire) enum Node<'de> {
    Null,
    Bool(bool),
    Int(i64),
    String(&'de [u8]),
    Bytes(&'de [u8]),
    Time(Precision, &'de [u8]),
    Json(&'de [u8]),
    Message(Message, &'de [u8]),
    List(&'static Type, Records<'de>),
    Map(&'static Type, Records<'de>),
}

impl<'de> Node<'de> {
    #[inline(always)]
    pub(super) fn new(element: Type, payload: Payload<'de>) -> Result<Self, Fault> {
        Ok(match element {
            Type::String => Self::String(payload.bytes()?),
            Type::Message(message) => Self::Message(message, payload.bytes()?),
            Type::Int => Self::Int(payload.int()?),
            Type::Bool => Self::Bool(payload.int()? != 0),
            _ => Self::special(element, payload.bytes()?)?,
        })
    }

    fn special(element: Type, bytes: &'de [u8]) -> Result<Self, Fault> {
        let wrapped = || numbered(bytes).and_then(|[first]| bytes_or_empty(first));
        Ok(match element {
            Type::Time(_) if bytes.is_empty() => Self::Null,
            Type::Time(precision) => Self::Time(precision, bytes),
            Type::Strings => Self::List(&Type::String, Records(bytes)),
            Type::Quantity => match wrapped()? {
                [] => Self::String(b"0"),
                text => Self::String(text),
            },
            Type::Json => match wrapped()? {
                [] | b"null" => Self::Null,
                json => Self::Json(json),
            },
            Type::IntOrString => {
                let [is_string, int, string] = numbered(bytes)?;
                match int_or_zero(is_string)? {
                    0 => Self::Int(int_or_zero(int)?),
                    _ => Self::String(bytes_or_empty(string)?),
                }
            }
            _ => Self::Bytes(bytes),
        })
    }
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(value) => visitor.visit_bool(value),
            // As `serde_json` does; some visitors take only one of the two.
            Self::Int(value @ 0..) => visitor.visit_u64(value.cast_unsigned()),
            Self::Int(value) => visitor.visit_i64(value),
            Self::String(bytes) => match scalars::text(bytes) {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            Self::Bytes(bytes) => visitor.visit_string(BASE64_STANDARD.encode(bytes)),
            Self::Time(precision, bytes) => visitor.visit_string(scalars::time(bytes, precision)?),
            Self::Json(bytes) => json::parse(bytes, |json| json.deserialize_any(visitor)),
            Self::Message(message, bytes) => visitor.visit_map(Entries::fields(message, bytes)),
            Self::Map(element, records) => visitor.visit_map(Entries::map(element, records)),
            Self::List(element, records) => {
                let mut elements = Elements::new(element, records);
                let value = visitor.visit_seq(&mut elements)?;
                elements.end().map(|()| value)
            }
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self {
            Self::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let mut entries = match self {
            Self::String(bytes) => {
                return Text::new(&scalars::text(bytes)).deserialize_enum(name, variants, visitor);
            }
            Self::Json(bytes) => {
                return json::parse(bytes, |json| json.deserialize_enum(name, variants, visitor));
            }
            Self::Message(message, bytes) => Entries::fields(message, bytes),
            Self::Map(element, records) => Entries::map(element, records),
            _ => return self.deserialize_any(visitor),
        };
        let value = visitor.visit_enum(MapAccessDeserializer::new(&mut entries))?;
        match entries.advance()? {
            None => Ok(value),
            Some(_) => Err(Fault::invalid_type(Unexpected::Map, &"a single key")),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

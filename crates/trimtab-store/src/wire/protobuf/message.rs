//! What the table says of one message.

use std::{fmt, ptr};

use trimtab_query::{Path, Step, Zero};

use super::{Node, check::check, records::Payload, scalars::Precision};
use crate::wire::{Error, error::Fault};

/// The protobuf schema of one kind, from [`Table::message`](super::Table::message).
#[derive(Clone, Copy)]
pub struct Message(pub(super) &'static Layout);

pub(super) struct Layout {
    pub(super) name: &'static str,
    /// Indexed by field number.
    pub(super) fields: Box<[Option<Field>]>,
    /// In order of number.
    pub(super) implied: Box<[Implied]>,
}

/// An entry that JSON holds when the protobuf lacks the field.
pub(super) struct Implied {
    /// 0 for a field that is never sent.
    pub(super) number: u64,
    pub(super) name: &'static str,
    pub(super) value: Node<'static>,
}

#[derive(Clone, Copy)]
pub(in crate::wire) struct Field {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    pub(super) element: Type,
    pub(super) empty: Empty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Single,
    /// A message whose fields appear in JSON as its parent's own.
    Inline,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::wire) enum Type {
    Bool,
    Int,
    String,
    Bytes,
    Time(Precision),
    Quantity,
    IntOrString,
    /// `RawExtension` and `FieldsV1`: JSON text in field 1.
    Json,
    /// A message that only wraps a list of strings.
    Strings,
    Message(Message),
}

/// What JSON holds when a field is zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Empty {
    /// A zero is shown.
    Keep,
    /// A zero is left out.
    Omit,
    /// A zero is shown, and absence is a state of its own.
    Optional,
}

impl Field {
    #[inline]
    pub(super) fn omits(&self, payload: Payload<'_>) -> bool {
        self.empty == Empty::Omit && matches!(payload, Payload::Varint(0) | Payload::Bytes([]))
    }
}

impl Message {
    /// Verifies that the table knows every field in `bytes`, at any depth, so that reading them
    /// drops nothing. Embedded JSON is not parsed.
    pub fn check(&self, bytes: &[u8]) -> Result<(), Error> {
        Ok(check(*self, bytes)?)
    }

    /// Whether `path` leads to a number or boolean that cannot be unset, so that a missing one is
    /// 0 or false.
    pub fn zero(&self, path: &Path) -> Option<Zero> {
        let (mut shape, mut element) = (Shape::Single, Type::Message(*self));
        let mut plain = false;
        for step in path.steps() {
            (shape, element, plain) = match (shape, element, step) {
                (Shape::Single, Type::Message(message), Step::Field(name)) => {
                    let field = message.named(name)?;
                    let plain = field.empty != Empty::Optional;
                    (field.shape, field.element, plain)
                }
                (Shape::List, _, Step::Field(_)) | (Shape::Single, ..) => return None,
                _ => (Shape::Single, element, false),
            };
        }
        match element {
            Type::Int if plain => Some(Zero::Number),
            Type::Bool if plain => Some(Zero::Boolean),
            _ => None,
        }
    }

    fn named(self, name: &str) -> Option<&'static Field> {
        let mut fields = self.0.fields.iter().flatten();
        fields.find_map(|field| match (field.shape, field.element) {
            (Shape::Inline, Type::Message(inner)) => inner.named(name),
            _ => (field.name == name).then_some(field),
        })
    }

    #[inline]
    pub(super) fn field(self, number: u64) -> Result<&'static Field, Fault> {
        let slot = usize::try_from(number).ok();
        match slot.and_then(|slot| self.0.fields.get(slot)) {
            Some(Some(field)) => Ok(field),
            _ => Err(unknown_field(self.0.name, number)),
        }
    }
}

#[cold]
pub(super) fn unknown_field(message: &'static str, number: u64) -> Fault {
    Error::UnknownField { message, number }.into()
}

/// Servers write fields in order, and the reader counts on that to find a list in one piece.
#[cold]
pub(super) fn out_of_order() -> Fault {
    Fault::malformed("protobuf fields are repeated or out of order")
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Message {}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}

//! Messages and maps as JSON objects, and repeated fields as JSON lists.

use std::borrow::Cow;

use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess};

use super::{
    Node,
    message::{Implied, Message, Shape, Type, out_of_order},
    records::{Record, Records, bytes_or_empty, numbered},
    scalars::text,
};
use crate::wire::{
    error::{Fault, Step},
    text::Text,
};

/// The entries of a message or a map. One type serves both, so that each visitor is compiled once.
pub(super) struct Entries<'de> {
    source: Source<'de>,
    key: &'de [u8],
    value: Node<'de>,
}

enum Source<'de> {
    Fields(Fields<'de>),
    Map(&'static Type, Records<'de>),
}

impl<'de> Entries<'de> {
    #[inline]
    pub(super) fn fields(message: Message, bytes: &'de [u8]) -> Self {
        Self::new(Source::Fields(Fields::new(message, bytes)))
    }

    #[inline]
    pub(super) fn map(element: &'static Type, records: Records<'de>) -> Self {
        Self::new(Source::Map(element, records))
    }

    #[inline]
    fn new(source: Source<'de>) -> Self {
        Self {
            source,
            key: &[],
            value: Node::Null,
        }
    }

    /// Moves to the next entry and returns its key.
    pub(super) fn advance(&mut self) -> Result<Option<Cow<'de, str>>, Fault> {
        match &mut self.source {
            Source::Fields(fields) => {
                let name = fields.advance(&mut self.value)?;
                self.key = name.unwrap_or_default().as_bytes();
                Ok(name.map(Cow::Borrowed))
            }
            Source::Map(element, records) => {
                let Some(entry) = records.next()? else {
                    return Ok(None);
                };
                let [key, value] = numbered(entry.payload.bytes()?)?;
                self.key = bytes_or_empty(key)?;
                self.value = match value {
                    Some(payload) => Node::new(**element, payload)?,
                    None => Node::Null,
                };
                Ok(Some(text(self.key)))
            }
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Fault> {
        match self.advance()? {
            Some(key) => match seed.deserialize(Text::<Fault>::new(&key)) {
                Ok(key) => Ok(Some(key)),
                Err(fault) => Err(fault.under(Step::Key(self.key))),
            },
            None => Ok(None),
        }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self.value)
            .map_err(|fault| fault.under(Step::Key(self.key)))
    }
}

/// The fields of a message that JSON shows, with those of inlined messages among them.
struct Fields<'de> {
    current: Cursor<'de>,
    /// The messages to return to when an inlined one ends.
    outer: smallvec::SmallVec<[Cursor<'de>; 1]>,
}

#[derive(Clone, Copy)]
struct Cursor<'de> {
    message: Message,
    records: Records<'de>,
    /// The fields still ahead that JSON shows even if they turn out to be absent.
    implied: &'static [Implied],
    previous: u64,
}

impl<'de> Cursor<'de> {
    #[inline]
    fn new(message: Message, bytes: &'de [u8]) -> Self {
        Self {
            message,
            records: Records(bytes),
            implied: &message.0.implied,
            previous: 0,
        }
    }
}

impl<'de> Fields<'de> {
    #[inline]
    fn new(message: Message, bytes: &'de [u8]) -> Self {
        Self {
            current: Cursor::new(message, bytes),
            outer: smallvec::SmallVec::new(),
        }
    }

    /// Puts the next field in `value` and returns its name.
    #[inline]
    fn advance(&mut self, value: &mut Node<'de>) -> Result<Option<&'static str>, Fault> {
        loop {
            let at = &mut self.current;
            let start = at.records;
            let record = at.records.next()?;
            if let Some((implied, later)) = at.implied.split_first() {
                let found = record.map_or(u64::MAX, |record| record.number);
                if found >= implied.number {
                    at.implied = later;
                }
                if found > implied.number {
                    at.records = start;
                    *value = implied.value;
                    return Ok(Some(implied.name));
                }
            }
            let Some(Record { number, payload }) = record else {
                match self.outer.pop() {
                    Some(outer) => self.current = outer,
                    None => return Ok(None),
                }
                continue;
            };
            let field = at.message.field(number)?;
            if number <= at.previous {
                return Err(out_of_order());
            }
            at.previous = number;
            *value = match (field.shape, field.element) {
                (Shape::Inline, Type::Message(inner)) => {
                    self.outer.push(*at);
                    self.current = Cursor::new(inner, payload.bytes()?);
                    continue;
                }
                (Shape::List, _) => Node::List(&field.element, at.records.run(start, number)?),
                (Shape::Map, _) => Node::Map(&field.element, at.records.run(start, number)?),
                _ if field.omits(payload) => continue,
                _ => Node::new(field.element, payload)?,
            };
            return Ok(Some(field.name));
        }
    }
}

/// The elements of a repeated field.
pub(super) struct Elements<'de> {
    element: &'static Type,
    records: Records<'de>,
    index: usize,
}

impl<'de> Elements<'de> {
    #[inline]
    pub(super) fn new(element: &'static Type, records: Records<'de>) -> Self {
        Self {
            element,
            records,
            index: 0,
        }
    }

    /// Refuses a tuple or an array that is shorter than the list, as `serde_json` does.
    #[inline]
    pub(super) fn end(&self) -> Result<(), Fault> {
        match self.records.0 {
            [] => Ok(()),
            _ => Err(Fault::invalid_length(self.index + 1, &"fewer elements")),
        }
    }

    fn advance(&mut self) -> Result<Option<Node<'de>>, Fault> {
        let record = self.records.next()?;
        record
            .map(|record| Node::new(*self.element, record.payload))
            .transpose()
    }
}

impl<'de> SeqAccess<'de> for Elements<'de> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let Some(node) = self.advance()? else {
            return Ok(None);
        };
        self.index += 1;
        seed.deserialize(node)
            .map(Some)
            .map_err(|fault| fault.under(Step::Index(self.index - 1)))
    }

    // An exact size keeps a decoded list from holding spare room for several large structs.
    fn size_hint(&self) -> Option<usize> {
        let mut records = self.records;
        Some(std::iter::from_fn(|| records.next().ok().flatten()).count())
    }
}

//! The items of a protobuf list: the magic, then an envelope whose field 2 is the list, whose
//! field 1 is its metadata and field 2 each item. Every field at both levels has a length.

use super::{Fault, PageEnd, Window};
use crate::api::protobuf::{self, MAGIC, Varint};

#[derive(Default)]
pub(in crate::api) struct ProtobufList {
    expect: Expect,
    varint: Varint,
    /// Bytes of the list that no field has claimed yet: `None` before it and 0 after it.
    unclaimed: Option<u64>,
    /// Whether the current field began inside the list, where it must then end.
    in_list: bool,
    end: Option<PageEnd>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    #[default]
    Magic,
    Tag,
    Length(Field),
    Value(Field, usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    List,
    Metadata,
    Item,
    Other,
}

impl ProtobufList {
    pub(super) fn advance(&mut self, window: &mut Window) -> Result<bool, Fault> {
        loop {
            window.release();
            match self.expect {
                Expect::Magic => {
                    if !window.take(MAGIC.len())? {
                        return Ok(false);
                    }
                    if window.piece() != MAGIC {
                        return Err(Fault::NotAList);
                    }
                    self.expect = Expect::Tag;
                }
                Expect::Tag | Expect::Length(_) => match window.byte() {
                    Some(byte) => self.read_header(byte)?,
                    None => return Ok(false),
                },
                Expect::Value(field, length) => {
                    if !window.take(length)? {
                        return Ok(false);
                    }
                    self.expect = Expect::Tag;
                    match field {
                        Field::Item => return Ok(true),
                        Field::Metadata => self.end = Some(page_end(window.piece())?),
                        Field::List | Field::Other => {}
                    }
                }
            }
        }
    }

    fn read_header(&mut self, byte: u8) -> Result<(), Fault> {
        if self.expect == Expect::Tag && !self.varint.is_started() {
            self.in_list = self.unclaimed.is_some_and(|left| left > 0);
        }
        if self.in_list {
            self.claim(1)?;
        }
        let Some(number) = self.varint.push(byte) else {
            return Ok(());
        };
        self.expect = match self.expect {
            Expect::Length(Field::List) => {
                self.unclaimed = Some(number);
                Expect::Tag
            }
            Expect::Length(field) => {
                if self.in_list {
                    self.claim(number)?;
                }
                Expect::Value(field, usize::try_from(number).map_err(|_| Fault::TooLarge)?)
            }
            _ if number & 7 != 2 => return Err(Fault::NotAList),
            _ => Expect::Length(match (self.in_list, number >> 3) {
                (true, 1) if self.end.is_none() => Field::Metadata,
                (true, 2) => Field::Item,
                (false, 2) if self.unclaimed.is_none() => Field::List,
                (true, 1) | (false, 2) => return Err(Fault::NotAList),
                _ => Field::Other,
            }),
        };
        Ok(())
    }

    fn claim(&mut self, bytes: u64) -> Result<(), Fault> {
        let left = self.unclaimed.and_then(|left| left.checked_sub(bytes));
        self.unclaimed = Some(left.ok_or(Fault::NotAList)?);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result<PageEnd, Fault> {
        if self.expect != Expect::Tag || self.varint.is_started() || self.unclaimed != Some(0) {
            return Err(Fault::Cut);
        }
        self.end.take().ok_or(Fault::NotAList)
    }
}

fn page_end(metadata: &[u8]) -> Result<PageEnd, Fault> {
    if !protobuf::is_whole(metadata) {
        return Err(Fault::NotAList);
    }
    Ok(PageEnd {
        resource_version: protobuf::text(metadata, 2),
        token: protobuf::text(metadata, 3),
    })
}

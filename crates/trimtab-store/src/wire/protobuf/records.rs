//! Protobuf's framing: a message is a run of numbered records.

use crate::wire::error::Fault;

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The field's number.
    pub number: u64,
    /// Its value.
    pub payload: Payload<'a>,
}

impl<'a> Record<'a> {
    /// Splits the first record off `message`. `None` if that is empty or damaged.
    pub fn split_off(message: &mut &'a [u8]) -> Option<Self> {
        let mut rest = Records(message);
        let first = rest.record()?;
        *message = rest.0;
        Some(first)
    }
}

/// A field's value, as it is framed.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// A number or a boolean.
    Varint(u64),
    /// A string, bytes or a message.
    Bytes(&'a [u8]),
    /// A fixed-width number, which no message in the table has.
    Fixed,
}

impl<'a> Payload<'a> {
    #[inline]
    pub(super) fn bytes(self) -> Result<&'a [u8], Fault> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(wrong_type()),
        }
    }

    /// Negative numbers of either width are sent as 64 bits.
    #[inline]
    pub(super) fn int(self) -> Result<i64, Fault> {
        match self {
            Self::Varint(value) => Ok(value.cast_signed()),
            _ => Err(wrong_type()),
        }
    }
}

#[cold]
fn wrong_type() -> Fault {
    Fault::malformed("a protobuf field has the wrong type")
}

/// The records that are still to be read.
#[derive(Clone, Copy)]
pub(in crate::wire) struct Records<'a>(pub(super) &'a [u8]);

impl<'a> Records<'a> {
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<Record<'a>>, Fault> {
        if self.0.is_empty() {
            return Ok(None);
        }
        match self.record() {
            None => Err(Fault::malformed("the protobuf is cut short or damaged")),
            record => Ok(record),
        }
    }

    /// Steps over the remaining records of a field that began at `start`, and returns them all.
    #[inline]
    pub(super) fn run(&mut self, start: Self, number: u64) -> Result<Self, Fault> {
        let mut ahead = *self;
        while ahead.next()?.is_some_and(|record| record.number == number) {
            *self = ahead;
        }
        let length = start.0.len().saturating_sub(self.0.len());
        Ok(Self(start.0.get(..length).unwrap_or_default()))
    }

    #[inline(always)]
    fn record(&mut self) -> Option<Record<'a>> {
        let tag = self.varint()?;
        let payload = match tag & 7 {
            2 => {
                let length = usize::try_from(self.varint()?).ok()?;
                Payload::Bytes(self.0.split_off(..length)?)
            }
            0 => Payload::Varint(self.varint()?),
            1 => self.0.split_off(..8).map(|_| Payload::Fixed)?,
            5 => self.0.split_off(..4).map(|_| Payload::Fixed)?,
            _ => return None,
        };
        let number = tag >> 3;
        Some(Record { number, payload })
    }

    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        let (value, rest) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(*high) << 7, rest)
            }
            long => long_varint(long)?,
        };
        self.0 = rest;
        Some(value)
    }
}

fn long_varint(mut bytes: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((value, bytes));
        }
    }
    None
}

/// Fields 1 to `N` of one of the small messages that the table does not describe.
#[inline]
pub(super) fn numbered<const N: usize>(bytes: &[u8]) -> Result<[Option<Payload<'_>>; N], Fault> {
    let mut found = [None; N];
    let mut records = Records(bytes);
    while let Some(Record { number, payload }) = records.next()? {
        let slot = usize::try_from(number.wrapping_sub(1)).ok();
        if let Some(slot) = slot.and_then(|slot| found.get_mut(slot)) {
            *slot = Some(payload);
        }
    }
    Ok(found)
}

#[inline]
pub(super) fn bytes_or_empty(field: Option<Payload<'_>>) -> Result<&[u8], Fault> {
    field.map_or(Ok(&[]), Payload::bytes)
}

#[inline]
pub(super) fn int_or_zero(field: Option<Payload<'_>>) -> Result<i64, Fault> {
    field.map_or(Ok(0), Payload::int)
}

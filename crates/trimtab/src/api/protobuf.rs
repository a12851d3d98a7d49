//! The few protobuf messages that surround objects: envelopes, list metadata and events.

use trimtab_store::wire::{Payload, Record};

pub(super) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
pub(super) const MAGIC: &[u8] = b"k8s\0";

/// A varint being read, perhaps across chunks.
#[derive(Default)]
pub(super) struct Varint {
    value: u64,
    shift: u32,
}

impl Varint {
    /// Takes one byte, and gives the number if that was its last. Overlong numbers saturate.
    pub(super) fn push(&mut self, byte: u8) -> Option<u64> {
        self.value |= u64::from(byte & 0x7f)
            .checked_shl(self.shift)
            .unwrap_or(u64::MAX);
        self.shift = self.shift.saturating_add(7);
        (byte < 0x80).then(|| std::mem::take(self).value)
    }

    pub(super) fn is_started(&self) -> bool {
        self.shift > 0
    }
}

/// Whether the bytes are whole fields, so that a field not found is truly absent.
pub(super) fn is_whole(mut message: &[u8]) -> bool {
    while !message.is_empty() {
        if Record::split_off(&mut message).is_none() {
            return false;
        }
    }
    true
}

fn payloads(mut message: &[u8], number: u64) -> impl Iterator<Item = Payload<'_>> {
    std::iter::from_fn(move || Record::split_off(&mut message))
        .filter_map(move |record| (record.number == number).then_some(record.payload))
}

pub(super) fn repeated(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    payloads(message, number).filter_map(|payload| match payload {
        Payload::Bytes(bytes) => Some(bytes),
        _ => None,
    })
}

pub(super) fn field(message: &[u8], number: u64) -> Option<&[u8]> {
    repeated(message, number).next()
}

/// A string field, empty if absent.
pub(super) fn text(message: &[u8], number: u64) -> String {
    String::from_utf8_lossy(field(message, number).unwrap_or_default()).into_owned()
}

/// A number field, zero if absent or out of range.
pub(super) fn number<T: TryFrom<u64> + Default>(message: &[u8], number: u64) -> T {
    match payloads(message, number).next() {
        Some(Payload::Varint(value)) => value.try_into().unwrap_or_default(),
        _ => T::default(),
    }
}

/// The object inside the magic and its `runtime.Unknown` envelope.
pub(super) fn unwrap_envelope(bytes: &[u8]) -> Option<&[u8]> {
    field(bytes.strip_prefix(MAGIC)?, 2)
}

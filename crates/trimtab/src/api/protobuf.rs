//! The few protobuf messages that surround objects: envelopes, list metadata and events.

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

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut varint = Varint::default();
    loop {
        if let Some(value) = varint.push(*bytes.split_off_first()?) {
            return Some(value);
        }
    }
}

/// Splits off the next field: its number, and its value as it is encoded, without any length.
fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let tag = varint(message)?;
    let length = match tag & 7 {
        0 => message.iter().position(|&byte| byte < 0x80)? + 1,
        1 => 8,
        2 => usize::try_from(varint(message)?).ok()?,
        5 => 4,
        _ => return None,
    };
    Some((tag >> 3, message.split_off(..length)?))
}

/// Whether the bytes are whole fields, so that a field not found is truly absent.
pub(super) fn is_whole(mut message: &[u8]) -> bool {
    while !message.is_empty() {
        if next_field(&mut message).is_none() {
            return false;
        }
    }
    true
}

pub(super) fn repeated(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || next_field(&mut message))
        .filter_map(move |(found, value)| (found == number).then_some(value))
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
    let value = field(message, number).and_then(|mut bytes| varint(&mut bytes));
    value
        .and_then(|value| value.try_into().ok())
        .unwrap_or_default()
}

/// The object inside the magic and its `runtime.Unknown` envelope.
pub(super) fn unwrap_envelope(bytes: &[u8]) -> Option<&[u8]> {
    field(bytes.strip_prefix(MAGIC)?, 2)
}

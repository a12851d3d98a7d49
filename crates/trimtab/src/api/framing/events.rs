//! The events of a watch: lines of JSON, or protobuf frames that each follow their length.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Fault, Window};
use crate::api::protobuf::{field, unwrap_envelope};

pub(in crate::api) struct EventFramer {
    protobuf: bool,
    /// The length of the protobuf frame being read.
    length: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::api) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub(in crate::api) struct Event<'a> {
    pub(in crate::api) what: EventType,
    /// Without magic or envelope.
    pub(in crate::api) object: &'a [u8],
}

impl EventFramer {
    pub(in crate::api) fn new(protobuf: bool) -> Self {
        Self {
            protobuf,
            length: None,
        }
    }

    /// Gives `true` when the window's piece is the next frame, and `false` when the chunk is used up.
    pub(in crate::api) fn advance(&mut self, window: &mut Window) -> Result<bool, Fault> {
        window.release();
        if !self.protobuf {
            return Ok(next_line(window));
        }
        if self.length.is_none() && window.take(4)? {
            let prefix = window.piece().iter();
            self.length = Some(prefix.fold(0, |length, &byte| length << 8 | usize::from(byte)));
            window.release();
        }
        let complete = self
            .length
            .map_or(Ok(false), |length| window.take(length))?;
        if complete {
            self.length = None;
        }
        Ok(complete)
    }

    /// Whether a frame has begun, after [`advance`](Self::advance) has used up the chunk.
    pub(in crate::api) fn is_inside_frame(&self, window: &Window) -> bool {
        self.length.is_some() || window.len() > 0
    }

    pub(in crate::api) fn parse<'a>(&self, frame: &'a [u8]) -> Result<Event<'a>, Fault> {
        let parts = match self.protobuf {
            true => split_protobuf(frame),
            false => split_usual_json(frame).or_else(|| split_any_json(frame)),
        };
        let (what, object) = parts.ok_or(Fault::NotAnEvent)?;
        let what = match what {
            b"ADDED" => EventType::Added,
            b"MODIFIED" => EventType::Modified,
            b"DELETED" => EventType::Deleted,
            b"BOOKMARK" => EventType::Bookmark,
            b"ERROR" => EventType::Error,
            _ => return Err(Fault::NotAnEvent),
        };
        Ok(Event { what, object })
    }
}

fn next_line(window: &mut Window) -> bool {
    if window.len() == 0 {
        window.skip(window.unread().len() - window.unread().trim_ascii_start().len());
    }
    let end = memchr::memchr(b'\n', window.unread());
    window.extend(end.unwrap_or(window.unread().len()));
    if end.is_some() {
        window.complete();
    }
    end.is_some()
}

fn split_protobuf(frame: &[u8]) -> Option<(&[u8], &[u8])> {
    Some((
        field(frame, 1)?,
        unwrap_envelope(field(field(frame, 2)?, 1)?)?,
    ))
}

/// Go's encoder always writes this form, in which the object needs no scanning.
fn split_usual_json(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = line.strip_prefix(br#"{"type":""#)?;
    let (what, rest) = rest.split_at_checked(rest.iter().position(|&byte| byte == b'"')?)?;
    let object = rest.strip_prefix(br#"","object":"#)?.strip_suffix(b"}")?;
    matches!(object, [b'{', .., b'}']).then_some((what, object))
}

fn split_any_json(line: &[u8]) -> Option<(&[u8], &[u8])> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let line: Line<'_> = serde_json::from_slice(line).ok()?;
    Some((line.r#type.as_bytes(), line.object.get().as_bytes()))
}

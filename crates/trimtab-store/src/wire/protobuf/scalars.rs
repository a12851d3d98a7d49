//! Strings and times, spelled as the server's JSON spells them.

use std::borrow::Cow;

use super::records::{int_or_zero, numbered};
use crate::wire::error::Fault;

#[inline]
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| repair(bytes).into(), Cow::Borrowed)
}

/// Go replaces each bad byte, where `from_utf8_lossy` would replace a cut character once.
#[cold]
fn repair(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::wire) enum Precision {
    Seconds,
    Microseconds,
}

/// A timestamp in RFC 3339 form.
///
/// A time zone's offset can carry a stored time out of the years 0 to 9999. The server prints
/// those too, and `jiff` cannot.
pub(super) fn time(bytes: &[u8], precision: Precision) -> Result<String, Fault> {
    const DAY: i64 = 86_400;
    let [seconds, nanoseconds] = numbered(bytes)?;
    let seconds = int_or_zero(seconds)?;
    let (year, month, day) = date(seconds.div_euclid(DAY));
    let clock = seconds.rem_euclid(DAY);

    let mut text = String::with_capacity(28);
    if year < 0 {
        text.push('-');
    }
    push_digits(&mut text, year.abs(), 4);
    let (hour, minute, second) = (clock / 3600, clock / 60 % 60, clock % 60);
    let parts = [month, day, hour, minute, second];
    for (separator, part) in ['-', '-', 'T', ':', ':'].into_iter().zip(parts) {
        text.push(separator);
        push_digits(&mut text, part, 2);
    }
    if precision == Precision::Microseconds {
        let microseconds = int_or_zero(nanoseconds)? / 1000;
        text.push('.');
        push_digits(&mut text, microseconds.clamp(0, 999_999), 6);
    }
    text.push('Z');
    Ok(text)
}

// `write!` would take several times as long, and a Pod holds a dozen times.
fn push_digits(text: &mut String, value: i64, width: i32) {
    if width > 1 || value > 9 {
        push_digits(text, value / 10, width - 1);
    }
    text.push(char::from(b'0' + (value % 10) as u8));
}

/// The year, month and day that are `days` after 1970-01-01.
fn date(days: i64) -> (i64, i64, i64) {
    // Counting from 0000-03-01 puts each leap day last in its year; 400 years repeat exactly.
    const CYCLE: i64 = 146_097;
    let days = days + 719_468;
    let (cycle, day) = (days.div_euclid(CYCLE), days.rem_euclid(CYCLE));
    let year = (day - day / 1460 + day / 36_524 - day / (CYCLE - 1)) / 365;
    let day = day - (year * 365 + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    (
        cycle * 400 + year + i64::from(month >= 10),
        (month + 2) % 12 + 1,
        day - (153 * month + 2) / 5 + 1,
    )
}

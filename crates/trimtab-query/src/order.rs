//! The order of numbers, quantities and timestamps.

use std::cmp::Ordering;

use jiff::{Timestamp, civil::Date, tz::Offset};
use smallvec::SmallVec;

use crate::Value;

/// A value that has a size or a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Measure {
    Number(Decimal),
    Time(Timestamp),
}

impl Measure {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Decimal::parse(text)
            .map(Self::Number)
            .or_else(|| parse_time(text).map(Self::Time))
    }

    /// See [`magnitude`].
    pub(crate) fn magnitude(&self) -> i64 {
        match self {
            Self::Number(number) => number.magnitude(),
            Self::Time(time) => time.as_microsecond(),
        }
    }

    /// How `text` compares with this measure, if it is one of the same sort.
    pub(crate) fn place(&self, text: &str) -> Option<Ordering> {
        match self {
            Self::Number(bound) => Some(Decimal::parse(text)?.cmp(bound)),
            Self::Time(bound) => Some(parse_time(text)?.cmp(bound)),
        }
    }
}

/// A coarse place for a number, quantity or timestamp: of two that an order test can compare, the
/// larger never has the smaller magnitude. See [`Clause::span`](crate::Clause::span).
pub fn magnitude(text: &str) -> Option<i64> {
    Measure::parse(text).as_ref().map(Measure::magnitude)
}

fn parse_time(text: &str) -> Option<Timestamp> {
    // Most texts are no time at all, and jiff's errors allocate.
    if text.as_bytes().get(4) != Some(&b'-') || !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    if text.len() == "2000-01-01".len() {
        let date: Date = text.parse().ok()?;
        return Offset::UTC.to_timestamp(date.into()).ok();
    }
    text.parse().ok()
}

/// An exact number: `sign × 0.digits × 10^exponent`, with no zero at either end of the digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    sign: i8,
    exponent: i64,
    digits: Digits,
}

type Digits = SmallVec<[u8; 24]>;

impl Decimal {
    /// Reads a JSON number or a Kubernetes quantity.
    fn parse(text: &str) -> Option<Self> {
        let (sign, text) = match text.strip_prefix('-') {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        let (whole, text) = split_digits(text);
        let (fraction, suffix) = text.strip_prefix('.').map_or(("", text), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (tens, kibis) = scale(suffix)?;
        let digits = whole.bytes().chain(fraction.bytes()).map(|b| b - b'0');
        let mut digits: Digits = digits.skip_while(|&digit| digit == 0).collect();
        if digits.is_empty() {
            return Some(Self::default());
        }
        for _ in 0..kibis {
            multiply_by_1024(&mut digits);
        }
        let exponent = digits.len() as i64 - fraction.len() as i64 + i64::from(tens);
        while digits.last() == Some(&0) {
            digits.pop();
        }
        Some(Self {
            sign,
            exponent,
            digits,
        })
    }

    /// The exponent and the leading digits, as one integer.
    fn magnitude(&self) -> i64 {
        const DIGITS: usize = 15;
        let size = match self.exponent {
            ..=-1000 => 0,
            1000.. => i64::MAX,
            exponent => {
                let digits = self.digits.iter().chain(&[0; DIGITS]).take(DIGITS);
                digits.fold(exponent + 1000, |size, &digit| size * 10 + i64::from(digit))
            }
        };
        size * i64::from(self.sign)
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A quantity's suffix as powers of ten and of 1024.
fn scale(suffix: &str) -> Option<(i32, u8)> {
    Some(match suffix {
        "" => (0, 0),
        "n" => (-9, 0),
        "u" => (-6, 0),
        "m" => (-3, 0),
        "k" => (3, 0),
        "M" => (6, 0),
        "G" => (9, 0),
        "T" => (12, 0),
        "P" => (15, 0),
        "E" => (18, 0),
        "Ki" => (0, 1),
        "Mi" => (0, 2),
        "Gi" => (0, 3),
        "Ti" => (0, 4),
        "Pi" => (0, 5),
        "Ei" => (0, 6),
        _ => (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0),
    })
}

fn multiply_by_1024(digits: &mut Digits) {
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        carry += u32::from(*digit) * 1024;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.insert(0, (carry % 10) as u8);
        carry /= 10;
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        let size = if self.sign < 0 { size.reverse() } else { size };
        self.sign.cmp(&other.sign).then(size)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// An object's place in a sorted list. See [`sort_key`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SortKey(SmallVec<[Rank; 1]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Rank {
    Absent,
    Measure(Measure),
    Text(Box<str>),
    Composite,
}

/// Orders any values: absent first, then numbers and quantities by size, timestamps by time, text
/// by its bytes, and lists and objects last. Several values compare one by one.
pub fn sort_key(values: &[Value]) -> SortKey {
    let rank = |value: &Value| match value {
        Value::Absent => Rank::Absent,
        Value::Text(text) => {
            Measure::parse(text).map_or_else(|| Rank::Text(text.clone()), Rank::Measure)
        }
        Value::Composite => Rank::Composite,
    };
    match values {
        [Value::Absent] => SortKey(SmallVec::new()),
        _ => SortKey(values.iter().map(rank).collect()),
    }
}

//! An object's age, in the words of the server's tables.

use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use trimtab::query::{Key, Value};
use trimtab_store::wire::Encoded;

type Unit = (i64, char);

const SECOND: Unit = (1, 's');
const MINUTE: Unit = (60, 'm');
const HOUR: Unit = (3600, 'h');
const DAY: Unit = (24 * HOUR.0, 'd');
const YEAR: Unit = (365 * DAY.0, 'y');

/// Below so many of the first unit, an age is given in the second, and its remainder in the third.
const SCALES: [(i64, Unit, Unit, Option<Unit>); 8] = [
    (2, MINUTE, SECOND, None),
    (10, MINUTE, MINUTE, Some(SECOND)),
    (3, HOUR, MINUTE, None),
    (8, HOUR, HOUR, Some(MINUTE)),
    (2, DAY, HOUR, None),
    (8, DAY, DAY, Some(HOUR)),
    (2, YEAR, DAY, None),
    (8, YEAR, YEAR, Some(DAY)),
];

pub(super) fn of(object: Encoded<'_>) -> Result<String> {
    static CREATED: LazyLock<Result<Key, trimtab::query::Error>> =
        LazyLock::new(|| "metadata.creationTimestamp".parse().map(Key::Path));
    let created = match CREATED.clone()?.extract(&object)?.first() {
        Some(Value::Text(text)) => text.parse::<Timestamp>().ok(),
        _ => None,
    };
    Ok(match created {
        Some(created) => in_words(Timestamp::now().duration_since(created).as_secs().max(0)),
        None => "<unknown>".to_owned(),
    })
}

fn in_words(seconds: i64) -> String {
    let scale = SCALES.iter().find(|(n, unit, ..)| seconds < n * unit.0);
    let ((size, letter), minor) = scale.map_or((YEAR, None), |&(.., major, minor)| (major, minor));
    let major = format!("{}{letter}", seconds / size);
    match minor.map(|(minor, letter)| (seconds % size / minor, letter)) {
        Some((rest @ 1.., letter)) => format!("{major}{rest}{letter}"),
        _ => major,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_loses_precision_as_it_grows() {
        let ages = [
            0,
            119,
            120,
            125,
            600,
            11_100,
            30_000,
            180_000,
            700_000,
            63_200_000,
            1 << 30,
        ];
        let words = "0s 119s 2m 2m5s 10m 3h5m 8h 2d2h 8d 2y1d 34y";
        assert_eq!(ages.map(in_words).join(" "), words);
    }
}

//! Deciding which occurrences of events are written, and when. Nothing here does I/O.

use std::{sync::Arc, time::Duration};

use hashbrown::HashMap;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::controller::key::fingerprint;

/// The series, and the objects' allowances, that are remembered at once.
const REMEMBERED: usize = 4096;
/// Least time between two updates of a series' count, after its first.
pub(super) const UPDATE_EVERY: Duration = Duration::from_secs(60);
/// A repeat after this much quiet starts a new Event.
const CLOSE_AFTER: Duration = Duration::from_secs(6 * 60);
/// Each object may have this many new Events of a type at once, and one more per `REFILL`.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(5 * 60);

/// What happened to which object. Equal notices are one series.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Notice {
    pub(super) kind: trimtab_query::Kind,
    pub(super) namespace: Box<str>,
    pub(super) name: Box<str>,
    pub(super) uid: Box<str>,
    pub(super) type_: &'static str,
    pub(super) reason: Box<str>,
    pub(super) note: Box<str>,
}

/// One Event as it is to be.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub(super) notice: Arc<Notice>,
    /// Makes the Event's name unique.
    pub(super) id: u64,
    pub(super) first: Timestamp,
    pub(super) last: Timestamp,
    pub(super) count: i32,
    /// How many occurrences the server has been told of.
    pub(super) written: i32,
}

/// Most notices never come again, so they are known by a hash until they do.
struct Seen {
    id: u64,
    first: Timestamp,
    at: Instant,
    repeats: Option<Box<Repeats>>,
}

struct Repeats {
    series: Series,
    written_at: Instant,
}

#[derive(Default)]
pub(super) struct Table {
    seen: HashMap<u64, Seen>,
    /// When the allowance of an object and type is whole again.
    refilled_at: HashMap<u64, Instant>,
}

impl Table {
    /// Counts an occurrence. Returns the series if it is to be written now.
    pub(super) fn record(&mut self, notice: Notice, now: Instant) -> Option<Series> {
        let (hash, time) = (fingerprint(&notice), Timestamp::now());
        if let Some(seen) = self.seen.get_mut(&hash) {
            seen.at = now;
            let repeats = seen.repeats.get_or_insert_with(|| {
                let series = Series::new(notice, seen.id, seen.first);
                Box::new(Repeats {
                    series: Series {
                        written: 1,
                        ..series
                    },
                    written_at: now,
                })
            });
            let series = &mut repeats.series;
            (series.count, series.last) = (series.count.saturating_add(1), time);
            return (series.count == 2).then(|| repeats.take(now));
        }
        self.spend(&notice, now)?;
        let seen = Seen {
            id: fastrand::u64(..),
            first: time,
            at: now,
            repeats: None,
        };
        let series = Series::new(notice, seen.id, time);
        make_room(&mut self.seen, |seen| seen.at);
        self.seen.insert(hash, seen);
        Some(series)
    }

    /// The series whose counts are to be brought up to date. Quiet ones are forgotten.
    pub(super) fn due(&mut self, now: Instant) -> Vec<Series> {
        let repeated = self.seen.values_mut().filter_map(|it| it.repeats.as_mut());
        let due = repeated
            .filter(|it| it.series.count > it.series.written && now - it.written_at >= UPDATE_EVERY)
            .map(|it| it.take(now))
            .collect();
        self.seen.retain(|_, seen| now - seen.at < CLOSE_AFTER);
        self.refilled_at.retain(|_, at| *at > now);
        self.seen.shrink_to_fit();
        self.refilled_at.shrink_to_fit();
        due
    }

    fn spend(&mut self, notice: &Notice, now: Instant) -> Option<()> {
        make_room(&mut self.refilled_at, |at| *at);
        let key = fingerprint((&notice.uid, notice.type_));
        let refilled_at = self.refilled_at.entry(key).or_insert(now);
        let after = now.max(*refilled_at) + REFILL;
        (after <= now + REFILL * BURST).then(|| *refilled_at = after)
    }
}

impl Series {
    fn new(notice: Notice, id: u64, first: Timestamp) -> Self {
        Self {
            notice: Arc::new(notice),
            id,
            first,
            last: first,
            count: 1,
            written: 0,
        }
    }
}

impl Repeats {
    fn take(&mut self, now: Instant) -> Series {
        let due = self.series.clone();
        (self.series.written, self.written_at) = (due.count, now);
        due
    }
}

/// Forgets the older half of a full table.
fn make_room<K, V>(table: &mut HashMap<K, V>, time: impl Fn(&V) -> Instant) {
    if table.len() >= REMEMBERED {
        let mut times: Vec<_> = table.values().map(&time).collect();
        let median = *times.select_nth_unstable(REMEMBERED / 2).1;
        table.retain(|_, value| time(value) > median);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(uid: impl ToString, note: impl ToString) -> Notice {
        Notice {
            kind: trimtab_query::Kind::new("", "v1", "Pod"),
            namespace: "a".into(),
            name: "b".into(),
            uid: uid.to_string().into(),
            type_: "Normal",
            reason: "Tested".into(),
            note: note.to_string().into(),
        }
    }

    #[test]
    fn repeats_are_counted_written_late_and_start_anew_after_a_quiet_time() {
        let (mut table, start) = (Table::default(), Instant::now());
        let at_once: Vec<_> = (0..100)
            .filter_map(|_| table.record(notice(1, "x"), start))
            .collect();
        assert_eq!(
            at_once.iter().map(|it| it.count).collect::<Vec<_>>(),
            [1, 2]
        );
        assert!(table.due(start + UPDATE_EVERY / 2).is_empty());
        let late = table.due(start + UPDATE_EVERY);
        assert_eq!((late[0].id, late[0].count), (at_once[0].id, 100));
        assert!(table.due(start + CLOSE_AFTER).is_empty());
        let anew = table.record(notice(1, "x"), start + CLOSE_AFTER).unwrap();
        assert_eq!(anew.count, 1);
    }

    #[test]
    fn a_noisy_object_spends_only_its_own_allowance_which_refills() {
        let (mut table, start) = (Table::default(), Instant::now());
        let mut passed = |uid: u32, notes: std::ops::Range<u32>, now| {
            notes
                .filter_map(|note| table.record(notice(uid, note), now))
                .count()
        };
        assert_eq!(passed(1, 0..100, start), 25);
        assert_eq!(passed(2, 0..3, start), 3);
        assert_eq!(passed(1, 100..200, start + REFILL * 2), 2);
    }

    #[test]
    fn the_tables_stay_bounded() {
        let mut table = Table::default();
        for uid in 0..3 * REMEMBERED {
            assert!(table.record(notice(uid, ""), Instant::now()).is_some());
            assert!(table.seen.len().max(table.refilled_at.len()) <= REMEMBERED);
        }
    }
}

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    api::Backoff,
    controller::{
        Action, Cause, Key,
        schedule::{
            FREE_ECHOES, Finished, Rules, Schedule,
            echoes::{Mark, Signal},
        },
    },
};

/// One key, on a clock that stands still.
struct Bench {
    schedule: Schedule,
    key: Key,
    now: Instant,
    changes: u32,
}

impl Bench {
    /// The key's first run is in progress.
    fn new() -> Self {
        let hour = Duration::from_secs(3600);
        let mut bench = Self {
            schedule: Schedule::new(Rules {
                backoff: Backoff::new(hour, 4 * hour),
                every: None,
                resync: Some(hour),
                is_keyed: true,
            }),
            key: Key::new("shop", "web"),
            now: Instant::now(),
            changes: 0,
        };
        bench.signal(Cause::Stream.into());
        assert!(bench.starts());
        bench
    }

    /// The watch brings a change.
    fn change(&mut self, is_drift: bool) -> Mark {
        self.changes += 1;
        let mark = Mark::removal(&self.changes.to_string());
        let mut signal = Signal::from(Cause::Read);
        (signal.trigger.mark, signal.is_drift) = (Some(mark), is_drift);
        self.signal(signal);
        mark
    }

    /// The run writes, and the watch is quicker than the reply.
    fn write(&mut self, is_drift: bool, depth: u16) {
        let mark = self.change(is_drift);
        self.schedule.echoes.expect(mark, &self.key, depth, false);
    }

    fn signal(&mut self, signal: Signal) {
        self.schedule.signal(&self.key, signal, self.now);
    }

    fn starts(&mut self) -> bool {
        self.schedule.start(self.now).is_some()
    }

    fn finish(&mut self, action: Action) {
        let finished = Finished {
            action,
            reads: None,
            poll_after: None,
        };
        self.schedule.finish(&self.key, finished, self.now);
    }

    fn delay(&self) -> Option<Duration> {
        Some(self.schedule.queue.next_due()? - self.now)
    }
}

#[test]
fn echoes_that_overtake_their_replies_do_not_cut_the_backoff_however_many() {
    for action in [Action::Retry, Action::give_up("no")] {
        let mut bench = Bench::new();
        (0..1000).for_each(|_| bench.write(false, 1));
        bench.finish(action);
        assert!(!bench.starts());
        bench.change(false);
        assert!(bench.starts());
    }
}

#[test]
fn one_outside_change_among_many_echoes_is_not_lost() {
    for position in [0, 500, 1000] {
        let mut bench = Bench::new();
        (0..position).for_each(|_| bench.write(false, 1));
        bench.change(true);
        (position..1000).for_each(|_| bench.write(false, 1));
        bench.finish(Action::Retry);
        assert!(bench.starts(), "at {position}");
    }
}

#[test]
fn an_echo_reruns_a_key_that_succeeded_unless_it_was_read_only_for_drift() {
    for is_drift in [false, true] {
        let mut bench = Bench::new();
        bench.write(is_drift, 1);
        bench.finish(Action::Done);
        assert_eq!(bench.starts(), !is_drift);
    }
}

#[test]
fn a_long_chain_of_echoes_is_slowed_up_to_a_limit() {
    for (depth, delay) in [
        (FREE_ECHOES + 1, 10),
        (FREE_ECHOES + 2, 20),
        (u16::MAX, 30_000),
    ] {
        let mut bench = Bench::new();
        bench.write(false, depth);
        bench.finish(Action::Done);
        assert_eq!(bench.delay(), Some(Duration::from_millis(delay)));
    }
}

#[test]
fn the_backoff_grows_survives_a_resync_and_ends_with_a_success() {
    let mut bench = Bench::new();
    let mut hours_after = |action: Action| {
        bench.finish(action);
        let hours = bench.delay().map(|it| it.as_secs().div_ceil(3600));
        bench.schedule.signal_all(Cause::Resync, bench.now);
        assert_eq!(bench.starts(), hours.is_none());
        bench.signal(Cause::Stream.into());
        bench.starts();
        hours
    };
    assert_eq!(hours_after(Action::Retry), Some(1));
    assert_eq!(hours_after(Action::Retry), Some(2));
    bench.finish(Action::Done);
    bench.signal(Cause::Stream.into());
    assert!(bench.starts());
    bench.finish(Action::Retry);
    assert!(bench.delay().unwrap() <= Duration::from_secs(3600));
}

#[test]
fn a_forgotten_key_leaves_nothing_behind() {
    let mut bench = Bench::new();
    bench.finish(Action::Forget);
    bench.change(false);
    assert_eq!((bench.schedule.keys(), bench.starts()), (0, false));
}

#[test]
fn an_endless_delay_does_not_overflow() {
    let mut bench = Bench::new();
    bench.finish(Action::After(Duration::MAX));
    assert!(bench.delay().unwrap() > Duration::from_secs(365 * 24 * 3600));
}

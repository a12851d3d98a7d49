//! What the run did, and what it found wrong.

use std::{
    collections::BTreeMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static COUNTS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
static VIOLATIONS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A panic on any thread is a violation, also one that a runtime would swallow.
pub(crate) fn begin() {
    LazyLock::force(&START);
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        VIOLATIONS.lock().push(panic.to_string());
        print(panic);
    }));
}

pub(crate) fn clock(moment: Instant) -> Duration {
    moment.saturating_duration_since(*START)
}

pub(crate) fn say(what: impl AsRef<str>) {
    println!("{:7.3?} {}", clock(Instant::now()), what.as_ref());
}

pub(crate) fn count(what: &str, times: usize) {
    *COUNTS.lock().entry(what.into()).or_default() += times;
}

pub(crate) fn total(what: &str) -> usize {
    COUNTS.lock().get(what).copied().unwrap_or(0)
}

pub(crate) fn counts() -> BTreeMap<String, usize> {
    COUNTS.lock().clone()
}

pub(crate) fn violation(what: String) {
    let now = clock(Instant::now());
    VIOLATIONS.lock().push(format!("{now:.3?} {what}"));
}

pub(crate) fn has_violations() -> bool {
    !VIOLATIONS.lock().is_empty()
}

pub(crate) fn fail_on_violations() {
    const SHOWN: usize = 8;
    let all = std::mem::take(&mut *VIOLATIONS.lock());
    let first = all[..all.len().min(SHOWN)].join("\n\n");
    assert!(all.is_empty(), "{} violations:\n\n{first}", all.len());
}

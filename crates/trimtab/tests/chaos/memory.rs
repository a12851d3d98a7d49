//! Memory at rest has to stay level from round to round.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::report;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const MIB: usize = 1 << 20;
/// The ledger's size and the number of idle connections vary.
const HEAP_SLACK: usize = 16 * MIB;
/// This also counts what zstd allocates, and what the allocator keeps after it was freed.
const RESIDENT_SLACK: usize = 128 * MIB;

/// The whole test's use after its first round, in bytes.
#[derive(Default)]
pub(crate) struct Memory {
    heap: Option<usize>,
    resident: Option<usize>,
}

impl Memory {
    pub(crate) fn check(&mut self) {
        let stats = HEAP.stats();
        let heap = stats
            .bytes_allocated
            .saturating_sub(stats.bytes_deallocated);
        compare("the heap", &mut self.heap, heap, HEAP_SLACK);
        if let Some(now) = resident() {
            compare("resident memory", &mut self.resident, now, RESIDENT_SLACK);
        }
    }
}

fn compare(what: &str, first: &mut Option<usize>, now: usize, slack: usize) {
    let first = *first.get_or_insert(now);
    let words = format!("{what} is {} KiB, and was {} KiB", now >> 10, first >> 10);
    report::say(&words);
    if now > first + slack {
        report::violation(words);
    }
}

/// `None` where the system does not tell.
fn resident() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<usize>().ok()? << 10)
}

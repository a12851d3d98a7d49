//! What a process may take from its machine and from the server.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use trimtab_testkit::proxy::Request;

use crate::{process::Process, report, settling::until_content};

const WINDOW: Duration = Duration::from_secs(5);
/// The backoffs allow about a dozen, and a watch that is dropped and needed again starts afresh.
const WATCHES_PER_WINDOW: usize = 30;
/// Most of these are the run's own calls, which it repeats without a backoff.
const FAILURES_PER_WINDOW: usize = 150;

/// A process that has stopped reading must let go of everything.
pub(crate) async fn check_rest(process: &Process) {
    let name = &process.name;
    until_content(async || {
        let kinds = process.client.cache().status().into_iter();
        let kept = kinds.filter(|it| {
            it.objects + it.bytes + it.own_writes + it.listeners + it.watches.len() > 0
        });
        let open = process.proxy.open_requests().into_iter();
        let open = open.map(|it| format!("{name} leaves {it:?} open"));
        let kept = kept.map(|it| format!("{name} keeps {it:?}"));
        kept.chain(open).collect()
    })
    .await;
    // Each idle connection in the pool has a task, and one more task sweeps the pool.
    process.proxy.refuse().remove();
    until_content(async || {
        let (now, resting) = (process.tasks(), process.resting_tasks + 1);
        Vec::from_iter((now > resting).then(|| format!("{name} has {now} tasks, not {resting}")))
    })
    .await;
}

pub(crate) fn check_politeness(name: &str, requests: &[Request]) {
    let mut arrivals: BTreeMap<(String, usize), Vec<Instant>> = BTreeMap::new();
    for request in requests {
        let limit = match request.status {
            _ if request.is_watch() => WATCHES_PER_WINDOW,
            Some(..400) => continue,
            _ => FAILURES_PER_WINDOW,
        };
        let selectors = ["labelSelector", "fieldSelector"].map(|it| request.param(it));
        let target = format!("{} {} {selectors:?}", request.verb, request.path);
        let times = arrivals.entry((target, limit)).or_default();
        times.push(request.received);
    }
    for ((target, limit), times) in arrivals {
        if (times.windows(limit + 1)).any(|burst| burst[limit] - burst[0] < WINDOW) {
            report::violation(format!(
                "{name} sent {target} over {limit} times in {WINDOW:?}"
            ));
        }
    }
}

/// The whole test's resident memory in MiB, where the system tells it.
pub(crate) fn resident_memory() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<usize>().ok()? / 1024)
}

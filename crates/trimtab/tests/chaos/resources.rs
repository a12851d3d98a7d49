//! What a process may take from its machine and from the server.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use trimtab_testkit::{Fault, Reply, proxy::Request};

use crate::{network::feeds_secrets, process::Process, report, settling::until_content};

const WINDOW: Duration = Duration::from_secs(5);
/// The backoffs allow about a dozen, and a watch that is dropped and needed again starts afresh.
const WATCHES_PER_WINDOW: usize = 30;
/// Most of these are the run's own calls, which it repeats without a backoff.
const FAILURES_PER_WINDOW: usize = 150;
/// The backoff allows five, and the watches of single names each begin with the same request.
const RETRIES_PER_WINDOW: usize = 15;
const REFUSAL: Duration = Duration::from_millis(1500);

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
    check_bursts(name, requests, |request| match request.status {
        _ if request.is_watch() => Some(WATCHES_PER_WINDOW),
        Some(..400) => None,
        _ => Some(FAILURES_PER_WINDOW),
    });
}

/// Refuses a process that only subscribes, so that each request is a retry of the cache's own.
pub(crate) async fn check_backoff(process: &Process) {
    let (proxy, began) = (&process.proxy, Instant::now());
    let refusal = proxy.rule(feeds_secrets, Fault::Fail(Reply::status(403)));
    proxy.cut(feeds_secrets);
    tokio::time::sleep(REFUSAL).await;
    refusal.remove();
    report::count("refused retries", refusal.hits());
    let retries = proxy.matching(|it| it.received > began && it.status == Some(403));
    check_bursts(&process.name, &retries, |_| Some(RETRIES_PER_WINDOW));
}

/// `limit_of` says how often a request may be repeated within the window, if that is limited.
fn check_bursts(name: &str, requests: &[Request], limit_of: impl Fn(&Request) -> Option<usize>) {
    let mut arrivals: BTreeMap<(String, usize), Vec<Instant>> = BTreeMap::new();
    for request in requests {
        let Some(limit) = limit_of(request) else {
            continue;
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

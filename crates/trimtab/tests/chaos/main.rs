//! Random reads, writes and faults, checked against every state that the server had.
//!
//! `CHAOS_SEED` and `CHAOS_SECONDS` choose the run. `docs/reliability.md` says what it checks.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod aftershocks;
mod cluster;
mod follower;
mod journal;
mod ledger;
mod memory;
mod network;
mod observer;
mod operator;
mod outage;
mod ownership;
mod process;
mod replicas;
mod report;
mod resources;
mod run;
mod settling;
mod storm;
mod upheavals;
mod world;
mod writers;

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tracing_subscriber::EnvFilter;

use crate::{
    run::{Run, STORM},
    upheavals::Upheaval,
};

/// A slow machine gets this many more rounds in which to do enough.
const SPARE_ROUNDS: u64 = 12;

/// Besides each fault, a run that means anything has done at least this.
const ENOUGH: [(&str, usize); 13] = [
    ("reads", 2000),
    ("failed reads", 10),
    ("own writes", 100),
    ("failed writes", 20),
    ("writes from outside", 100),
    ("events", 300),
    ("settled subscribers", 10),
    ("reconciles", 30),
    ("fenced writes", 1),
    ("pruned children", 5),
    (outage::REFUSALS, 1),
    ("refused retries", 3),
    ("cut", 5),
];

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn promises_hold_under_faults() {
    let (seed, seconds) = (seed(), setting("CHAOS_SECONDS", 60));
    let filter = EnvFilter::builder().with_default_directive("off".parse().unwrap());
    let logs = tracing_subscriber::fmt().with_env_filter(filter.from_env_lossy());
    logs.with_timer(tracing_subscriber::fmt::time::uptime())
        .init();
    report::begin();
    report::say(format!("CHAOS_SEED={seed} CHAOS_SECONDS={seconds}"));
    let outcome = AssertUnwindSafe(run(seed, seconds)).catch_unwind().await;
    report::say(format!("{:?}", report::counts()));
    assert!(
        outcome.is_ok(),
        "failed with CHAOS_SEED={seed} CHAOS_SECONDS={seconds}; the last round's requests are in {}",
        request_log()
    );
}

async fn run(seed: u64, seconds: u64) {
    let mut run = Run::start(seed).await;
    for _ in 0..seconds.div_ceil(STORM.as_secs()) {
        run.round().await;
    }
    for _ in 0..SPARE_ROUNDS {
        if !shortfalls().is_empty() {
            report::say(format!("still short of {:?}", shortfalls()));
            run.round().await;
        }
    }
    run.finish().await;
    assert_eq!(shortfalls(), [], "the run did too little of these");
}

fn shortfalls() -> Vec<(String, usize)> {
    let upheavals = Upheaval::ALL.map(|it| (format!("{it:?}"), 1));
    let faults = network::RULES.map(|(name, _)| (name, 1));
    let named = ENOUGH.into_iter().chain(faults);
    let wanted = named.map(|(name, least)| (name.to_owned(), least));
    let is_short = |(name, least): &(String, usize)| report::total(name) < *least;
    wanted.chain(upheavals).filter(is_short).collect()
}

fn seed() -> u64 {
    setting("CHAOS_SEED", 1)
}

fn request_log() -> String {
    format!("{}/chaos-{}.log", env!("CARGO_TARGET_TMPDIR"), seed())
}

fn setting(variable: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(variable) else {
        return default;
    };
    let number = text.parse().ok();
    assert!(number.is_some(), "{variable} must be a whole number");
    number.unwrap_or(default)
}

//! The hardware and the versions that a report was measured with.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::process::memory;

const CARGO_LOCK: &str = include_str!("../../../Cargo.lock");
const GO_MOD: &str = include_str!("../../peers/go/go.mod");

pub(crate) fn describe() -> Result<BTreeMap<String, String>> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let machine = format!(
        "{} cores of {}, {:.0} GiB, Linux {}",
        std::thread::available_parallelism()?,
        after(&processors, "model name\t:"),
        memory("/proc/meminfo", "MemTotal:")? / f64::from(1 << 30),
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    );
    let build = if cfg!(debug_assertions) {
        "debug: do not compare these figures"
    } else {
        "release"
    };
    let facts = [
        ("machine", machine.as_str()),
        ("build", build),
        (
            "controller-runtime",
            after(GO_MOD, "sigs.k8s.io/controller-runtime "),
        ),
        (
            "kube-runtime",
            after(CARGO_LOCK, "name = \"kube-runtime\"\nversion = "),
        ),
    ];
    Ok(facts
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into())
}

/// The rest of the line after `label`.
fn after<'a>(text: &'a str, label: &str) -> &'a str {
    let line = text
        .split_once(label)
        .and_then(|(_, rest)| rest.lines().next());
    line.map_or("unknown", |line| line.trim_matches([' ', '"']))
}

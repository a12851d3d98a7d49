//! The `process_*` metrics, where Linux's `/proc` has them.

use std::{fmt, fs};

use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::MetricType::{Counter, Gauge},
};

use super::table::family;

/// Linux reports times in this unit whatever its own clock is.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(Debug)]
pub(super) struct Process;

impl Collector for Process {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
        // The program's name, in brackets, may hold spaces.
        let fields = stat.rsplit_once(')').unwrap_or_default().1;
        let seconds = |position| Some(number(fields, position)? / TICKS_A_SECOND);
        let cpu = seconds(11)
            .zip(seconds(12))
            .map(|(user, system)| user + system);
        let start = labelled("/proc/stat", "btime")
            .zip(seconds(19))
            .map(|(boot, since)| boot + since);
        let resident = labelled("/proc/self/status", "VmRSS:").map(|kib| kib * 1024.0);
        let open = fs::read_dir("/proc/self/fd")
            .ok()
            .map(|files| files.count() as f64);
        let most = labelled("/proc/self/limits", "Max open files");
        for (kind, name, help, value) in [
            (
                Counter,
                "process_cpu_seconds",
                "User and system CPU time.",
                cpu,
            ),
            (
                Gauge,
                "process_start_time_seconds",
                "When the process began, in Unix time.",
                start,
            ),
            (
                Gauge,
                "process_resident_memory_bytes",
                "Resident memory.",
                resident,
            ),
            (
                Gauge,
                "process_virtual_memory_bytes",
                "Virtual memory.",
                number(fields, 20),
            ),
            (Gauge, "process_open_fds", "Open file descriptors.", open),
            (
                Gauge,
                "process_max_fds",
                "The limit on open file descriptors.",
                most,
            ),
        ] {
            family(
                &mut encoder,
                (kind, name, help),
                value.map(|value| (Vec::new(), value)),
            )?;
        }
        Ok(())
    }
}

fn labelled(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    number(text.lines().find_map(|line| line.strip_prefix(label))?, 0)
}

fn number(text: &str, position: usize) -> Option<f64> {
    text.split_whitespace().nth(position)?.parse().ok()
}

//! The latest runs, for finding out why something ran and what it did.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use serde::Serialize;

use crate::controller::text::cut;

/// The runs that a controller remembers, of all its keys together.
const REMEMBERED: usize = 256;
/// The reads, and the writes, that one report lists.
pub(super) const LISTED: usize = 32;
const LONGEST_TEXT: usize = 1024;

/// One finished run. It names objects, and never holds their contents.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    /// Counts the controller's runs. The run's span has it too.
    pub id: u64,
    /// `namespace/name`, or a custom key's `Debug` output.
    pub key: String,
    /// When it ended.
    pub ended: SystemTime,
    /// How long it took.
    pub duration: Duration,
    /// Why it ran.
    pub triggers: Vec<String>,
    /// Its first 32 tracked reads.
    pub reads: Vec<String>,
    /// Its first 32 writes that the server accepted.
    pub writes: Vec<String>,
    /// `done`, `after`, `retry`, `gave up`, `error`, `panic` or `timeout`.
    pub outcome: &'static str,
    /// What went wrong.
    pub error: Option<String>,
}

#[derive(Default)]
pub(super) struct History(VecDeque<RunReport>);

impl History {
    pub(in crate::controller) fn record(&mut self, mut report: RunReport) {
        report.reads.truncate(LISTED);
        report.reads.shrink_to_fit();
        for text in report.reads.iter_mut().chain(&mut report.error) {
            text.truncate(cut(text, LONGEST_TEXT).len());
            text.shrink_to_fit();
        }
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(report);
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = &RunReport> {
        self.0.iter()
    }
}

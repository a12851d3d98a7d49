//! Collects samples and judges them. It knows nothing of any one workload.

mod chart;
mod table;
mod target;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contender::Contender;
pub(crate) use target::{Target, Verdict};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The hardware and the versions.
    pub(crate) environment: BTreeMap<String, String>,
    sections: Vec<Section>,
}

/// One table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Section {
    title: String,
    notes: Vec<String>,
    rows: Vec<Row>,
}

/// What a row measures. Less is better, except in a [`Unit::Share`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Measure {
    name: String,
    unit: Unit,
    target: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Bytes,
    Seconds,
    Count,
    /// One quantity over another.
    Factor,
    /// A part of the whole.
    Share,
}

#[derive(Serialize, Deserialize)]
struct Row {
    #[serde(flatten)]
    measure: Measure,
    results: BTreeMap<Contender, Samples>,
    verdict: Verdict,
}

#[derive(Default, Serialize, Deserialize)]
struct Samples {
    median: f64,
    min: f64,
    max: f64,
    samples: Vec<f64>,
}

impl Unit {
    /// A measure in this unit, with no target yet.
    pub(crate) fn of(self, name: impl Into<String>) -> Measure {
        Measure {
            name: name.into(),
            unit: self,
            target: None,
        }
    }
}

impl Measure {
    pub(crate) fn target(mut self, target: impl Into<Option<Target>>) -> Self {
        self.target = target.into();
        self
    }
}

impl Report {
    /// Starts a new table.
    pub(crate) fn section(&mut self, title: impl Into<String>) -> &mut Section {
        let (title, notes, rows) = (title.into(), Vec::new(), Vec::new());
        self.sections.push_mut(Section { title, notes, rows })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sections.iter().all(|section| section.rows.is_empty())
    }

    /// Whether each target that could be judged was met.
    fn outcomes(&self) -> impl Iterator<Item = bool> {
        let rows = self.sections.iter().flat_map(|section| &section.rows);
        rows.filter_map(|row| row.verdict.met)
    }
}

impl Section {
    pub(crate) fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Adds a sample. Rows appear in the order of their first samples.
    pub(crate) fn record(&mut self, measure: Measure, contender: Contender, value: f64) {
        let known = self
            .rows
            .iter()
            .position(|row| row.measure.name == measure.name);
        let row = match known {
            Some(position) => &mut self.rows[position],
            None => self.rows.push_mut(Row {
                measure,
                results: BTreeMap::new(),
                verdict: Verdict::default(),
            }),
        };
        row.results.entry(contender).or_default().add(value);
        let medians = row
            .results
            .iter()
            .map(|(who, samples)| (*who, samples.median));
        row.verdict = Verdict::new(&row.measure, &medians.collect());
    }
}

/// The smallest value that `percent` of the values do not exceed. There must be some.
pub(crate) fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

impl Samples {
    fn add(&mut self, value: f64) {
        self.samples.push(value);
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        self.median = f64::midpoint(sorted[last / 2], sorted[last.div_ceil(2)]);
        (self.min, self.max) = (sorted[0], sorted[last]);
    }
}

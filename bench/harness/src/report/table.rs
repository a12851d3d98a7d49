//! The report as Markdown.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::{Report, Row, Samples, Section, Target, Unit};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.environment {
            writeln!(f, "- {name}: {value}")?;
        }
        writeln!(
            f,
            "\nEach cell is a median, ± half the range of its samples."
        )?;
        writeln!(
            f,
            "A ratio is the named peer's median over trimtab's: above 1, trimtab is ahead."
        )?;
        for section in &self.sections {
            write!(f, "\n{section}")?;
        }
        let met = self.outcomes().filter(|met| *met).count();
        writeln!(f, "\nTargets met: {met} of {}.", self.outcomes().count())
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns: BTreeSet<_> = self
            .rows
            .iter()
            .flat_map(|row| row.results.keys())
            .collect();
        write!(f, "### {}\n\n| Measure |", self.title)?;
        for contender in &columns {
            write!(f, " {contender} |")?;
        }
        writeln!(
            f,
            " Ratio | Target |\n|---|{}---|---|",
            "--:|".repeat(columns.len())
        )?;
        for row in &self.rows {
            write!(f, "| {} |", row.measure.name)?;
            for contender in &columns {
                let samples = row.results.get(contender);
                let cell = samples.map(|samples| cell(samples, row.measure.unit));
                write!(f, " {} |", cell.unwrap_or_default())?;
            }
            writeln!(f, " {} | {} |", ratio(row), outcome(row))?;
        }
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "- {note}"))
    }
}

fn cell(samples: &Samples, unit: Unit) -> String {
    let median = quantity(samples.median, unit);
    if samples.samples.len() < 2 || samples.median == 0.0 {
        return median;
    }
    let spread = (samples.max - samples.min) / 2.0 / samples.median.abs();
    format!("{median} ±{:.0}%", spread * 100.0)
}

pub(super) fn ratio(row: &Row) -> String {
    let both = row.verdict.ratio.zip(row.verdict.against);
    let text = both.map(|(ratio, peer)| format!("{}x {peer}", digits(ratio)));
    text.unwrap_or_default()
}

fn outcome(row: &Row) -> String {
    let target = row.measure.target.map(|target| match target {
        Target::AtMost(limit) => format!("at most {}", quantity(limit, row.measure.unit)),
        target => target.to_string(),
    });
    match (target, row.verdict.met) {
        (None, _) => String::new(),
        (Some(target), None) => target,
        (Some(target), Some(true)) => format!("{target}: met"),
        (Some(target), Some(false)) => format!("{target}: **missed**"),
    }
}

fn quantity(value: f64, unit: Unit) -> String {
    let (scale, suffix) = match unit {
        Unit::Bytes => (1.0 / 1_048_576.0, " MiB"),
        Unit::Seconds if value < 1e-6 => (1e9, " ns"),
        Unit::Seconds if value < 1e-3 => (1e6, " µs"),
        Unit::Seconds if value < 1.0 => (1e3, " ms"),
        Unit::Seconds => (1.0, " s"),
        Unit::Count => return format!("{value:.0}"),
        Unit::Factor => (1.0, ""),
        Unit::Share => (100.0, "%"),
    };
    digits(value * scale) + suffix
}

/// About three significant digits.
fn digits(value: f64) -> String {
    let limits = [100.0, 10.0, 0.1];
    let decimals = limits.iter().filter(|limit| value.abs() < **limit).count();
    format!("{value:.decimals$}")
}

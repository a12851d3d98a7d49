//! The report as one SVG: a bar for each row whose target is a ratio, on a logarithmic scale.

use std::fmt::Write;

use anyhow::Result;

use super::{Report, Target, table};

const ROW_HEIGHT: usize = 20;
const WIDTH: usize = 1000;
/// Where a ratio of 1 lies, and the width of a factor of 10.
const PARITY: f64 = 570.0;
const DECADE: f64 = 95.0;
const MET: &str = "#0072b2";
const MISSED: &str = "#d55e00";

fn position(ratio: f64) -> f64 {
    PARITY + DECADE * ratio.log10().clamp(-2.0, 3.0)
}

fn text(x: f64, y: usize, style: &str, words: &str) -> String {
    let words = words
        .replace('`', "")
        .replace('&', "&amp;")
        .replace('<', "&lt;");
    format!("<text x='{x:.0}' y='{y}' {style}>{words}</text>\n")
}

impl Report {
    pub(crate) fn chart(&self) -> Result<String> {
        let (mut bars, mut y) = (String::new(), 3 * ROW_HEIGHT);
        for section in &self.sections {
            let judged = section.rows.iter().filter_map(|row| {
                Some((
                    row,
                    row.measure
                        .target
                        .filter(|it| !matches!(it, Target::Growth(_)))?,
                    row.verdict.ratio?,
                    row.verdict.met?,
                ))
            });
            for (number, (row, target, ratio, met)) in judged.enumerate() {
                if number == 0 {
                    y += ROW_HEIGHT + 6;
                    bars += &text(10.0, y, "font-weight='bold'", &section.title);
                }
                y += ROW_HEIGHT;
                let (end, top, colour) = (position(ratio), y - 11, if met { MET } else { MISSED });
                let (left, width) = (end.min(PARITY), (end - PARITY).abs().max(1.0));
                writeln!(
                    bars,
                    "<rect x='{left:.0}' y='{top}' width='{width:.0}' height='14' fill='{colour}'/>"
                )?;
                let goal = position(match target {
                    Target::Times(times) | Target::TimesOrFloor(times) => times,
                    _ => 1.0,
                });
                writeln!(
                    bars,
                    "<path d='M{goal:.0} {top}v14' stroke='black' stroke-width='2'/>"
                )?;
                bars += &text(20.0, y, "", &row.measure.name);
                bars += &text(end.max(goal) + 6.0, y, "", &table::ratio(row));
            }
        }
        let height = y + ROW_HEIGHT;
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' \
             font-family='sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='white'/>\n"
        );
        let title = "The peer's median over trimtab's: longer is better. \
                     Black marks the target; blue meets it and orange misses it.";
        svg += &text(10.0, ROW_HEIGHT, "font-size='14'", title);
        for ratio in [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0] {
            let x = position(ratio);
            writeln!(svg, "<path d='M{x:.0} 60V{height}' stroke='#ddd'/>")?;
            svg += &text(x, 54, "text-anchor='middle'", &format!("{ratio}x"));
        }
        Ok(svg + &bars + "</svg>\n")
    }
}

//! Aligning cells as kubectl does.

use std::borrow::Cow;

use anyhow::Result;

use crate::terminal::{Stdout, escaped};

const GAP: usize = 3;
const LEAST_WIDTH: usize = 6;

/// Rows that wait to be aligned. Columns never narrow, so a watch's later rows line up.
#[derive(Default)]
pub(super) struct Table {
    follows_another: bool,
    headings: Option<Vec<String>>,
    rows: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub(super) fn new(follows_another: bool) -> Self {
        Self {
            follows_another,
            ..Self::default()
        }
    }

    pub(super) fn set_headings(&mut self, headings: Vec<String>) {
        self.headings = Some(headings);
    }

    pub(super) fn push(&mut self, cells: Vec<String>) {
        self.rows.push(cells);
    }

    pub(super) fn write(&mut self, out: &mut Stdout) -> Result<()> {
        if std::mem::take(&mut self.follows_another) {
            out.write("\n")?;
        }
        let headings = self.headings.take().into_iter();
        let mut rows: Vec<_> = headings.chain(self.rows.drain(..)).collect();
        for row in &mut rows {
            self.widths
                .resize(self.widths.len().max(row.len()), LEAST_WIDTH);
            for (cell, width) in row.iter_mut().zip(&mut self.widths) {
                if let Cow::Owned(safe) = escaped(cell) {
                    *cell = safe;
                }
                *width = (*width).max(cell.chars().count() + GAP);
            }
        }
        let mut line = String::new();
        for row in rows {
            line.clear();
            let mut padding = 0;
            for (cell, width) in row.iter().zip(&self.widths) {
                line.extend(std::iter::repeat_n(' ', padding));
                line += cell;
                padding = width - cell.chars().count();
            }
            line.push('\n');
            out.write(&line)?;
        }
        Ok(())
    }
}

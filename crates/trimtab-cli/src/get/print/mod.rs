//! Printing objects in the chosen format, straight from their wire bytes.

mod age;
mod columns;
mod documents;
mod table;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use trimtab::{Object, query::Key};
use trimtab_store::wire::Encoded;

pub(super) use self::columns::CustomColumn;
use self::{documents::Documents, table::Table};
use super::{Args, Format, Target};
use crate::terminal::{self, Stdout};

/// What happened to an object in a watch.
#[derive(Clone, Copy)]
pub(super) enum Change {
    Added,
    Modified,
    Deleted,
}

pub(super) struct Printer<'a> {
    /// What happened to the objects that are printed next.
    pub(super) change: Change,
    args: &'a Args,
    out: Stdout,
    table: Table,
    documents: Documents,
    has_several_kinds: bool,
    printed: usize,
    printed_before_kind: usize,
    unprintable: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn new(args: &'a Args, targets: &[Target]) -> Self {
        let is_one_object = matches!(targets, [only] if only.names.len() == 1);
        let mut printer = Self {
            change: Change::Added,
            args,
            out: Stdout::new(),
            table: Table::default(),
            documents: Documents::new(args, !(args.watch || is_one_object)),
            has_several_kinds: targets.len() > 1,
            printed: 0,
            printed_before_kind: 0,
            unprintable: 0,
        };
        if let Format::Columns(columns) = args.format() {
            printer.headings(columns.iter().map(|it| it.heading.clone()).collect());
        }
        printer
    }

    pub(super) fn needs_only_metadata(&self, target: &Target) -> bool {
        target.local_keys().all(Key::is_metadata)
            && match self.args.format() {
                Format::Name | Format::Count | Format::Table { .. } => true,
                Format::Columns(columns) => columns.iter().all(CustomColumn::is_metadata),
                Format::Json | Format::Yaml => false,
            }
    }

    /// Whether a progress line would get mixed up with the output.
    pub(super) fn streams_to_terminal(&self) -> bool {
        matches!(
            self.args.format(),
            Format::Name | Format::Json | Format::Yaml
        ) && io::stdout().is_terminal()
    }

    /// What precedes each name in a table.
    pub(super) fn table_prefix(&self, target: &Target) -> String {
        match self.has_several_kinds {
            true => target.name_prefix(),
            false => String::new(),
        }
    }

    pub(super) fn begin_kind(&mut self, target: &Target) {
        self.printed_before_kind = self.printed;
        if let Format::Table { .. } = self.args.format() {
            self.table = Table::new(self.printed > 0 && !self.args.no_headers);
            let headings = ["NAMESPACE", "NAME", "AGE"].map(str::to_owned).into_iter();
            let skipped = usize::from(!target.resource().namespaced);
            self.headings(headings.skip(skipped).collect());
        }
    }

    pub(super) fn headings(&mut self, mut headings: Vec<String>) {
        if self.args.output_watch_events {
            headings.insert(0, "EVENT".to_owned());
        }
        if !self.args.no_headers {
            self.table.set_headings(headings);
        }
    }

    pub(super) fn row(&mut self, mut cells: Vec<String>) {
        if let Some(event) = self.event() {
            cells.insert(0, event.to_owned());
        }
        self.table.push(cells);
        self.printed += 1;
    }

    /// Prints the objects in the order of `--sort-by`. Ties keep their order.
    pub(super) fn sorted(&mut self, target: &Target, objects: Vec<Object>) -> Result<()> {
        let mut ranked = Vec::with_capacity(objects.len());
        for object in objects {
            let rank = match target.is_sorted() {
                true => target.rank(object.expand()?.encoded())?,
                false => None,
            };
            ranked.push((rank, object));
        }
        ranked.sort_by(|(left, _), (right, _)| left.cmp(right));
        ranked
            .iter()
            .try_for_each(|(_, it)| self.stored(target, it))
    }

    pub(super) fn stored(&mut self, target: &Target, object: &Object) -> Result<()> {
        match self.args.format() {
            Format::Name | Format::Count => self.name(target, object.name()),
            _ => self.object(target, object.expand()?.encoded()),
        }
    }

    pub(super) fn object(&mut self, target: &Target, object: Encoded<'_>) -> Result<()> {
        let (kind, header) = (&target.resource().kind, object.header()?);
        let failed = || format!("cannot print {}{}", target.name_prefix(), header.name);
        match self.args.format() {
            Format::Name | Format::Count => self.name(target, &header.name)?,
            Format::Json | Format::Yaml => {
                let event = self.event();
                match self.documents.render(kind, object, event) {
                    Ok(text) => {
                        self.out.write(text)?;
                        self.printed += 1;
                    }
                    Err(error) => self.leave_out(&error.context(failed())),
                }
            }
            Format::Columns(columns) => {
                let cells = columns.iter().map(|column| column.cell(kind, object));
                match cells.collect::<Result<_>>() {
                    Ok(cells) => self.row(cells),
                    Err(error) => self.leave_out(&error.context(failed())),
                }
            }
            Format::Table { .. } => {
                let namespace = target
                    .resource()
                    .namespaced
                    .then(|| header.namespace.to_string());
                let name = self.table_prefix(target) + &header.name;
                let age = age::of(object).with_context(failed)?;
                self.row(namespace.into_iter().chain([name, age]).collect());
            }
        }
        Ok(())
    }

    /// One object that is nested too deeply must not hide the others, nor end a watch.
    fn leave_out(&mut self, error: &anyhow::Error) {
        terminal::note(format_args!("error: {error:#}"));
        self.unprintable += 1;
    }

    fn name(&mut self, target: &Target, name: &str) -> Result<()> {
        self.printed += 1;
        match (self.args.format(), self.event()) {
            (Format::Count, _) => Ok(()),
            (_, Some(event)) => self
                .out
                .line(&format!("{event} {}{name}", target.name_prefix())),
            (_, None) => self.out.line(&(target.name_prefix() + name)),
        }
    }

    fn event(&self) -> Option<&'static str> {
        self.args.output_watch_events.then_some(match self.change {
            Change::Added => "ADDED",
            Change::Modified => "MODIFIED",
            Change::Deleted => "DELETED",
        })
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        if self.printed > self.printed_before_kind {
            self.table.write(&mut self.out)?;
        }
        self.out.flush()
    }

    pub(super) fn end_kind(&mut self, target: &Target) -> Result<()> {
        let count = self.printed - self.printed_before_kind;
        match self.args.format() {
            Format::Count if self.has_several_kinds => {
                let resource = target.resource().qualified_name();
                self.out.line(&format!("{count} {resource}"))?;
            }
            Format::Count => self.out.line(&count.to_string())?,
            // All kinds share one table.
            Format::Columns(_) => return Ok(()),
            _ => {}
        }
        self.flush()
    }

    /// Gives the number of objects printed. After a failure it is not called, so that a cut list
    /// does not look whole.
    pub(super) fn finish(mut self) -> Result<usize> {
        match self.args.format() {
            Format::Json | Format::Yaml => self.out.write(self.documents.ending())?,
            Format::Columns(_) => self.table.write(&mut self.out)?,
            _ => {}
        }
        self.out.flush()?;
        let count = self.unprintable;
        ensure!(count == 0, "the output lacks {count} of the objects");
        Ok(self.printed)
    }
}

//! The tables that the server prints.

mod follow;
mod paired;

use std::mem::take;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trimtab::{
    api::{
        Api,
        raw::{Column, Row, RowObject, Rows},
    },
    query::{Key, SortKey},
};
use trimtab_store::wire::Encoded;

use super::{Format, Get, Tally, Target};

/// One matching object, cut down to what is printed.
struct Line {
    /// `namespace/name`.
    key: String,
    uid: String,
    version: String,
    rank: Option<SortKey>,
    cells: Vec<String>,
}

struct Reader<'a> {
    api: Api,
    target: &'a Target,
    object: RowObject,
    is_wide: bool,
    name_prefix: String,
    columns: Vec<Column>,
    /// Where a watch can take over.
    version: String,
}

pub(super) async fn print(get: &mut Get<'_>, target: &Target) -> Result<()> {
    let is_watch = get.args.watch;
    let mut reader = Reader {
        api: get.client.api().clone(),
        target,
        object: least_object(target, is_watch),
        is_wide: matches!(get.args.format(), Format::Table { wide: true }),
        name_prefix: get.printer.table_prefix(target),
        columns: Vec::new(),
        version: String::new(),
    };
    let mut tally = Tally::new(target, true);
    let mut lines = Vec::new();
    if target.names.is_empty() || is_watch {
        lines = reader.list(&mut tally).await?;
        if let Some(name) = target.names.first() {
            ensure!(!lines.is_empty(), target.not_found(name));
        }
    } else {
        for name in &target.names {
            let row = reader.api.row(target.get_request(name), reader.object);
            if let Some(rows) = get.found(target, name, row.await)? {
                reader.read(rows, &mut tally, &mut lines)?;
            }
        }
    }
    get.explain(target, &tally.finish());
    lines.sort_by(|left, right| left.rank.cmp(&right.rank));
    get.printer.headings(reader.headings());
    if is_watch {
        return follow::run(&mut get.printer, reader, lines).await;
    }
    lines.into_iter().for_each(|it| get.printer.row(it.cells));
    Ok(())
}

fn least_object(target: &Target, is_watch: bool) -> RowObject {
    if !target.local_keys().all(Key::is_metadata) {
        RowObject::Whole
    } else if is_watch || target.spans_namespaces() || target.local_keys().next().is_some() {
        RowObject::Metadata
    } else {
        RowObject::None
    }
}

impl Reader<'_> {
    async fn list(&mut self, tally: &mut Tally) -> Result<Vec<Line>> {
        let mut pages = self.api.rows(&self.target.selection, self.object);
        let (mut lines, mut may_pair) = (Vec::new(), true);
        loop {
            match pages.next().await {
                Ok(Some(rows)) if take(&mut may_pair) && self.is_worth_pairing(&rows) => {
                    // If the shortcut fails, the plain way gives the answer, or the reason.
                    if let Ok(lines) = self.list_paired(tally).await {
                        return Ok(lines);
                    }
                    tally.start_over();
                    self.read(rows, tally, &mut lines)?;
                }
                Ok(Some(rows)) => self.read(rows, tally, &mut lines)?,
                Ok(None) => return Ok(lines),
                Err(error) => {
                    pages.restart(error)?;
                    tally.start_over();
                    lines.clear();
                }
            }
        }
    }

    fn read(&mut self, rows: Rows, tally: &mut Tally, lines: &mut Vec<Line>) -> Result<()> {
        for row in self.open(rows) {
            let object = self.object_of(&row)?;
            if tally.admits(object)? {
                lines.push(self.line(&row, object)?);
            }
        }
        Ok(())
    }

    fn open(&mut self, rows: Rows) -> Vec<Row> {
        if !rows.columns.is_empty() {
            self.columns = rows.columns;
        }
        self.version = rows.resource_version;
        rows.rows
    }

    fn object_of<'r>(&self, row: &'r Row) -> Result<Encoded<'r>> {
        match self.object {
            RowObject::None => Ok(Encoded::json(br#"{"metadata":{}}"#)),
            _ => row
                .object()
                .context("the server left the objects out of its table; use -o name or -o yaml"),
        }
    }

    fn is_shown(&self, column: &Column) -> bool {
        self.is_wide || column.priority == 0
    }

    fn headings(&self) -> Vec<String> {
        let namespace = self.target.spans_namespaces().then_some("NAMESPACE".into());
        let shown = self.columns.iter().filter(|column| self.is_shown(column));
        let names = shown.map(|column| column.name.to_uppercase());
        namespace.into_iter().chain(names).collect()
    }

    fn line(&self, row: &Row, object: Encoded<'_>) -> Result<Line> {
        let header = object.header()?;
        let mut cells = Vec::with_capacity(self.columns.len() + 1);
        if self.target.spans_namespaces() {
            cells.push(header.namespace.to_string());
        }
        let all = self.columns.iter().zip(&row.cells);
        for (column, cell) in all.filter(|(column, _)| self.is_shown(column)) {
            cells.push(match cell {
                Value::Null => String::new(),
                Value::String(name) if column.format == "name" => self.name_prefix.clone() + name,
                Value::String(text) => match text.split_once(['\n', '\r', '\x0c']) {
                    Some((first_line, _)) => format!("{first_line}..."),
                    None => text.clone(),
                },
                other => other.to_string(),
            });
        }
        Ok(Line {
            key: format!("{}/{}", header.namespace, header.name),
            uid: header.uid.into(),
            version: header.resource_version.into(),
            rank: self.target.rank(object)?,
            cells,
        })
    }
}

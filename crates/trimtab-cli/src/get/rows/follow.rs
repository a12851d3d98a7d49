//! Printing a row for each change, across broken and expired watches.

use std::collections::BTreeMap;

use anyhow::Result;
use trimtab::api::{
    self,
    raw::{Rows, WatchEvent},
};

use super::{Line, Reader};
use crate::get::{
    Tally,
    print::{Change, Printer},
    watch::warn_of_delay,
};

struct Follower<'a, 'p> {
    printer: &'a mut Printer<'p>,
    reader: Reader<'a>,
    /// The last line of each object in the answer. The server cannot say that an object stopped
    /// matching a local term, nor what went while a watch was expired.
    shown: BTreeMap<String, Line>,
}

pub(super) async fn run<'a>(
    printer: &'a mut Printer<'_>,
    reader: Reader<'a>,
    existing: Vec<Line>,
) -> Result<()> {
    let mut backoff = reader.api.options().backoff.clone();
    let mut follower = Follower {
        printer,
        reader,
        shown: BTreeMap::new(),
    };
    follower.replace_all(existing)?;
    let (mut is_expired, mut has_warned) = (false, false);
    loop {
        let outcome = match is_expired {
            true => follower.relist().await,
            false => follower.watch().await,
        };
        match outcome.map_err(anyhow::Error::downcast::<api::Error>) {
            Ok(()) => {
                (is_expired, has_warned) = (false, false);
                backoff.reset();
            }
            Err(Ok(error)) if error.is_expired() || error.is_version_too_large() => {
                is_expired = true;
            }
            Err(Ok(error)) if is_lasting(&error) => return Err(error.into()),
            Err(Ok(_)) if has_warned => {}
            Err(Ok(error)) => {
                warn_of_delay(error);
                has_warned = true;
            }
            Err(Err(error)) => return Err(error),
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}

fn is_lasting(error: &api::Error) -> bool {
    match error {
        api::Error::Refused { status, .. } => status.code < 500 && !error.is_throttled(),
        api::Error::BadRequest { .. } | api::Error::NoSuchKind { .. } => true,
        _ => false,
    }
}

impl Follower<'_, '_> {
    async fn watch(&mut self) -> Result<()> {
        let Reader {
            api,
            target,
            object,
            version,
            ..
        } = &self.reader;
        let mut watch = api.watch_rows(&target.selection, *object, version).await?;
        while let Some(event) = watch.next().await? {
            let (table, is_gone) = match event {
                WatchEvent::Added(table) | WatchEvent::Modified(table) => (table, false),
                WatchEvent::Deleted(table) => (table, true),
                WatchEvent::Bookmark { .. } => continue,
            };
            for row in self.reader.open(Rows::from_event(table)?) {
                let object = self.reader.object_of(&row)?;
                let line = self.reader.line(&row, object)?;
                if !is_gone && self.reader.target.rest.matches(&object)? {
                    self.show(line);
                } else if let Some(last) = self.shown.remove(&line.key) {
                    self.print(Change::Deleted, if is_gone { &line } else { &last });
                }
            }
            self.printer.flush()?;
        }
        Ok(())
    }

    async fn relist(&mut self) -> Result<()> {
        let mut tally = Tally::new(self.reader.target, false);
        let lines = self.reader.list(&mut tally).await?;
        self.replace_all(lines)
    }

    fn replace_all(&mut self, lines: Vec<Line>) -> Result<()> {
        let mut before = std::mem::take(&mut self.shown);
        for line in lines {
            self.shown.extend(before.remove_entry(&line.key));
            self.show(line);
        }
        for gone in before.values() {
            self.print(Change::Deleted, gone);
        }
        self.printer.flush()
    }

    fn show(&mut self, line: Line) {
        match self.shown.remove(&line.key) {
            None => self.print(Change::Added, &line),
            Some(last) if last.uid != line.uid => {
                self.print(Change::Deleted, &last);
                self.print(Change::Added, &line);
            }
            Some(last) if last.version != line.version => self.print(Change::Modified, &line),
            Some(_) => {}
        }
        self.shown.insert(line.key.clone(), line);
    }

    fn print(&mut self, change: Change, line: &Line) {
        self.printer.change = change;
        self.printer.row(line.cells.clone());
    }
}

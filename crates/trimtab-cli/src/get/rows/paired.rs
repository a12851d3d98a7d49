//! A long table as bare rows, each paired with its object from a list of the same snapshot.
//!
//! A row has no namespace, and a server takes many times longer to put objects or their metadata
//! in a table, as JSON, than to print the rows and send the objects as protobuf.

use anyhow::{Context, Result, ensure};
use trimtab::api::raw::{ListFrom, RowObject, Rows};
use trimtab_store::wire::Table;

use super::{Line, Reader};
use crate::get::Tally;

/// A full page. Servers before 1.34 read etcd for a snapshot, as they do for every later page, so
/// a shorter table is better off without one.
const LONG: usize = 500;

impl Reader<'_> {
    pub(super) fn is_worth_pairing(&self, first_page: &Rows) -> bool {
        let has_protobuf = Table::builtin()
            .message(&self.target.resource().kind)
            .is_some();
        has_protobuf && self.object != RowObject::None && first_page.rows.len() >= LONG
    }

    /// Fails unless the table and the list have the same names in the same order.
    pub(super) async fn list_paired(&mut self, tally: &mut Tally) -> Result<Vec<Line>> {
        let mut selection = self.target.selection.clone();
        selection.metadata_only = self.object == RowObject::Metadata;
        let mut pages = self.api.rows(&selection, RowObject::None);
        let mut rows = self.open(pages.next().await?.context("there is no table")?);
        let names = self.columns.iter().position(|it| it.format == "name");
        let snapshot = ListFrom::Exactly(self.version.clone());
        let mut objects = self.api.list(&selection, snapshot).await?;
        let mut lines = Vec::new();
        loop {
            for row in rows {
                let object = objects.next().await?.context("the list is shorter")?;
                let name = names.and_then(|at| row.cells.get(at)?.as_str());
                ensure!(name == Some(&object.header()?.name), "the names differ");
                if tally.admits(object)? {
                    lines.push(self.line(&row, object)?);
                }
            }
            let Some(page) = pages.next().await? else {
                ensure!(objects.next().await?.is_none(), "the list is longer");
                return Ok(lines);
            };
            rows = self.open(page);
        }
    }
}

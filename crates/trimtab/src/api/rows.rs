//! The tables that the server prints for kubectl.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use trimtab_store::wire::Encoded;

use super::{
    Api, Call, Result, Selection, Watch, WatchFrom, framing::PageEnd, list::has_next_page,
};

const ACCEPT: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// Pages of rows are buffered, so they are smaller than those of a list.
const MAX_PAGE: u32 = 500;

/// What each row carries besides its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowObject {
    /// Nothing.
    None,
    /// The object's metadata.
    Metadata,
    /// The whole object.
    Whole,
}

impl RowObject {
    fn as_param(self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Metadata => "Metadata",
            Self::Whole => "Object",
        }
    }
}

/// A column of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Column {
    /// The heading.
    pub name: String,
    /// The OpenAPI type of its cells.
    pub r#type: String,
    /// `name` for the column that holds the object's name.
    pub format: String,
    /// 0 for the columns that are always shown, more for those of `-o wide`.
    pub priority: i32,
}

/// One object's row.
#[derive(Clone, Deserialize)]
pub struct Row {
    /// One value for each column.
    pub cells: Vec<Value>,
    object: Option<Box<RawValue>>,
}

impl Row {
    /// The object or its metadata, if [`RowObject`] asked for it.
    pub fn object(&self) -> Option<Encoded<'_>> {
        self.object
            .as_ref()
            .map(|json| Encoded::json(json.get().as_bytes()))
    }
}

/// One page of a table, or one event of a watched table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rows {
    /// The columns. In a watch, only the first event has them.
    pub columns: Vec<Column>,
    /// The rows.
    pub rows: Vec<Row>,
    /// Where a watch can take over.
    pub resource_version: String,
}

impl Rows {
    /// Reads the object of an event from [`Api::watch_rows`].
    pub fn from_event(table: Encoded<'_>) -> Result<Self> {
        let call = Call {
            verb: "watch",
            resource: "a table".to_owned(),
            ..Call::default()
        };
        Ok(Self::parse(table.bytes, &call)?.0)
    }

    fn parse(json: &[u8], call: &Call) -> Result<(Self, String)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Table {
            kind: String,
            metadata: PageEnd,
            column_definitions: Option<Vec<Column>>,
            rows: Option<Vec<Row>>,
        }
        let table: Table = call.decode(json)?;
        if table.kind != "Table" {
            return Err(call.bad_reply("is not a Table"));
        }
        let rows = Self {
            columns: table.column_definitions.unwrap_or_default(),
            rows: table.rows.unwrap_or_default(),
            resource_version: table.metadata.resource_version,
        };
        Ok((rows, table.metadata.token))
    }
}

/// The pages of one table.
#[derive(Debug)]
pub struct RowPages {
    api: Api,
    selection: Selection,
    object: RowObject,
    /// Empty before the first page, `None` after the last.
    token: Option<String>,
}

impl RowPages {
    /// Fetches the next page. There is at least one, and any may have no rows.
    pub async fn next(&mut self) -> Result<Option<Rows>> {
        let Some(sent) = &self.token else {
            return Ok(None);
        };
        let limit = match self.api.options().page_size {
            0 => MAX_PAGE,
            size => size.min(MAX_PAGE),
        };
        let request = self
            .selection
            .page(limit, sent)
            .param("includeObject", self.object.as_param());
        let mut exchange = request.into_exchange(ACCEPT)?;
        let reply = exchange.buffered(&self.api).await?;
        let (rows, token) = Rows::parse(&reply.body, &exchange.call)?;
        self.token = has_next_page(sent, &token, &exchange.call)?.then_some(token);
        Ok(Some(rows))
    }
}

impl Api {
    /// The selection as the server prints it. [`Selection::metadata_only`] has no effect.
    pub fn rows(&self, selection: &Selection, object: RowObject) -> RowPages {
        RowPages {
            api: self.clone(),
            selection: selection.clone(),
            object,
            token: Some(String::new()),
        }
    }

    /// Watches the selection after a version. Each event holds a table, for [`Rows::from_event`].
    pub async fn watch_rows(
        &self,
        selection: &Selection,
        object: RowObject,
        after: &str,
    ) -> Result<Watch> {
        let request = selection
            .request()
            .param("includeObject", object.as_param());
        let from = WatchFrom::After(after.to_owned());
        self.open_watch(&selection.resource.kind, request, from, ACCEPT, None)
            .await
    }
}

/// Leaves the object out, which may be a Secret.
impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row")
            .field("cells", &self.cells)
            .finish_non_exhaustive()
    }
}

//! The tables that the server prints for kubectl.

use std::fmt;

use bytes::Bytes;
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio_util::task::AbortOnDropHandle;
use trimtab_store::wire::Encoded;

use super::{
    Api, Call, Error, Request, Result, Selection, Watch, WatchFrom, framing::PageEnd, pages::Pages,
};

const ACCEPT: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// Pages of rows are buffered, so those that carry objects are smaller than those of a list.
const MAX_PAGE: u32 = 500;
/// Bare rows are tiny, and for every page but the first the server may have to read etcd.
const BARE_PAGES_IN_ONE: u32 = 10;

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

    fn parse(json: &[u8], call: &Call) -> Result<(Self, PageEnd)> {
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
            resource_version: table.metadata.resource_version.clone(),
        };
        Ok((rows, table.metadata))
    }
}

/// One page, not yet parsed.
struct Download {
    json: Bytes,
    call: Call,
}

impl Download {
    async fn of(api: Api, request: Request, object: RowObject) -> Result<Self> {
        let request = request.param("includeObject", object.as_param());
        let mut exchange = request.into_exchange(ACCEPT)?;
        Ok(Self {
            json: exchange.buffered(&api).await?.body,
            call: exchange.call,
        })
    }

    /// Servers put the table's own metadata first, so the next page can be asked for at once.
    fn likely_end(&self) -> Option<PageEnd> {
        const KEY: &[u8] = br#""metadata":"#;
        let rest = self
            .json
            .get(memmem::find(&self.json, KEY)? + KEY.len()..)?;
        let end = PageEnd::deserialize(&mut serde_json::Deserializer::from_slice(rest)).ok()?;
        Some(end).filter(|end| !end.token.is_empty())
    }
}

/// The pages of one table. The server prints each page while the one before it is read.
pub struct RowPages {
    api: Api,
    selection: Selection,
    object: RowObject,
    pages: Pages,
    is_complete: bool,
    ahead: Option<(PageEnd, AbortOnDropHandle<Result<Download>>)>,
}

impl RowPages {
    /// Fetches the next page. There is at least one, and any may have no rows.
    pub async fn next(&mut self) -> Result<Option<Rows>> {
        if self.is_complete {
            return Ok(None);
        }
        let last = &self.pages.last;
        let early = match self.ahead.take() {
            Some((end, task)) if end == *last => task.await.ok(),
            _ => None,
        };
        let page = match early {
            Some(page) => page?,
            None => self.download(last).await?,
        };
        self.ahead = page.likely_end().map(|end| {
            let task = tokio::spawn(self.download(&end));
            (end, AbortOnDropHandle::new(task))
        });
        let (mut rows, end) = Rows::parse(&page.json, &page.call)?;
        rows.rows.retain(|_| self.pages.is_new());
        self.is_complete = !self.pages.turn(end, &page.call)?;
        Ok(Some(rows))
    }

    /// As [`Listing::restart`](super::Listing::restart): the next page is the first of a new table.
    pub fn restart(&mut self, error: Error) -> Result<()> {
        self.ahead = None;
        self.pages.restart(error)
    }

    fn download(&self, after: &PageEnd) -> impl Future<Output = Result<Download>> + use<> {
        let limit = match (self.api.options().page_size, self.object) {
            (size, RowObject::None) => size.saturating_mul(BARE_PAGES_IN_ONE),
            (0, _) => MAX_PAGE,
            (size, _) => size.min(MAX_PAGE),
        };
        let request = Pages::request(&self.selection, limit, after);
        Download::of(self.api.clone(), request, self.object)
    }
}

impl fmt::Debug for RowPages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RowPages").field(&self.selection).finish()
    }
}

#[doc(hidden)]
impl Api {
    /// The selection as the server prints it. [`Selection::metadata_only`] has no effect.
    pub fn rows(&self, selection: &Selection, object: RowObject) -> RowPages {
        RowPages {
            api: self.clone(),
            selection: selection.clone(),
            object,
            pages: Pages::default(),
            is_complete: false,
            ahead: None,
        }
    }

    /// The object that a [`Verb::Get`](super::Verb::Get) request names, as the server prints it.
    pub async fn row(&self, request: Request, object: RowObject) -> Result<Rows> {
        let page = Download::of(self.clone(), request, object).await?;
        Ok(Rows::parse(&page.json, &page.call)?.0)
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

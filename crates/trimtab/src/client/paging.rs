//! Reading an answer in sorted parts.

use std::num::NonZeroUsize;

use trimtab_query::Query;
use trimtab_store::{Cursor, Page, View, Window};

use super::{Objects, read::go_live};
use crate::Result;

/// Which part of an answer [`Objects::page`] returns, in which order.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Paging {
    sort_by: Option<String>,
    window: Window,
}

impl Paging {
    /// Everything, in the server's order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sorts by a path or a named index: absent values first, then numbers and quantities by
    /// size, then text. Ties keep the server's order.
    pub fn sort_by(self, path: impl Into<String>) -> Self {
        Self {
            sort_by: Some(path.into()),
            ..self
        }
    }

    /// Reverses the order.
    pub fn descending(mut self) -> Self {
        self.window.descending = true;
        self
    }

    /// At most this many objects. As on the server, 0 means no limit.
    pub fn limit(mut self, limit: usize) -> Self {
        self.window.limit = NonZeroUsize::new(limit);
        self
    }

    /// Continues after the page that gave this cursor, in the same order.
    pub fn after(mut self, cursor: impl Into<Option<Cursor>>) -> Self {
        self.window.after = cursor.into();
        self
    }
}

impl<K: View> Objects<K> {
    /// Part of the objects that match, sorted as asked.
    pub async fn page(&self, query: &Query, paging: &Paging) -> Result<Page<K>> {
        let mut window = paging.window.clone();
        let mut objects = self.clone();
        if let Some(path) = &paging.sort_by {
            let kind = self.open_to_read().await?;
            let key = self.key(path).await?;
            if let Err(not_kept) = kind.check_key_kept(&key) {
                go_live(&kind, not_kept)?;
                objects = self.through(self.client.live());
            } else if !self.settings().reads_live {
                kind.index(&key).await;
            }
            window.sort_by = Some(key);
        }
        objects
            .answer(query, |store, filter| store.page(filter, &window))
            .await
    }
}

//! Telling how a query is answered.

use std::fmt;

use trimtab_query::{Filter, Query};
use trimtab_store::{Plan, Store, View};

use super::{Objects, live};
use crate::{Result, api::Selectors, cache::Want};

/// How a query is answered. `Display` prints it for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Explanation {
    /// From the cache.
    Cached(Plan),
    /// From the server, by these lists.
    Live(Vec<LiveList>),
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cached(plan) => write!(f, "answered from the cache\n{plan}"),
            Self::Live(lists) => {
                f.write_str("answered by the server")?;
                lists.iter().try_for_each(|list| write!(f, "\n{list}"))
            }
        }
    }
}

/// One list that a live read made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LiveList {
    /// What the server was asked to test.
    pub sent: Selectors,
    /// What was tested here.
    pub applied_locally: Filter,
    /// How many objects the server sent.
    pub examined: usize,
    /// How many of them matched.
    pub matched: usize,
}

impl LiveList {
    /// A list that has examined nothing yet, for callers that stream one themselves.
    #[doc(hidden)]
    pub fn new(sent: Selectors, applied_locally: Filter) -> Self {
        Self {
            sent,
            applied_locally,
            examined: 0,
            matched: 0,
        }
    }
}

impl fmt::Display for LiveList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Selectors {
            namespace,
            labels,
            fields,
        } = &self.sent;
        let namespace = namespace.as_deref().unwrap_or("");
        for (part, text) in [
            ("namespace", namespace),
            ("labels", labels),
            ("fields", fields),
        ] {
            if !text.is_empty() {
                writeln!(f, "sent to the server: {part} {text}")?;
            }
        }
        if !self.applied_locally.is_everything() {
            writeln!(f, "applied locally: {}", self.applied_locally)?;
        }
        write!(
            f,
            "examined {} objects, matched {}",
            self.examined, self.matched
        )
    }
}

impl<K: View> Objects<K> {
    /// Runs the query, and tells which terms went where and how many objects were examined.
    pub async fn explain(&self, query: &Query) -> Result<Explanation> {
        let (kind, filter) = self.resolve(query).await?;
        let explain = |store: &Store| store.explain(&filter);
        Ok(
            match self
                .read_cache(&kind, Want::Filter(&filter), explain)
                .await?
            {
                Some(plan) => Explanation::Cached(plan),
                None => Explanation::Live(live::load(&kind, &filter).await?.1),
            },
        )
    }
}

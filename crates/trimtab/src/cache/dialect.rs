//! Checking queries against one kind, fetching its schema only for those that need it.

use std::{sync::Arc, time::Duration};

use parking_lot::RwLock;
use tokio::{sync::Mutex, time::Instant};
use trimtab_query::{Dialect, Error as QueryError, Kind, Path, Schema, Zero};
use trimtab_store::{
    IndexFns,
    wire::{Message, Table},
};

use crate::{Result, api::Api};

/// How long a schema that refuses a path, or that was not published, is believed. A CRD's
/// schema appears, and changes, a moment after the CRD does.
const DOUBT_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Resolver {
    kind: Kind,
    namespaced: bool,
    built_in: Option<Message>,
    known: RwLock<Known>,
    fetching: Mutex<()>,
}

#[derive(Default)]
struct Known {
    schema: Option<(Arc<Schema>, Instant)>,
    functions: IndexFns,
}

struct Snapshot<'a> {
    resolver: &'a Resolver,
    known: &'a Known,
}

impl Resolver {
    pub(super) fn new(kind: Kind, namespaced: bool) -> Self {
        let built_in = Table::builtin().message(&kind);
        Self {
            kind,
            namespaced,
            built_in,
            known: RwLock::default(),
            fetching: Mutex::new(()),
        }
    }

    pub(super) fn set_functions(&self, functions: IndexFns) {
        self.known.write().functions = functions;
    }

    /// A custom resource's schema may have changed whenever its watch has to start over.
    pub(super) fn doubt_schema(&self) {
        if self.built_in.is_none() {
            self.known.write().schema = None;
        }
    }

    pub(super) async fn resolve<T>(
        &self,
        api: &Api,
        resolve: impl Fn(&dyn Dialect) -> Result<T, QueryError>,
    ) -> Result<T> {
        if let Some(settled) = self.try_resolve(&resolve) {
            return Ok(settled?);
        }
        let _single_flight = self.fetching.lock().await;
        if let Some(settled) = self.try_resolve(&resolve) {
            return Ok(settled?);
        }
        let schema = Box::pin(api.schema(&self.kind)).await?;
        let mut known = self.known.write();
        known.schema = Some((schema, Instant::now()));
        Ok(resolve(&Snapshot {
            resolver: self,
            known: &known,
        })?)
    }

    /// `None` if the answer depends on a schema that has to be fetched.
    fn try_resolve<T>(
        &self,
        resolve: &impl Fn(&dyn Dialect) -> Result<T, QueryError>,
    ) -> Option<Result<T, QueryError>> {
        let known = self.known.read();
        let is_old = || {
            known
                .schema
                .as_ref()
                .is_some_and(|(_, at)| at.elapsed() > DOUBT_AFTER)
        };
        match resolve(&Snapshot {
            resolver: self,
            known: &known,
        }) {
            Err(QueryError::SchemaNeeded) => None,
            Err(QueryError::UnknownField { .. } | QueryError::WrongType { .. }) if is_old() => None,
            settled => Some(settled),
        }
    }
}

impl Dialect for Snapshot<'_> {
    fn kind(&self) -> &Kind {
        &self.resolver.kind
    }

    fn namespaced(&self) -> bool {
        self.resolver.namespaced
    }

    fn has_index(&self, name: &str) -> bool {
        self.known.functions.contains(name)
    }

    fn schema(&self) -> Option<&Schema> {
        let (schema, fetched) = self.known.schema.as_ref()?;
        (!schema.is_open() || fetched.elapsed() <= DOUBT_AFTER).then_some(schema)
    }

    fn zero(&self, path: &Path) -> Option<Zero> {
        self.resolver.built_in?.zero(path)
    }
}

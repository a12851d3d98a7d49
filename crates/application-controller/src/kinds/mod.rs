//! Finding component kinds on the server, and declaring how little is cached of them.

mod arrivals;
pub(crate) mod spelling;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use trimtab::{Client, Kind, Objects, Scope, api::Resource, readiness};

use crate::{
    application::{Application, GroupKind},
    ownership::{self, Owned},
};

/// A watch costs about as much memory as a few hundred objects, so a kind that is needed in more
/// namespaces than this is watched across the cluster.
const NAMESPACE_WATCHES: usize = 4;
const REMEMBERED_MISSES: usize = 4096;

/// Why a name stands for no kind that can be read.
#[derive(Clone)]
pub(crate) enum Miss {
    /// The server lacks it. `likely` is what may have been meant.
    Absent { likely: Option<GroupKind> },
    /// Discovery failed, with this error.
    Outage(String),
}

pub(crate) struct Kinds {
    client: Client,
    /// With when each was last asked for. Looking again takes up to a second, so that is done in
    /// the background.
    misses: Mutex<HashMap<GroupKind, (Miss, Instant)>>,
    missed: Notify,
    declared: Mutex<HashSet<Kind>>,
}

impl Kinds {
    pub(crate) fn new(client: Client) -> trimtab::Result<Self> {
        let kinds = Self {
            client,
            misses: Mutex::default(),
            missed: Notify::new(),
            declared: Mutex::default(),
        };
        kinds.declare(&trimtab::kind_of::<Application>())?;
        Ok(kinds)
    }

    /// The kind that an entry of `componentKinds` means, in the version that the server prefers.
    pub(crate) async fn resolve(&self, entry: &GroupKind) -> Result<Arc<Resource>, Miss> {
        let name = spelling::meaning(entry);
        if let Some((miss, asked)) = self.misses.lock().get_mut(&name) {
            *asked = Instant::now();
            return Err(miss.clone());
        }
        let miss = match self.look_up(&name).await {
            Ok(resource) => return Ok(resource),
            Err(error) if error.is_no_such_kind() => {
                let likely = self.client.api().find(&name.kind).await.ok();
                Miss::Absent {
                    likely: likely.map(|resource| GroupKind::from(&resource.kind)),
                }
            }
            Err(error) => Miss::Outage(error.to_string()),
        };
        let mut misses = self.misses.lock();
        if misses.len() < REMEMBERED_MISSES {
            misses.insert(name, (miss.clone(), Instant::now()));
            self.missed.notify_one();
        }
        Err(miss)
    }

    async fn look_up(&self, name: &GroupKind) -> trimtab::api::Result<Arc<Resource>> {
        let api = self.client.api();
        match (
            api.preferred(&name.group, &name.kind).await,
            name.kind.strip_suffix("list"),
        ) {
            (Err(error), Some(item)) if error.is_no_such_kind() => {
                api.preferred(&name.group, item).await
            }
            (found, _) => found,
        }
    }

    /// The objects of `kind`, through `client`. Every read goes through here, so that no kind is
    /// ever cached whole.
    pub(crate) fn objects(&self, client: &Client, kind: &Kind) -> trimtab::Result<Objects<Owned>> {
        self.declare(kind)?;
        Ok(client.dynamic(kind.clone()).view())
    }

    fn declare(&self, kind: &Kind) -> trimtab::Result<()> {
        let mut declared = self.declared.lock();
        if declared.contains(kind) {
            return Ok(());
        }
        let scope = Scope::new().cluster_wide_beyond(NAMESPACE_WATCHES);
        let mut scope = readiness::keep(ownership::keep(scope)?, kind)?;
        if GroupKind::from(kind) == Application::name() {
            scope = scope.only::<Application>(Application::PATHS)?;
        }
        self.client.cache().declare_kind(kind.clone(), scope)?;
        declared.insert(kind.clone());
        Ok(())
    }
}

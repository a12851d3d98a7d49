//! Reading through the cache and writing to the server.
//!
//! [`Client::of`] and [`Client::dynamic`] give the [`Objects`] of a kind, which have every read
//! and write. The most common ones are on the [`Client`] too.

mod answer;
mod body;
mod conflicts;
mod delete;
mod delete_matching;
mod direct;
mod explain;
mod live;
mod name;
mod objects;
mod paging;
mod patch;
mod read;
mod shortcuts;
mod subresource;
mod update;
mod wait;
mod whole;
mod write;

use std::sync::Arc;

use kube::core::DynamicObject;
use tokio::runtime::Handle;
use trimtab_query::Kind;
pub use trimtab_store::{Cursor, Page, Plan};

pub(crate) use self::{
    answer::Answer,
    body::{json_of, name_in},
    conflicts::Conflicts,
    update::carry_over,
    whole::decode_copy,
    write::{STATUS, Written},
};
pub use self::{
    delete::{DeleteOptions, Deletion, Propagation},
    explain::{Explanation, LiveList},
    name::Name,
    objects::Objects,
    paging::Paging,
    patch::Patch,
    subresource::Subresource,
    write::FieldValidation,
};
use crate::{
    Result, Typed,
    api::{self, Api},
    cache::{self, Cache, Purpose, Tracking},
};

/// Settings of a [`Client`]. Start from the default and assign to fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Deadlines and bounds of requests.
    pub api: api::Options,
    /// Deadlines and bounds of the cache.
    pub cache: cache::Options,
}

/// Reads and writes the objects of one cluster. Reads come from the cache, and see this client's
/// own writes. Clones, and the clients derived by methods such as [`live`](Self::live), share
/// that cache.
#[derive(Clone)]
pub struct Client {
    settings: Arc<Settings>,
}

type WriteObserver = Arc<dyn Fn(&Written<'_>) + Send + Sync>;

#[derive(Clone)]
struct Settings {
    cache: Cache,
    reads_live: bool,
    tracking: Option<Tracking>,
    default_namespace: Option<Arc<str>>,
    is_dry_run: bool,
    field_manager: Option<Arc<str>>,
    field_validation: Option<FieldValidation>,
    fence: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    on_write: Option<WriteObserver>,
}

impl Client {
    /// A client with default settings and an empty cache. It needs a Tokio runtime.
    pub fn new(config: kube::Config) -> Result<Self> {
        Self::with_options(config, Options::default())
    }

    /// A client with these settings and an empty cache. It needs a Tokio runtime.
    pub fn with_options(config: kube::Config, options: Options) -> Result<Self> {
        let runtime = Handle::try_current().map_err(|error| api::Error::Config {
            reason: error.to_string(),
        })?;
        let api = Api::with_options(config, options.api)?;
        let settings = Settings {
            cache: Cache::new(api, options.cache, runtime),
            reads_live: false,
            tracking: None,
            default_namespace: None,
            is_dry_run: false,
            field_manager: None,
            field_validation: None,
            fence: None,
            on_write: None,
        };
        Ok(Self {
            settings: Arc::new(settings),
        })
    }

    /// The objects of `K`'s kind, viewed as `K`.
    pub fn of<K: Typed>(&self) -> Objects<K> {
        Objects::typed(self.clone())
    }

    /// The objects of a kind known at run time. They are the same objects, with the same indexes,
    /// as any typed view of that kind.
    pub fn dynamic(&self, kind: Kind) -> Objects<DynamicObject> {
        Objects::dynamic(self.clone(), kind)
    }

    /// The cache behind the reads.
    pub fn cache(&self) -> &Cache {
        &self.settings.cache
    }

    /// The kinds that the server has, and the settings of requests.
    pub fn api(&self) -> &Api {
        self.cache().api()
    }

    /// The plain kube client, for logs, exec and port forwarding. The cache does not know of its
    /// writes until the watch brings them, and leadership does not fence them.
    pub fn kube(&self) -> &kube::Client {
        self.api().kube()
    }

    /// A client whose reads go to the server, and start no watch.
    #[must_use]
    pub fn live(&self) -> Self {
        self.derive(|settings| settings.reads_live = true)
    }

    /// A client whose reads do not rerun the reconcile that makes them.
    #[must_use]
    pub fn untracked(&self) -> Self {
        self.derive(|settings| settings.tracking = None)
    }

    /// A client whose writes are checked by the server and not stored.
    #[must_use]
    pub fn dry_run(&self) -> Self {
        self.derive(|settings| settings.is_dry_run = true)
    }

    /// A client that writes under this field manager's name.
    #[must_use]
    pub fn field_manager(&self, name: impl Into<Arc<str>>) -> Self {
        self.derive(|settings| settings.field_manager = Some(name.into()))
    }

    /// A client whose writes treat unknown and duplicate fields this way.
    #[must_use]
    pub fn field_validation(&self, validation: FieldValidation) -> Self {
        self.derive(|settings| settings.field_validation = Some(validation))
    }

    /// A client for which a bare name, or a body without a namespace, is in this namespace.
    /// Queries are not affected.
    #[must_use]
    pub fn default_namespace(&self, namespace: impl AsRef<str>) -> Self {
        self.derive(|settings| settings.default_namespace = Some(namespace.as_ref().into()))
    }

    /// This client, turned to the cluster and the cache of `other`. In a reconcile, its reads are
    /// still tracked and its writes still fenced.
    #[must_use]
    pub fn in_cluster(&self, other: &Client) -> Self {
        self.derive(|settings| settings.cache = other.cache().clone())
    }

    pub(crate) fn tracked(&self, tracking: Tracking) -> Self {
        self.derive(|settings| settings.tracking = Some(tracking))
    }

    /// A client whose reads only check whether a write is needed.
    fn for_drift(&self) -> Self {
        self.derive(|settings| {
            if let Some(tracking) = &mut settings.tracking {
                tracking.purpose = Purpose::Drift;
            }
        })
    }

    /// `may_write` is asked just before each attempt of each write.
    pub(crate) fn fenced(&self, may_write: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        self.derive(|settings| settings.fence = Some(may_write))
    }

    /// `observer` hears of each write that the server accepted, dry runs excepted.
    pub(crate) fn observing_writes(&self, observer: WriteObserver) -> Self {
        self.derive(|settings| settings.on_write = Some(observer))
    }

    fn derive(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::clone(&self.settings);
        change(&mut settings);
        Self {
            settings: Arc::new(settings),
        }
    }
}

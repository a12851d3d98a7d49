//! Learning which kinds the server has.
//!
//! A known kind costs the small document of its group and version. Only a search by name outside
//! the core group fetches the aggregated document of all groups.

mod cached;
mod catalog;
mod resource;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use parking_lot::{Mutex, RwLock};
use trimtab_query::{Kind, Schema};

pub use self::resource::Resource;
use self::{
    cached::Cached,
    catalog::{Catalog, Document, Typed},
};
use super::{Api, Error, Result, exchange::Exchange, request::version_path};

const JSON: &str = "application/json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// Kinds can come from objects' references, so there is no end to the versions that are asked about.
const REMEMBERED_VERSIONS: usize = 1024;

type Resources = Vec<Arc<Resource>>;

#[derive(Default)]
pub(super) struct Discovery {
    known: RwLock<HashMap<Kind, Arc<Resource>>>,
    /// By path.
    versions: Mutex<HashMap<String, Arc<Cached<Resources>>>>,
    catalog: Cached<Catalog>,
}

impl Api {
    /// How the server serves a kind. The answer is remembered.
    ///
    /// A miss waits for a fresh look at the server, so a CRD that has just been established is
    /// found. If the kind's API is down, the error is not [`Error::NoSuchKind`].
    pub async fn resource(&self, kind: &Kind) -> Result<Arc<Resource>> {
        let known = &self.shared.discovery.known;
        if let Some(resource) = known.read().get(kind) {
            return Ok(Arc::clone(resource));
        }
        let find = |resources: &Resources| {
            resources
                .iter()
                .find(|resource| resource.kind == *kind)
                .cloned()
        };
        let served =
            Box::pin(self.version(&kind.group, &kind.version, |served| find(served).is_some()))
                .await?;
        let resource = find(&served).ok_or_else(|| Error::NoSuchKind {
            name: kind.to_string(),
            nearest: Typed::new(&kind.kind).nearest(served.iter()),
        })?;
        known.write().insert(kind.clone(), Arc::clone(&resource));
        Ok(resource)
    }

    /// A kind in the version that the server prefers. Letter case does not matter.
    pub async fn preferred(&self, group: &str, kind: &str) -> Result<Arc<Resource>> {
        let group = group.to_ascii_lowercase();
        let find = |resources: &Resources| {
            let mut in_group = resources
                .iter()
                .filter(|resource| resource.kind.group == group);
            in_group
                .find(|resource| resource.kind.kind.eq_ignore_ascii_case(kind))
                .cloned()
        };
        let nearest = |resources: &Resources| Typed::new(kind).nearest(resources.iter());
        if group.is_empty() {
            let core = self.core().await?;
            return find(&core).ok_or_else(|| Error::NoSuchKind {
                name: kind.to_owned(),
                nearest: nearest(&core),
            });
        }
        let catalog = self
            .catalog(|catalog| find(&catalog.resources).is_some())
            .await?;
        find(&catalog.resources).ok_or_else(|| {
            catalog.miss(
                format!("{kind}.{group}"),
                nearest(&catalog.resources),
                |stale, _| stale == group,
            )
        })
    }

    /// A kind by any name that kubectl takes: plural, singular, short name or kind, alone or as
    /// `name.group` or `name.version.group`, in any letter case. The error suggests the nearest.
    pub async fn find(&self, name: &str) -> Result<Arc<Resource>> {
        let typed = Typed::new(name);
        let core = self.core().await?;
        if let Some(resource) = core.iter().find(|resource| typed.rank(resource) == Some(0)) {
            return Ok(Arc::clone(resource));
        }
        let find = |catalog: &Catalog| typed.best(core.iter().chain(&catalog.resources)).cloned();
        let catalog = self.catalog(|catalog| find(catalog).is_some()).await?;
        find(&catalog).ok_or_else(|| {
            let nearest = typed.nearest(core.iter().chain(&catalog.resources));
            catalog.miss(name.to_owned(), nearest, |group, version| {
                typed.admits(group, version)
            })
        })
    }

    /// As [`find`](Self::find), where the name may also be a category of kinds, such as `all`.
    pub async fn find_all(&self, name: &str) -> Result<Vec<Arc<Resource>>> {
        let miss = match self.find(name).await {
            Err(miss @ (Error::NoSuchKind { .. } | Error::Undiscovered { .. })) => miss,
            found => return Ok(vec![found?]),
        };
        let (core, catalog) = (self.core().await?, self.catalog(|_| true).await?);
        let is_name = |category: &String| category.eq_ignore_ascii_case(name);
        let mut seen = HashSet::new();
        let members: Vec<_> = (core.iter().chain(&catalog.resources))
            .filter(|it| it.categories.iter().any(is_name) && seen.insert(it.qualified_name()))
            .cloned()
            .collect();
        match members.is_empty() {
            true => Err(miss),
            false => Ok(members),
        }
    }

    /// Makes the next look-up of the kind ask the server. A request that finds its kind gone does this itself.
    pub fn forget(&self, kind: &Kind) {
        let discovery = &self.shared.discovery;
        if let Ok(path) = version_path(&kind.group, &kind.version)
            && let Some(version) = discovery.versions.lock().get(&path)
        {
            version.invalidate();
        }
        discovery.catalog.invalidate();
        discovery.known.write().remove(kind);
    }

    /// Fetches the kind's OpenAPI schema, which is open if the server publishes none. Nothing is remembered.
    #[doc(hidden)]
    pub async fn schema(&self, kind: &Kind) -> Result<Arc<Schema>> {
        let path =
            version_path(&kind.group, &kind.version).map_err(|_| Error::no_such_kind(kind))?;
        let mut exchange = Exchange::document(format!("/openapi/v3{path}"), JSON)?;
        let schema = match exchange.buffered(self).await {
            Ok(reply) => Schema::from_openapi(&reply.body, kind).map_err(|error| {
                exchange
                    .call
                    .bad_reply(format_args!("is not usable: {error}"))
            })?,
            Err(error) if error.has_code(404) => Schema::open(),
            Err(error) => return Err(error),
        };
        Ok(Arc::new(schema))
    }

    /// The core group's kinds never change.
    async fn core(&self) -> Result<Arc<Resources>> {
        self.version("", "v1", |core| !core.is_empty()).await
    }

    async fn version(
        &self,
        group: &str,
        version: &str,
        suffices: impl Fn(&Resources) -> bool,
    ) -> Result<Arc<Resources>> {
        #[derive(serde::Deserialize)]
        struct List {
            resources: Option<Vec<APIResource>>,
            /// Required, so that some other JSON does not pass for a version without kinds.
            #[serde(rename = "groupVersion")]
            _group_version: String,
        }
        let Ok(path) = version_path(group, version) else {
            return Ok(Arc::default());
        };
        let cached = {
            let mut versions = self.shared.discovery.versions.lock();
            if versions.len() >= REMEMBERED_VERSIONS {
                versions.clear();
            }
            Arc::clone(versions.entry(path.clone()).or_default())
        };
        let fetch = async {
            match Exchange::document(path, JSON)?.decoded::<List>(self).await {
                Ok(list) => Ok(Resource::from_version(
                    group,
                    version,
                    &list.resources.unwrap_or_default(),
                )),
                // Every API server has core v1: without it, this address is something else.
                Err(error) if error.has_code(404) && (group, version) != ("", "v1") => {
                    Ok(Vec::new())
                }
                Err(error) => Err(error),
            }
        };
        cached
            .get(suffices, self.options().discovery_interval, fetch)
            .await
    }

    async fn catalog(&self, suffices: impl Fn(&Catalog) -> bool) -> Result<Arc<Catalog>> {
        let fetch = async {
            let document =
                Exchange::document("/apis".to_owned(), AGGREGATED)?.decoded::<Document>(self);
            document.await.map(Catalog::from)
        };
        self.shared
            .discovery
            .catalog
            .get(suffices, self.options().discovery_interval, fetch)
            .await
    }
}

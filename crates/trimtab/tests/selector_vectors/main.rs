//! Replays a file of selectors that kube-apiserver answered or refused.
//!
//! What it answered must give the same objects in the same order. What it refused must be refused,
//! unless it is among the [`EXTENSIONS`]. Schemas come from a real server.

mod extensions;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use trimtab_query::{Dialect, Filter, Kind, Path, Query, Schema, Zero};
use trimtab_store::{
    DecodeBudget, Packer, Store,
    wire::{Encoded, Table},
};
use trimtab_testkit::ControlPlane;

use extensions::EXTENSIONS;

#[derive(Deserialize)]
struct Recording {
    resources: BTreeMap<String, Resource>,
    vectors: Vec<Vector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    api_version: String,
    kind: String,
    objects: Vec<Value>,
}

#[derive(Deserialize)]
struct Vector {
    resource: String,
    #[serde(default, rename = "labelSelector")]
    labels: String,
    #[serde(default, rename = "fieldSelector")]
    fields: String,
    /// Absent where the server refused.
    matches: Option<Vec<String>>,
    /// Marks a quirk of one server release that a client need not share.
    note: Option<String>,
}

struct Collection {
    kind: Kind,
    schema: Schema,
    plain: Store,
    indexed: Store,
}

impl Collection {
    async fn new(resource: Resource, client: &kube::Client) -> Result<Self> {
        let kind = Kind::from_api_version(&resource.api_version, resource.kind);
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let request = http::Request::get(format!("/openapi/v3/{root}/{}", resource.api_version));
        let document = client.request_text(request.body(Vec::new())?).await?;
        let packer = Packer::new(kind.clone(), None, DecodeBudget::new(0));
        let (mut plain, mut indexed) = <(Store, Store)>::default();
        // In reverse, so that the order of the answers is the store's own doing.
        for object in resource.objects.iter().rev() {
            let object = packer.pack(Encoded::json(&serde_json::to_vec(object)?))?;
            plain.put(object.clone(), None);
            indexed.put(object, None);
        }
        Ok(Self {
            schema: Schema::from_openapi(document.as_bytes(), &kind)?,
            plain,
            indexed,
            kind,
        })
    }

    fn resolve(&self, vector: &Vector) -> Result<Filter, trimtab_query::Error> {
        let query = Query::new().labels(&vector.labels)?;
        query.fields(&vector.fields)?.resolve(self)
    }

    /// The names of the matching objects, in order. Indexes must not change the answer.
    fn select(&mut self, filter: &Filter) -> Result<Vec<String>> {
        let names = |store: &Store| -> Result<Vec<String>> {
            let objects = store.select(filter)?;
            Ok(objects.iter().map(|it| it.name().to_owned()).collect())
        };
        if let Some(build) = self.indexed.plan_indexes(filter.keys()) {
            self.indexed.install(build.run());
        }
        let answer = names(&self.indexed)?;
        ensure!(answer == names(&self.plain)?, "indexes change {filter}");
        Ok(answer)
    }
}

impl Dialect for Collection {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn namespaced(&self) -> bool {
        self.plain.iter().any(|it| !it.namespace().is_empty())
    }

    fn has_index(&self, _: &str) -> bool {
        false
    }

    fn schema(&self) -> Option<&Schema> {
        Some(&self.schema)
    }

    fn zero(&self, path: &Path) -> Option<Zero> {
        Table::builtin().message(&self.kind)?.zero(path)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let file = std::env::args().nth(1);
    let file = file.context("give the path of selector-vectors.json")?;
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {file}"))?;
    let Recording { resources, vectors } = serde_json::from_slice(&bytes)?;

    let plane = ControlPlane::start().await?;
    let mut collections = BTreeMap::new();
    for (name, resource) in resources {
        collections.insert(name, Collection::new(resource, &plane.client()).await?);
    }
    plane.stop().await;

    let mut unused = EXTENSIONS.to_vec();
    let (mut replayed, mut wrong) = (0, 0);
    for vector in vectors.iter().filter(|vector| vector.note.is_none()) {
        let Vector {
            resource,
            labels,
            fields,
            ..
        } = vector;
        let collection = collections.get_mut(resource).context("unknown resource")?;
        let expected = vector.matches.clone().or_else(|| {
            let at = unused
                .iter()
                .position(|e| e.0 == resource && e.1 == fields)?;
            Some(unused.remove(at).2.iter().map(|&n| n.into()).collect())
        });
        let answer = match collection.resolve(vector) {
            Ok(filter) => Ok(collection.select(&filter)?),
            Err(refusal) => Err(refusal),
        };
        replayed += 1;
        if answer.as_ref().ok() != expected.as_ref() {
            wrong += 1;
            eprintln!("{resource} {labels:?} {fields:?}: expected {expected:?}, got {answer:?}");
        }
    }
    ensure!(wrong == 0, "{wrong} of {replayed} answers differ");
    ensure!(unused.is_empty(), "no refusal is recorded for {unused:?}");
    println!(
        "{replayed} selectors agree, {} of them as extensions",
        EXTENSIONS.len()
    );
    Ok(())
}

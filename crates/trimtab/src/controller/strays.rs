//! Objects that stopped matching while they had the controller's finalizer.
//!
//! Such an object must still be cleaned up, or its deletion would hang. But two copies of a program
//! may split a kind by their queries and share a finalizer's name, and neither may clean up after
//! the other. So each object records which query matched it last.

use std::sync::Arc;

use hashbrown::HashSet;
use serde_json::{Value, json};
use trimtab_query::{Clause, Filter, Key as Field, Query};
use trimtab_store::{Kept, Metadata, Object, Probe};

use super::{
    Key,
    engine::Engine,
    source::{Source, read_as},
    text,
};
use crate::{Client, Result, cache::KindCache, client::Patch};

/// The annotation that says whose finalizer an object has.
pub(super) struct Claim {
    annotation: String,
    digest: String,
}

impl Claim {
    pub(super) fn annotations(&self) -> Value {
        json!({ &self.annotation: self.digest })
    }

    /// Whether the object's claim is this one. `None` if it has none.
    pub(super) async fn is_on(&self, client: &Client, object: &Object) -> Result<Option<bool>> {
        let objects = client.dynamic(object.kind().clone()).view::<Value>();
        let whole = match object.kept().is_none_or(Kept::has_all_metadata) {
            true => Some(object.clone()),
            false => objects.fetch(object.into()).await?,
        };
        let Some(whole) = whole.filter(|whole| whole.uid() == object.uid()) else {
            return Ok(None);
        };
        let annotations = read_as::<Metadata>(&whole)?.metadata.annotations;
        Ok(annotations.and_then(|all| Some(*all.get(&self.annotation)? == self.digest)))
    }

    /// Puts the claim on this very object, or takes it off.
    pub(super) async fn set(
        &self,
        client: &Client,
        object: &Object,
        is_on: bool,
    ) -> Result<Object> {
        let annotations = json!({ &self.annotation: is_on.then_some(&self.digest) });
        let patch = json!({ "metadata": { "uid": object.uid(), "annotations": annotations } });
        let objects = client.dynamic(object.kind().clone()).view();
        objects.patch(object, &Patch::Merge(patch)).await
    }
}

/// Tells the followed objects that match from those that only have a finalizer.
pub(super) struct Strays {
    kind: Arc<KindCache>,
    filter: Filter,
    pub(super) keys: HashSet<Key>,
}

impl Strays {
    /// `None` if the controller can have none.
    pub(super) async fn new(engine: &Engine, source: &Source) -> Result<Option<Self>> {
        if engine.spec.finalizers.is_empty() || source.query.is_everything() {
            return Ok(None);
        }
        let kind = engine.client.cache().open(&source.kind, None).await?;
        let resolved = kind.resolve(|dialect| source.query.resolve(dialect));
        let filter = resolved.await?;
        if !filter.clauses().iter().any(can_be_left) {
            return Ok(None);
        }
        engine.claim.get_or_init(|| Claim {
            annotation: format!("finalizer.trimtab/{}", text::label_name(&engine.spec.name)),
            digest: text::digest(&source.query.to_string()),
        });
        let keys = HashSet::new();
        Ok(Some(Self { kind, filter, keys }))
    }

    /// Where they can be: an object keeps its namespace and name, so no further watch is needed.
    pub(super) fn query(&self, engine: &Engine) -> Query {
        let place = |clause: &Clause| {
            let fixed = [
                ("metadata.namespace", clause.namespaces()),
                ("metadata.name", clause.names()),
            ];
            let narrow = |query: Query, (path, values): (&str, Option<Vec<&str>>)| match values {
                Some(values) => query.field_in(path, values),
                None => query,
            };
            fixed.into_iter().fold(Query::new(), narrow)
        };
        let places = self.filter.clauses().iter().map(place);
        let names = engine.spec.finalizers.iter().map(|it| &it.name);
        let places = places.fold(Query::nothing(), Query::or);
        places.field_in("metadata.finalizers[]", names)
    }

    /// In doubt it is none, and its run reports why it cannot be matched.
    pub(super) fn is_one(&self, object: &Object) -> bool {
        let matches = Probe::new(object, &self.kind.functions()).matches(&self.filter);
        matches.is_ok_and(|matches| !matches)
    }
}

fn can_be_left(clause: &Clause) -> bool {
    let mut fields = clause.terms().iter().map(|term| term.key());
    fields.any(|field| !matches!(field, Field::Name | Field::Namespace))
}

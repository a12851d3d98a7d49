//! Objects that stopped matching while they had the controller's finalizer.
//!
//! Such an object must still be cleaned up, or its deletion would hang. But two copies of a program
//! may split a kind by their queries and share a finalizer's name, and neither may clean up after
//! the other. So each object records which query matched it last.

use std::sync::Arc;

use hashbrown::HashSet;
use serde_json::{Value, json};
use trimtab_query::{Clause, Filter, Key as Field, Query};
use trimtab_store::{Kept, Object, Probe};

use crate::{
    Client, Result,
    cache::KindCache,
    controller::{
        Key,
        engine::Engine,
        outline::annotations_of,
        source::{Source, places},
        text,
    },
};

/// The annotation that says whose finalizer an object has.
pub(in crate::controller) struct Claim {
    annotation: String,
    digest: String,
}

impl Claim {
    /// The merge patch of an object's annotations that puts the claim on, or takes any off.
    pub(in crate::controller) fn annotations(&self, is_on: bool) -> Value {
        json!({ &self.annotation: is_on.then_some(&self.digest) })
    }

    /// Whether the object's claim is this one. `None` if it has none.
    pub(super) async fn is_on(&self, client: &Client, object: &Object) -> Result<Option<bool>> {
        let objects = client.dynamic(object.kind().clone()).view::<Value>();
        let whole = match object.kept().is_none_or(Kept::has_all_metadata) {
            true => Some(object.clone()),
            false => objects.refetch(object).await?,
        };
        whole.map_or(Ok(None), |whole| self.shows_on(&whole))
    }

    /// As [`is_on`](Self::is_on), going by whatever the cache keeps of the object.
    pub(in crate::controller) fn shows_on(&self, object: &Object) -> Result<Option<bool>> {
        let annotations = annotations_of(object)?;
        Ok(annotations
            .get(&self.annotation)
            .map(|it| *it == self.digest))
    }
}

/// Tells the followed objects that match from those that only have a finalizer.
pub(in crate::controller) struct Strays {
    kind: Arc<KindCache>,
    filter: Filter,
    pub(in crate::controller) keys: HashSet<Key>,
}

impl Strays {
    /// `None` if the controller can have none.
    pub(in crate::controller) fn new(
        engine: &Engine,
        source: &Source,
        kind: Arc<KindCache>,
        filter: Filter,
    ) -> Option<Self> {
        if !filter.clauses().iter().any(can_be_left) {
            return None;
        }
        engine.claim.get_or_init(|| Claim {
            annotation: format!("finalizer.trimtab/{}", text::label_name(&engine.spec.name)),
            digest: text::digest(&source.query.to_string()),
        });
        let keys = HashSet::new();
        Some(Self { kind, filter, keys })
    }

    /// Where they can be: an object keeps its namespace and name, so no further watch is needed.
    pub(in crate::controller) fn query(&self, engine: &Engine) -> Query {
        let names = engine.spec.finalizers.iter().map(|it| &it.name);
        places::keys_of(&self.filter).field_in("metadata.finalizers[]", names)
    }

    /// In doubt it is none, and its run reports why it cannot be matched.
    pub(in crate::controller) fn is_one(&self, object: &Object) -> bool {
        let matches = Probe::new(object, &self.kind.functions()).matches(&self.filter);
        matches.is_ok_and(|matches| !matches)
    }
}

fn can_be_left(clause: &Clause) -> bool {
    let mut fields = clause.terms().iter().map(|term| term.key());
    fields.any(|field| !matches!(field, Field::Name | Field::Namespace))
}

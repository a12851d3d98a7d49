//! Users' own index functions.

use std::{
    any::TypeId,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use hashbrown::HashMap;
use trimtab_query::{Value, Values};

use crate::{
    Error, Object, View,
    wire::{Encoded, ManagedFields},
};

type Compute = dyn Fn(&Object, Encoded<'_>) -> Result<Vec<String>, Error> + Send + Sync;

/// A function from an object to the values under which it is found.
#[derive(Clone)]
pub struct IndexFn {
    source: TypeId,
    compute: Arc<Compute>,
}

impl IndexFn {
    /// The function sees objects as `K`; queries through any view can use the index.
    /// It must depend on nothing but the object.
    pub fn new<K, F, I>(function: F) -> Self
    where
        K: View,
        F: Fn(&K) -> I + Send + Sync + 'static,
        I: IntoIterator<Item: Into<String>>,
    {
        let compute = move |object: &Object, encoded: Encoded<'_>| {
            let decoded: K = object.decode_from(encoded, ManagedFields::Skip)?;
            Ok(function(&decoded).into_iter().map(Into::into).collect())
        };
        Self {
            source: TypeId::of::<F>(),
            compute: Arc::new(compute),
        }
    }
}

/// The named index functions of one store. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct IndexFns(Arc<HashMap<Box<str>, Vec<IndexFn>>>);

impl IndexFns {
    /// Whether a function has this name.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `false` if that very function already has the name.
    pub(crate) fn add(&mut self, name: &str, function: IndexFn) -> bool {
        let mut known = self.0.get(name).into_iter().flatten();
        if known.any(|known| known.source == function.source) {
            return false;
        }
        Arc::make_mut(&mut self.0)
            .entry(name.into())
            .or_default()
            .push(function);
        true
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Two controllers may each bring a function for one name. Both run, because answering
    /// one controller from the other's different function would be silently wrong.
    pub(super) fn compute(
        &self,
        name: &str,
        object: &Object,
        encoded: Encoded<'_>,
    ) -> Result<Values, Error> {
        let failed = |reason| object.undecodable(format_args!("index {name:?}"), reason);
        let mut agreed = None;
        for function in self.0.get(name).into_iter().flatten() {
            let mut texts = catch_unwind(AssertUnwindSafe(|| (function.compute)(object, encoded)))
                .map_err(|_| failed("its function panicked"))??;
            texts.sort_unstable();
            texts.dedup();
            if agreed.as_ref().is_some_and(|agreed| *agreed != texts) {
                return Err(failed("two functions with this name disagree; rename one"));
            }
            agreed = Some(texts);
        }
        let texts = agreed.ok_or_else(|| failed("no function has this name"))?;
        Ok(texts
            .into_iter()
            .map(|text| Value::Text(text.into()))
            .collect())
    }
}

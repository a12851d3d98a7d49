//! Reading the values of keys from one object.

use std::cell::{OnceCell, RefCell};

use hashbrown::HashMap;
use smallvec::smallvec;
use trimtab_query::{Filter, Key, Value, Values};

use super::IndexFns;
use crate::{Error, Expanded, Object, wire::Encoded};

/// Matches one object against any number of filters, expanding it once at most.
pub struct Probe<'a> {
    object: &'a Object,
    functions: &'a IndexFns,
    at_hand: Option<Encoded<'a>>,
    expanded: OnceCell<Result<Expanded<'a>, Error>>,
    known: RefCell<HashMap<Key, Values>>,
}

impl<'a> Probe<'a> {
    /// A probe of `object`, whose named indexes are `functions`.
    pub fn new(object: &'a Object, functions: &'a IndexFns) -> Self {
        let (expanded, known) = Default::default();
        Self {
            object,
            functions,
            at_hand: None,
            expanded,
            known,
        }
    }

    /// Saves expanding the object, where the caller still has the bytes that it was packed from.
    pub fn packed_from(self, encoded: Option<Encoded<'a>>) -> Self {
        Self {
            at_hand: encoded,
            ..self
        }
    }

    /// The object being probed.
    pub fn object(&self) -> &'a Object {
        self.object
    }

    /// Whether the object matches.
    pub fn matches(&self, filter: &Filter) -> Result<bool, Error> {
        filter.matches_with(|key| self.values(key))
    }

    /// The object's values for `key`, remembered for the next filter.
    pub fn values(&self, key: &Key) -> Result<Values, Error> {
        if let Some(values) = self.known.borrow().get(key) {
            return Ok(values.clone());
        }
        let values = self.extract(key)?;
        self.known.borrow_mut().insert(key.clone(), values.clone());
        Ok(values)
    }

    pub(crate) fn extract(&self, key: &Key) -> Result<Values, Error> {
        let text = |text: &str| match text {
            "" => smallvec![Value::Absent],
            text => smallvec![Value::Text(text.into())],
        };
        match key {
            Key::Name => Ok(text(self.object.name())),
            Key::Namespace => Ok(text(self.object.namespace())),
            Key::Index(name) => self.functions.compute(name, self.object, self.encoded()?),
            _ => key
                .extract(&self.encoded()?)
                .map_err(|why| self.object.undecodable(key, why.0)),
        }
    }

    fn encoded(&self) -> Result<Encoded<'_>, Error> {
        if let Some(encoded) = self.at_hand {
            return Ok(encoded);
        }
        let expanded = self.expanded.get_or_init(|| self.object.expand());
        expanded
            .as_ref()
            .map(Expanded::encoded)
            .map_err(Clone::clone)
    }
}

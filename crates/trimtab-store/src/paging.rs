//! Sorting by a path, limits and cursors.

use std::{fmt, num::NonZeroUsize, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use trimtab_query::{Filter, Key, Value, Values, sort_key};

use crate::{Error, Object, Probe, Store, index::Column, store::Slot};

/// Which part of an answer to return, in which order.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// Sort by these values first. Ties, and everything without it, are in the server's order.
    pub sort_by: Option<Key>,
    /// Reverses the whole order.
    pub descending: bool,
    /// Start after this point.
    pub after: Option<Cursor>,
    /// The most objects to return.
    pub limit: Option<NonZeroUsize>,
}

/// Part of an answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Page<K> {
    /// The objects of this page.
    pub objects: Vec<Object<K>>,
    /// Where the next page starts; `None` on the last.
    pub next: Option<Cursor>,
    /// How many objects match, on all pages.
    pub total: usize,
}

/// A point in an ordered answer. It stays valid when objects come and go, and converts to and
/// from URL-safe text, which holds the last object's name and sort value.
#[derive(Clone, PartialEq, Eq)]
pub struct Cursor {
    key: String,
    /// Each sort value: whether it is present, and its text if it is a scalar.
    values: Vec<(bool, Option<String>)>,
}

impl Cursor {
    fn new(key: &str, values: &[Value]) -> Self {
        let plain = |value: &Value| match value {
            Value::Text(text) => (true, Some(text.to_string())),
            Value::Composite => (true, None),
            Value::Absent => (false, None),
        };
        Self {
            key: key.to_owned(),
            values: values.iter().map(plain).collect(),
        }
    }

    fn values(&self) -> Values {
        let value = |(present, text): &(bool, Option<String>)| match text {
            Some(text) => Value::Text(text.as_str().into()),
            None if *present => Value::Composite,
            None => Value::Absent,
        };
        self.values.iter().map(value).collect()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_vec(&(&self.key, &self.values)).map_err(|_| fmt::Error)?;
        f.write_str(&URL_SAFE_NO_PAD.encode(json))
    }
}

/// Leaves out the sort value, which may be a Secret's.
impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cursor(after {})", self.key)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let json = URL_SAFE_NO_PAD.decode(text).map_err(|_| Error::BadCursor)?;
        let (key, values) = serde_json::from_slice(&json).map_err(|_| Error::BadCursor)?;
        Ok(Self { key, values })
    }
}

impl Store {
    /// The part of the matching objects that `window` asks for.
    pub fn page<K>(&self, filter: &Filter, window: &Window) -> Result<Page<K>, Error> {
        let mut slots = self.matching(filter, None)?;
        let total = slots.len();
        let sort_values = |slot| match &window.sort_by {
            Some(key) => self.values_at(slot, key),
            None => Ok(Values::new()),
        };
        let key_at = |slot| self.at(slot).map_or("", Object::key);
        if window.sort_by.is_some() {
            let keyed = slots
                .iter()
                .map(|&slot| Ok((sort_key(&sort_values(slot)?), slot)));
            let mut keyed = keyed.collect::<Result<Vec<_>, Error>>()?;
            keyed.sort_by(|(left, _), (right, _)| left.cmp(right));
            slots = keyed.into_iter().map(|(_, slot)| slot).collect();
        }
        if window.descending {
            slots.reverse();
        }
        let start = window.after.as_ref().map_or(0, |cursor| {
            let mark = (sort_key(&cursor.values()), cursor.key.as_str());
            slots.partition_point(|&slot| {
                let here = (
                    sort_key(&sort_values(slot).unwrap_or_default()),
                    key_at(slot),
                );
                if window.descending {
                    here >= mark
                } else {
                    here <= mark
                }
            })
        });
        let end = window
            .limit
            .map_or(total, |limit| total.min(start.saturating_add(limit.get())));
        let slots = &slots[start..end];
        let next = match slots.last() {
            Some(&last) if end < total => Some(Cursor::new(key_at(last), &sort_values(last)?)),
            _ => None,
        };
        let objects = self
            .handles(slots)
            .into_iter()
            .map(Object::into_view)
            .collect();
        Ok(Page {
            objects,
            next,
            total,
        })
    }

    fn values_at(&self, slot: Slot, key: &Key) -> Result<Values, Error> {
        match (self.columns.get(key), self.at(slot)) {
            (Some(column), _) if column.group_of(slot) != Column::UNREADABLE => {
                Ok(column.group(column.group_of(slot)).values.clone())
            }
            (_, Some(object)) => Probe::new(object, self.functions()).extract(key),
            (_, None) => Ok(Values::new()),
        }
    }
}

//! Which changes count.

use std::{
    ops::Not,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde_json::Value as Json;
use trimtab_query::{Dialect, Filter, Key, Kind, Query, Value};
use trimtab_store::{Object, Probe, wire::ManagedFields};

use super::handler::Failure;
use crate::{
    Result,
    cache::{Cache, KindCache},
    client::decode_copy,
};

/// What a [`Predicate`] is asked about. Its objects know their real kind, and can be
/// [viewed](Object::view) as any type.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// The object was listed or created, or began to match.
    Added(&'a Object),
    /// The object changed.
    Changed {
        /// Its earlier state.
        old: &'a Object,
        /// Its state now.
        new: &'a Object,
    },
    /// The object is gone, or no longer matches. This is its last known state.
    Removed(&'a Object),
}

impl<'a> Change<'a> {
    /// The latest state.
    pub fn object(self) -> &'a Object {
        match self {
            Self::Added(object) | Self::Changed { new: object, .. } | Self::Removed(object) => {
                object
            }
        }
    }
}

/// Decides which changes cause a run. Combine with [`and`](Self::and), [`or`](Self::or) and `!`.
///
/// No predicate hides a removal, the start of a deletion, or an object that replaces another.
/// Those that compare two states have no say about an added object. One that fails lets the change
/// through.
#[derive(Clone)]
#[must_use]
pub struct Predicate(Node<String, Query>);

/// `P` is a path and `Q` a query, before or after they were checked against the kind.
#[derive(Clone)]
enum Node<P, Q> {
    Generation,
    Differs(P),
    Matches(Q),
    Custom(Arc<dyn Fn(Change<'_>) -> bool + Send + Sync>),
    Not(Box<Self>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
}

impl Predicate {
    /// Passes what `test` accepts.
    pub fn new(test: impl Fn(Change<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self(Node::Custom(Arc::new(test)))
    }

    /// The generation changed, as it does with the spec. For a kind that counts none, such as
    /// Secret, every change passes.
    pub fn generation() -> Self {
        Self(Node::Generation)
    }

    /// The labels changed.
    pub fn labels() -> Self {
        Self::path("metadata.labels")
    }

    /// The annotations changed.
    pub fn annotations() -> Self {
        Self::path("metadata.annotations")
    }

    /// Something at or below this path changed. It is written as in a field selector.
    pub fn path(path: impl Into<String>) -> Self {
        Self(Node::Differs(path.into()))
    }

    /// The old state or the new one matches, so ceasing to match passes too.
    pub fn matches(query: Query) -> Self {
        Self(Node::Matches(query))
    }

    /// Both pass.
    pub fn and(self, other: Self) -> Self {
        Self(Node::And(Box::new([self.0, other.0])))
    }

    /// Either passes.
    pub fn or(self, other: Self) -> Self {
        Self(Node::Or(Box::new([self.0, other.0])))
    }
}

impl Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self(Node::Not(Box::new(self.0)))
    }
}

impl Node<String, Query> {
    fn resolve(&self, dialect: &dyn Dialect) -> Result<Node<Key, Filter>, trimtab_query::Error> {
        let both = |[left, right]: &[Self; 2]| {
            Ok::<_, trimtab_query::Error>(Box::new([
                left.resolve(dialect)?,
                right.resolve(dialect)?,
            ]))
        };
        Ok(match self {
            Self::Generation => Node::Generation,
            Self::Differs(path) => Node::Differs(key_of(path, dialect)?),
            Self::Matches(query) => Node::Matches(query.resolve(dialect)?),
            Self::Custom(test) => Node::Custom(test.clone()),
            Self::Not(inner) => Node::Not(Box::new(inner.resolve(dialect)?)),
            Self::And(pair) => Node::And(both(pair)?),
            Self::Or(pair) => Node::Or(both(pair)?),
        })
    }
}

/// Goes by way of a presence test, the only term whose path may end at a list or an object.
fn key_of(path: &str, dialect: &dyn Dialect) -> Result<Key, trimtab_query::Error> {
    let presence = Query::new().field_exists(path).resolve(dialect)?;
    let key = presence.keys().next().cloned();
    key.map_or_else(|| Query::resolve_key(path, dialect), Ok)
}

/// A predicate that has been checked against its kind.
pub(in crate::controller) struct Test {
    root: Node<Key, Filter>,
    kind: Arc<KindCache>,
}

impl Test {
    pub(in crate::controller) async fn new(
        predicate: &Predicate,
        cache: &Cache,
        kind: &Kind,
    ) -> Result<Self> {
        let kind = cache.open(kind, None).await?;
        let root = kind.resolve(|dialect| predicate.0.resolve(dialect)).await?;
        root.check_kept(&kind)?;
        Ok(Self { root, kind })
    }

    pub(in crate::controller) fn passes(&self, change: Change<'_>) -> Result<bool, Failure> {
        let functions = self.kind.functions();
        let old = match change {
            Change::Changed { old, .. } => Some(Probe::new(old, &functions)),
            _ => None,
        };
        let new = Probe::new(change.object(), &functions);
        let verdict = AssertUnwindSafe(|| self.root.verdict(change, old.as_ref(), &new));
        match catch_unwind(verdict).map_err(Failure::of_panic)? {
            Ok(verdict) => Ok(verdict.unwrap_or(true)),
            Err(error) => Err(Failure::Error(error.into())),
        }
    }
}

impl Node<Key, Filter> {
    /// A field that the cache does not keep would never be seen to change.
    fn check_kept(&self, kind: &KindCache) -> Result<()> {
        match self {
            Self::Generation | Self::Custom(_) => Ok(()),
            Self::Differs(key) => kind.check_key_kept(key),
            Self::Matches(filter) => filter.keys().try_for_each(|key| kind.check_key_kept(key)),
            Self::Not(inner) => inner.check_kept(kind),
            Self::And(pair) | Self::Or(pair) => pair.iter().try_for_each(|it| it.check_kept(kind)),
        }
    }

    /// `None` if it has no say, which passes whether or not it is negated.
    fn verdict(
        &self,
        change: Change<'_>,
        old: Option<&Probe<'_>>,
        new: &Probe<'_>,
    ) -> Result<Option<bool>> {
        let ask = |node: &Self| node.verdict(change, old, new);
        let combine = |[left, right]: &[Self; 2], decisive: bool| -> Result<Option<bool>> {
            let left = ask(left)?;
            if left == Some(decisive) {
                return Ok(left);
            }
            let right = ask(right)?;
            Ok(if right == Some(decisive) {
                right
            } else {
                left.and(right)
            })
        };
        Ok(match self {
            Self::Generation => old
                .zip(new.object().generation())
                .map(|(old, generation)| old.object().generation() != Some(generation)),
            Self::Differs(key) => old.map(|old| differs(key, old, new)).transpose()?,
            Self::Matches(filter) => {
                Some(new.matches(filter)? || old.map_or(Ok(false), |old| old.matches(filter))?)
            }
            Self::Custom(test) => Some(test(change)),
            Self::Not(inner) => ask(inner)?.map(Not::not),
            Self::And(pair) => combine(pair, false)?,
            Self::Or(pair) => combine(pair, true)?,
        })
    }
}

fn differs(key: &Key, old: &Probe<'_>, new: &Probe<'_>) -> Result<bool> {
    let values = new.values(key)?;
    if values != old.values(key)? {
        return Ok(true);
    }
    let (Key::Path(path), true) = (key, values.contains(&Value::Composite)) else {
        return Ok(false);
    };
    // A query sees no more of a list or an object than that it is there.
    let json = |probe: &Probe<'_>| decode_copy::<Json>(probe.object(), ManagedFields::Keep);
    Ok(path.reach(&json(old)?) != path.reach(&json(new)?))
}

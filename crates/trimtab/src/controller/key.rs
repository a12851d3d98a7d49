//! What is reconciled: an object's name, or a value of the user's.

use std::{
    any::Any,
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    sync::{Arc, LazyLock},
};

use hashbrown::DefaultHashBuilder;
use trimtab_store::{Decoded, Object};

use super::schedule::queue::Tenanted;

/// A type that a [keyed](super::Controller::keyed) controller reconciles. Its `Debug` output
/// names it in logs and in the history.
pub trait CustomKey: Clone + Eq + Hash + fmt::Debug + Send + Sync + 'static {}

impl<T: Clone + Eq + Hash + fmt::Debug + Send + Sync + 'static> CustomKey for T {}

/// The name of an object to reconcile. `Display` prints `namespace/name`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(Repr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Object(Arc<str>),
    Custom(Arc<dyn ErasedKey>),
}

trait ErasedKey: Any + fmt::Debug + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
    fn fingerprint(&self) -> u64;
}

impl<T: CustomKey> ErasedKey for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }
}

impl PartialEq for dyn ErasedKey {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

impl Eq for dyn ErasedKey {}

impl Hash for dyn ErasedKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

/// A hash that holds for the life of the process, and that nobody outside can predict.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
    HASHER.hash_one(value)
}

impl Key {
    /// The object with this name. `namespace` is empty for a cluster-scoped kind.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(Repr::Object(match namespace {
            "" => name.into(),
            _ => format!("{namespace}/{name}").into(),
        }))
    }

    /// A `Key` stays what it is, so that a keyed controller can reconcile names too.
    pub(super) fn erase<T: CustomKey>(key: T) -> Self {
        let named = (&key as &dyn Any).downcast_ref::<Self>().cloned();
        named.unwrap_or_else(|| Self(Repr::Custom(Arc::new(key))))
    }

    pub(super) fn restore<T: CustomKey>(&self) -> Option<T> {
        let key: &dyn Any = match &self.0 {
            Repr::Object(_) => self,
            Repr::Custom(custom) => &**custom,
        };
        key.downcast_ref().cloned()
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.path().split_once('/').map_or("", |(space, _)| space)
    }

    /// The name within the namespace.
    pub fn name(&self) -> &str {
        let path = self.path();
        path.split_once('/').map_or(path, |(_, name)| name)
    }

    pub(super) fn path(&self) -> &str {
        match &self.0 {
            Repr::Object(path) => path,
            Repr::Custom(_) => "",
        }
    }
}

impl Tenanted for Key {
    fn tenant(&self) -> u64 {
        fingerprint(self.namespace())
    }
}

impl<K> From<&Object<K>> for Key {
    fn from(object: &Object<K>) -> Self {
        Self(Repr::Object(object.key().into()))
    }
}

impl<K> From<&Decoded<K>> for Key {
    fn from(decoded: &Decoded<K>) -> Self {
        decoded.object().into()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Object(path) => f.write_str(path),
            Repr::Custom(custom) => write!(f, "{custom:?}"),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

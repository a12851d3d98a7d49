//! Naming one object.

use trimtab_store::{Decoded, Object};

/// Which object of a kind: `("namespace", "name")`, an object itself, or a bare `"name"`.
///
/// A bare name suits a cluster-scoped kind. For a namespaced kind it needs a
/// [default namespace](super::Client::default_namespace); in a reconcile, that is the reconciled
/// object's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// Empty if none was given.
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    /// Known if it was named by an object.
    pub(super) uid: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub(crate) fn namespace(&self) -> &'a str {
        self.namespace
    }
}

impl<'a> From<&'a str> for Name<'a> {
    fn from(name: &'a str) -> Self {
        Self {
            namespace: "",
            name,
            uid: None,
        }
    }
}

impl<'a> From<&'a String> for Name<'a> {
    fn from(name: &'a String) -> Self {
        name.as_str().into()
    }
}

impl<'a, S, N> From<(&'a S, &'a N)> for Name<'a>
where
    S: AsRef<str> + ?Sized,
    N: AsRef<str> + ?Sized,
{
    fn from((namespace, name): (&'a S, &'a N)) -> Self {
        Self {
            namespace: namespace.as_ref(),
            name: name.as_ref(),
            uid: None,
        }
    }
}

impl<'a, K> From<&'a Object<K>> for Name<'a> {
    fn from(object: &'a Object<K>) -> Self {
        let uid = Some(object.uid()).filter(|uid| !uid.is_empty());
        Self {
            namespace: object.namespace(),
            name: object.name(),
            uid,
        }
    }
}

impl<'a, K> From<&'a Decoded<K>> for Name<'a> {
    fn from(decoded: &'a Decoded<K>) -> Self {
        decoded.object().into()
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

//! Handles to stored objects, and their decoded views.

mod budget;
mod codec;
mod kept;
mod packer;

use std::{
    any::{Any, type_name},
    borrow::Cow,
    fmt,
    marker::PhantomData,
    ops::Deref,
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use trimtab_query::Kind;

use self::{budget::Memo, codec::Codec};
pub use self::{
    budget::{DecodeBudget, DecodeStats},
    kept::Kept,
    packer::Packer,
};
use crate::{
    Error, Revision,
    wire::{Encoded, ManagedFields},
};

/// A type that objects can be decoded as: a full Kubernetes type, a slim struct with a few of
/// its fields, [`Metadata`], `DynamicObject` or `serde_json::Value`.
pub trait View: DeserializeOwned + Send + Sync + 'static {}

impl<T: DeserializeOwned + Send + Sync + 'static> View for T {}

/// The view of any object as its real kind and its metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// The group and version.
    pub api_version: String,
    /// The object's own kind, never `PartialObjectMetadata`.
    pub kind: String,
    /// Name, labels, owners and the rest.
    pub metadata: ObjectMeta,
}

/// One state of one object: its wire bytes, usually compressed, and a header.
struct Stored {
    codec: Arc<Codec>,
    /// The key, the UID and the resourceVersion, joined.
    header: Box<str>,
    data: Box<[u8]>,
    generation: i64,
    /// The length of `data` once expanded. Compression is used only where it shortens.
    wire_len: u32,
    name_start: u16,
    /// RBAC kinds put no limit on the length of a name.
    key_end: u32,
    uid_end: u32,
    terminating: bool,
    memo: Mutex<Memo>,
}

/// An immutable handle to one state of an object. Cloning it counts a reference.
///
/// The header is at hand; [`decode`](Self::decode) gives the rest as a `K`.
pub struct Object<K = Metadata> {
    stored: Arc<Stored>,
    view: PhantomData<fn() -> K>,
}

impl<K> Object<K> {
    fn new(stored: Arc<Stored>) -> Self {
        Self {
            stored,
            view: PhantomData,
        }
    }

    /// The object's real group, version and kind, whatever it is viewed as.
    pub fn kind(&self) -> &Kind {
        &self.stored.codec.family.kind
    }

    /// `namespace/name`, or the name alone for a cluster-scoped object. Lists are in this order.
    pub fn key(&self) -> &str {
        &self.stored.header[..self.stored.key_end as usize]
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        &self.stored.header[self.stored.name_start.into()..self.stored.key_end as usize]
    }

    /// `metadata.namespace`; empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        &self.stored.header[..self.stored.name_start.saturating_sub(1).into()]
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        &self.stored.header[self.stored.key_end as usize..self.stored.uid_end as usize]
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> &str {
        &self.stored.header[self.stored.uid_end as usize..]
    }

    /// The resourceVersion in a form that can be ordered, if it has one.
    #[doc(hidden)]
    pub fn revision(&self) -> Option<Revision> {
        Revision::parse(self.resource_version())
    }

    /// `metadata.generation`, for the kinds that count one.
    pub fn generation(&self) -> Option<i64> {
        Some(self.stored.generation).filter(|&generation| generation != 0)
    }

    /// Whether the object has a `deletionTimestamp`.
    pub fn is_terminating(&self) -> bool {
        self.stored.terminating
    }

    /// The same object, to be decoded as another type.
    pub fn view<V>(&self) -> Object<V> {
        Object::new(self.stored.clone())
    }

    /// As [`view`](Self::view), without counting a reference.
    pub fn into_view<V>(self) -> Object<V> {
        Object::new(self.stored)
    }

    /// Whether both handles point at the same memory.
    #[doc(hidden)]
    pub fn ptr_eq<V>(&self, other: &Object<V>) -> bool {
        Arc::ptr_eq(&self.stored, &other.stored)
    }

    /// The fields that this object was cut down to; `None` if it is whole.
    #[doc(hidden)]
    pub fn kept(&self) -> Option<&Kept> {
        self.stored.codec.family.kept.as_deref()
    }

    /// The bytes that the object holds on to, without its decoded views.
    #[doc(hidden)]
    pub fn stored_bytes(&self) -> usize {
        size_of::<Stored>() + self.stored.header.len() + self.stored.data.len()
    }

    /// The wire bytes, to serialize or to read paths from without decoding the whole object.
    #[doc(hidden)]
    pub fn expand(&self) -> Result<Expanded<'_>, Error> {
        let Stored {
            codec,
            data,
            wire_len,
            ..
        } = &*self.stored;
        let bytes = codec
            .expand(data, *wire_len as usize)
            .map_err(|reason| self.undecodable("bytes", reason))?;
        Ok(Expanded { codec, bytes })
    }

    /// Decodes the object with its `managedFields`, into a value of the caller's own.
    pub fn decode_whole(&self) -> Result<K, Error>
    where
        K: View,
    {
        self.decode_from(self.expand()?.encoded(), ManagedFields::Keep)
    }

    /// Decodes the object, without `managedFields`. The result is remembered within the
    /// [`DecodeBudget`], so that decoding it again only counts a reference.
    pub fn decode(&self) -> Result<Decoded<K>, Error>
    where
        K: View,
    {
        self.decode_remembering(true)
    }

    /// As [`decode`](Self::decode), for an object that may well be read just once: its view is
    /// remembered only from the second time on.
    pub fn decode_sparingly(&self) -> Result<Decoded<K>, Error>
    where
        K: View,
    {
        self.decode_remembering(false)
    }

    #[inline]
    fn decode_remembering(&self, from_the_first: bool) -> Result<Decoded<K>, Error>
    where
        K: View,
    {
        let budget = &self.stored.codec.family.budget;
        let value = match budget.recall::<K>(&self.stored) {
            Some(value) => value,
            None => {
                let value = self.decode_from(self.expand()?.encoded(), ManagedFields::Skip)?;
                match !from_the_first && budget.passes_over(&self.stored) {
                    true => Arc::new(value),
                    false => budget.remember(&self.stored, value),
                }
            }
        };
        Ok(Decoded {
            object: self.clone(),
            value,
        })
    }

    pub(crate) fn decode_from<V: View>(
        &self,
        encoded: Encoded<'_>,
        managed_fields: ManagedFields,
    ) -> Result<V, Error> {
        if let Some(kept) = self.kept() {
            kept.check_view::<V>(self.kind())?;
        }
        encoded
            .decode(self.kind(), managed_fields)
            .map_err(|error| self.undecodable(type_name::<V>(), error))
    }

    pub(crate) fn undecodable(&self, view: impl fmt::Display, reason: impl fmt::Display) -> Error {
        let count = &self.stored.codec.family.failed_decodes;
        count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Error::Undecodable {
            kind: self.kind().kind.clone(),
            object: self.key().to_owned(),
            view: view.to_string(),
            reason: reason.to_string(),
        }
    }
}

impl<K> Clone for Object<K> {
    fn clone(&self) -> Self {
        self.view()
    }
}

/// Shows the header alone, so that a Secret's data cannot reach a log.
impl<K> fmt::Debug for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}@{}",
            self.kind().kind,
            self.key(),
            self.resource_version()
        )
    }
}

/// An object's wire bytes, from [`Object::expand`].
pub struct Expanded<'a> {
    codec: &'a Codec,
    bytes: Cow<'a, [u8]>,
}

impl Expanded<'_> {
    /// The bytes with their format.
    pub fn encoded(&self) -> Encoded<'_> {
        Encoded {
            format: self.codec.format,
            bytes: &self.bytes,
        }
    }
}

/// An object together with its decoded value, which it dereferences to.
pub struct Decoded<K> {
    object: Object<K>,
    value: Arc<K>,
}

impl<K> Decoded<K> {
    /// The handle, with the rest of the header and other views.
    pub fn object(&self) -> &Object<K> {
        &self.object
    }

    /// The object's real group, version and kind.
    pub fn kind(&self) -> &Kind {
        self.object.kind()
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// `metadata.namespace`; empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.object.namespace()
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        self.object.uid()
    }
}

impl<K> Deref for Decoded<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.value
    }
}

impl<K> Clone for Decoded<K> {
    fn clone(&self) -> Self {
        Self {
            object: self.object.clone(),
            value: self.value.clone(),
        }
    }
}

impl<K> fmt::Debug for Decoded<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.object.fmt(f)
    }
}

impl<K> AsRef<Object<K>> for Decoded<K> {
    fn as_ref(&self) -> &Object<K> {
        &self.object
    }
}

impl<K> AsRef<Object<K>> for Object<K> {
    fn as_ref(&self) -> &Object<K> {
        self
    }
}

type AnyView = Arc<dyn Any + Send + Sync>;

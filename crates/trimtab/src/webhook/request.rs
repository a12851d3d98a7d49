//! What a handler is told about the request under review.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::{GroupVersionKind, admission::Operation};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, ManagedFields};

use super::Refusal;
use crate::Client;

/// An AdmissionReview's request. Its objects are decoded later, so that a bad one loses no UID.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope<'a> {
    uid: String,
    kind: GroupVersionKind,
    sub_resource: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    operation: Operation,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

/// The request that the API server asks a webhook about. Clones are cheap and share warnings.
#[derive(Clone)]
pub struct Request(Arc<Inner>);

struct Inner {
    uid: String,
    kind: Kind,
    subresource: Option<String>,
    name: String,
    namespace: Option<String>,
    operation: Operation,
    user: UserInfo,
    is_dry_run: bool,
    object: Option<Bytes>,
    old_object: Option<Bytes>,
    client: Option<Client>,
    warnings: Mutex<Vec<String>>,
}

impl Request {
    /// `envelope` must borrow from `body`.
    pub(super) fn new(body: &Bytes, envelope: Envelope<'_>, client: Option<Client>) -> Self {
        let slice = |json: &RawValue| body.slice_ref(json.get().as_bytes());
        let GroupVersionKind {
            group,
            version,
            kind,
        } = envelope.kind;
        Self(Arc::new(Inner {
            uid: envelope.uid,
            kind: Kind::new(group, version, kind),
            subresource: envelope.sub_resource.filter(|name| !name.is_empty()),
            name: envelope.name.unwrap_or_default(),
            namespace: envelope.namespace.filter(|name| !name.is_empty()),
            operation: envelope.operation,
            user: envelope.user_info.unwrap_or_default(),
            is_dry_run: envelope.dry_run.unwrap_or_default(),
            object: envelope.object.map(slice),
            old_object: envelope.old_object.map(slice),
            client,
            warnings: Mutex::default(),
        }))
    }

    /// Identifies this call, not the object.
    pub fn uid(&self) -> &str {
        &self.0.uid
    }

    /// The kind of the objects in the request.
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The subresource that is being written, such as `status`.
    pub fn subresource(&self) -> Option<&str> {
        self.0.subresource.as_deref()
    }

    /// The object's name. It is empty while the server has yet to generate it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The namespace of the request. For a Namespace, that is its own name.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// What is being done. A patch or an apply is a create or an update.
    pub fn operation(&self) -> Operation {
        self.0.operation.clone()
    }

    /// Who is doing it.
    pub fn user(&self) -> &UserInfo {
        &self.0.user
    }

    /// Whether nothing will be stored, in which case the handler must change nothing either.
    pub fn is_dry_run(&self) -> bool {
        self.0.is_dry_run
    }

    /// Decodes the new object whole, `managedFields` included. A delete has none.
    pub fn object<T: DeserializeOwned>(&self) -> Result<Option<T>, Refusal> {
        self.decode_new(ManagedFields::Keep)
    }

    /// Decodes the stored object whole, `managedFields` included. A create has none.
    pub fn old_object<T: DeserializeOwned>(&self) -> Result<Option<T>, Refusal> {
        self.decode_old(ManagedFields::Keep)
    }

    /// Shows a line to whoever sent the request, whether or not it is admitted.
    pub fn warn(&self, warning: impl fmt::Display) {
        // The API server drops a warning that has a control character.
        let line = warning.to_string().replace(char::is_control, " ");
        self.0.warnings.lock().push(line);
    }

    /// A client for which bare names are in the request's namespace, and whose writes are dry runs
    /// if the request is one. It fails if the [`Webhooks`](super::Webhooks) were given no client.
    pub fn client(&self) -> Result<Client, Refusal> {
        let missing = || Refusal::internal("the webhook has no client; call `Webhooks::client`");
        let mut client = self.0.client.clone().ok_or_else(missing)?;
        if let Some(namespace) = self.namespace() {
            client = client.default_namespace(namespace);
        }
        if self.is_dry_run() {
            client = client.dry_run();
        }
        Ok(client)
    }

    pub(super) fn object_json(&self) -> &[u8] {
        self.0.object.as_deref().unwrap_or_default()
    }

    pub(super) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings.lock())
    }

    pub(super) fn decode_new<T: DeserializeOwned>(
        &self,
        managed_fields: ManagedFields,
    ) -> Result<Option<T>, Refusal> {
        self.decode("new", self.0.object.as_deref(), managed_fields)
    }

    pub(super) fn decode_old<T: DeserializeOwned>(
        &self,
        managed_fields: ManagedFields,
    ) -> Result<Option<T>, Refusal> {
        self.decode("stored", self.0.old_object.as_deref(), managed_fields)
    }

    fn decode<T: DeserializeOwned>(
        &self,
        which: &str,
        json: Option<&[u8]>,
        managed_fields: ManagedFields,
    ) -> Result<Option<T>, Refusal> {
        let kind = self.kind();
        json.map(|json| Encoded::json(json).decode(kind, managed_fields))
            .transpose()
            .map_err(|error| {
                Refusal::bad_request(format!("cannot decode the {which} {}: {error}", kind.kind))
            })
    }
}

// The objects may be Secrets.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("uid", &self.0.uid)
            .field("operation", &self.0.operation)
            .field("kind", &self.0.kind)
            .field("namespace", &self.0.namespace)
            .field("name", &self.0.name)
            .finish_non_exhaustive()
    }
}

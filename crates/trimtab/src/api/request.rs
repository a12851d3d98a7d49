//! Describing one request, and turning it into a URL.

use std::{fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Api, Call, Resource, Result, exchange::Exchange, formats};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// `http::Uri` holds 65,534 bytes, and the server's address has yet to be added.
const MAX_URL: usize = 60_000;

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// Reads one object.
    Get,
    /// Reads a collection in one buffered reply. [`Api::list`] streams it.
    List,
    /// Creates an object, or posts to a subresource of a named one.
    Create,
    /// Replaces an object.
    Update,
    /// Patches an object, in the way that the body's content type names.
    Patch,
    /// Applies an object on the server.
    Apply,
    /// Deletes one object, never a collection.
    Delete,
}

impl Verb {
    fn spellings(self) -> (&'static str, Method) {
        match self {
            Self::Get => ("get", Method::GET),
            Self::List => ("list", Method::GET),
            Self::Create => ("create", Method::POST),
            Self::Update => ("update", Method::PUT),
            Self::Patch | Self::Apply => ("patch", Method::PATCH),
            Self::Delete => ("delete", Method::DELETE),
        }
    }
}

/// One request, for [`Api::send`].
#[derive(Clone)]
#[must_use]
pub struct Request {
    verb: Verb,
    resource: Arc<Resource>,
    namespace: Option<String>,
    name: Option<String>,
    subresource: Option<String>,
    query: String,
    body: Option<(&'static str, Bytes)>,
    metadata_only: bool,
    policy: Policy,
}

/// When a request may be attempted.
#[derive(Clone, Default)]
pub(super) struct Policy {
    pub(super) deadline: Option<Duration>,
    pub(super) once: bool,
    pub(super) unqueued: bool,
    pub(super) guard: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// A successful answer.
#[derive(Clone)]
pub struct Reply {
    /// One of 2xx.
    pub status: StatusCode,
    /// JSON.
    pub body: Bytes,
}

impl Request {
    /// Starts a request on a resource.
    pub fn new(verb: Verb, resource: &Arc<Resource>) -> Self {
        Self {
            verb,
            resource: Arc::clone(resource),
            namespace: None,
            name: None,
            subresource: None,
            query: String::new(),
            body: None,
            metadata_only: false,
            policy: Policy::default(),
        }
    }

    /// The namespace. A namespaced kind needs one except to list; other kinds refuse one.
    pub fn namespace(mut self, namespace: Option<&str>) -> Self {
        self.namespace = namespace.map(str::to_owned);
        self
    }

    /// The object's name.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.to_owned());
        self
    }

    /// A subresource of the named object, such as `status`.
    pub fn subresource(mut self, subresource: &str) -> Self {
        self.subresource = Some(subresource.to_owned());
        self
    }

    /// Adds a query parameter, which is encoded here.
    pub fn param(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        form_urlencoded::Serializer::for_suffix(&mut self.query, 0)
            .append_pair(key.as_ref(), value.as_ref());
        self
    }

    /// The body and its content type.
    pub fn body(mut self, content_type: &'static str, body: Vec<u8>) -> Self {
        self.body = Some((content_type, body.into()));
        self
    }

    /// Asks for only the metadata of the object or objects in the reply.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    /// Replaces [`Options::request_deadline`](super::Options::request_deadline).
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.policy.deadline = Some(deadline);
        self
    }

    /// Makes one attempt only.
    pub fn once(mut self) -> Self {
        self.policy.once = true;
        self
    }

    /// Skips the queue of concurrent requests, as the renewal of a Lease must.
    pub fn unqueued(mut self) -> Self {
        self.policy.unqueued = true;
        self
    }

    /// Asks `guard` just before every attempt, and fails with [`Error::Fenced`](super::Error::Fenced) if it says no.
    pub fn guard(mut self, guard: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        self.policy.guard = Some(guard);
        self
    }

    fn call(&self) -> Call {
        let mut resource = self.resource.qualified_name();
        if let Some(subresource) = &self.subresource {
            resource = format!("{resource}/{}", subresource.escape_debug());
        }
        Call {
            verb: self.verb.spellings().0,
            resource,
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            all_namespaces: self.verb == Verb::List
                && self.resource.namespaced
                && self.namespace.is_none(),
            outcome_unknown: false,
        }
    }

    fn url(&self) -> Result<String, &'static str> {
        let mut url = version_path(&self.resource.kind.group, &self.resource.kind.version)?;
        match (&self.namespace, self.resource.namespaced) {
            (Some(namespace), true) => {
                push_segment(push_segment(&mut url, "namespaces")?, namespace).map(drop)?
            }
            (Some(_), false) => return Err("the kind is cluster-scoped, so it takes no namespace"),
            (None, true) if self.verb != Verb::List => return Err("the kind needs a namespace"),
            (None, _) => {}
        }
        push_segment(&mut url, &self.resource.plural)?;
        match (self.verb, &self.name, &self.subresource) {
            (Verb::List, None, None) | (Verb::Create, _, None) => {}
            (Verb::List, ..) => return Err("a list takes no name or subresource"),
            (_, None, _) => return Err("the object needs a name"),
            (_, Some(name), subresource) => {
                for segment in std::iter::once(name).chain(subresource) {
                    push_segment(&mut url, segment)?;
                }
            }
        }
        if !self.query.is_empty() {
            url.extend(["?", &self.query]);
        }
        Ok(url)
    }

    /// Whether a second attempt is harmless even if the first was applied.
    fn is_repeatable(&self) -> bool {
        let (content_type, body) = self.body.clone().unwrap_or_default();
        match self.verb {
            Verb::Get | Verb::List | Verb::Update | Verb::Apply => true,
            Verb::Create => false,
            // A JSON patch can append to a list or remove by position.
            Verb::Patch => {
                content_type.contains("merge-patch") || content_type.contains("apply-patch")
            }
            // Without a precondition, it could hit a new object of the same name.
            Verb::Delete => {
                serde_json::from_slice::<serde_json::Value>(&body).is_ok_and(|options| {
                    let pins = ["/preconditions/uid", "/preconditions/resourceVersion"];
                    pins.iter()
                        .any(|pin| options.pointer(pin).is_some_and(|value| value.is_string()))
                })
            }
        }
    }

    pub(super) fn into_exchange(self, accept: &'static str) -> Result<Exchange> {
        let call = self.call();
        let uri = self
            .url()
            .and_then(parse_url)
            .map_err(|reason| call.bad_request(reason))?;
        Ok(Exchange {
            call,
            method: self.verb.spellings().1,
            uri,
            accept,
            repeatable: self.is_repeatable(),
            unknown_subresource: self
                .subresource
                .is_some_and(|name| !self.resource.has_subresource(&name)),
            resource: Some(self.resource),
            body: self.body,
            policy: self.policy,
        })
    }
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
pub(super) fn version_path(group: &str, version: &str) -> Result<String, &'static str> {
    let mut path = String::from("/api");
    if !group.is_empty() {
        path.push('s');
        push_segment(&mut path, group)?;
    }
    push_segment(&mut path, version)?;
    Ok(path)
}

/// The server decodes and cleans a path before routing it, so encoding alone would not keep these as text.
fn push_segment<'a>(url: &'a mut String, segment: &str) -> Result<&'a mut String, &'static str> {
    if matches!(segment, "" | "." | "..") || segment.contains('/') {
        return Err("a name or namespace may not be empty, `.` or `..`, or contain `/`");
    }
    url.push('/');
    url.extend(utf8_percent_encode(segment, SEGMENT));
    Ok(url)
}

pub(super) fn parse_url(url: String) -> Result<Uri, &'static str> {
    if url.len() > MAX_URL {
        return Err("its URL would pass 60,000 bytes: use shorter selectors");
    }
    Uri::try_from(url).map_err(|_| "it has no valid URL")
}

#[doc(hidden)]
impl Api {
    /// Sends a request and buffers its JSON reply.
    ///
    /// Any request is retried if it was throttled or never left. After a broken connection or a
    /// gateway's error it is retried only if a repeat is harmless, so never a create, a JSON patch
    /// or a delete without preconditions. Dropping the future does not recall a write.
    pub async fn send(&self, request: Request) -> Result<Reply> {
        let accept = formats::accept(false, request.metadata_only, request.verb == Verb::List);
        request.into_exchange(accept)?.buffered(self).await
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({})", self.call())
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reply({}, {} bytes)", self.status, self.body.len())
    }
}

//! A request as the API server would classify it.

use std::time::Instant;

use http::{header::ACCEPT, request::Parts};
use percent_encoding::percent_decode_str;

/// A request that reached the proxy. Parts that it lacks are empty strings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The HTTP method, such as `GET`.
    pub method: String,
    /// The URL's path, as sent.
    pub path: String,
    /// The verb as in RBAC: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or
    /// `deletecollection`. For discovery and other paths, the method in lower case.
    pub verb: String,
    /// The API group, empty for the core group.
    pub group: String,
    /// The API version, such as `v1`.
    pub version: String,
    /// The plural resource name, empty for discovery and other paths.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: String,
    /// The namespace in the path, empty for cluster-wide requests and for Namespaces themselves.
    pub namespace: String,
    /// The object's name in the path.
    pub name: String,
    /// The decoded query parameters, in order.
    pub query: Vec<(String, String)>,
    /// The `Accept` header.
    pub accept: String,
    /// When it arrived.
    pub received: Instant,
    /// The status given to the client, if any has been.
    pub status: Option<u16>,
    /// How much of the response's body has been passed on.
    pub response_bytes: usize,
    /// The body of a 403, which says why.
    pub(crate) refusal: String,
}

impl Request {
    /// Whether this is `verb` on `resource` or one of its subresources.
    pub fn is(&self, verb: &str, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    /// Whether this is a watch, streaming lists included.
    pub fn is_watch(&self) -> bool {
        self.verb == "watch"
    }

    /// Whether this creates, changes or deletes something.
    pub fn is_write(&self) -> bool {
        matches!(self.method.as_str(), "POST" | "PUT" | "PATCH" | "DELETE")
    }

    /// The first query parameter of that name.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub(super) fn classify(head: &Parts) -> Self {
        let segments: Vec<_> = head
            .uri
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => ("", "", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let part = |index: usize| decode(rest.get(index).copied().unwrap_or_default());
        let accept = head
            .headers
            .get(ACCEPT)
            .and_then(|value| value.to_str().ok());
        let mut request = Self {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            verb: String::new(),
            group: decode(group),
            version: decode(version),
            resource: part(0),
            name: part(1),
            subresource: part(2),
            namespace: decode(namespace),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            accept: accept.unwrap_or_default().to_owned(),
            received: Instant::now(),
            status: None,
            response_bytes: 0,
            refusal: String::new(),
        };
        request.verb = request.derive_verb();
        request
    }

    fn derive_verb(&self) -> String {
        let watches = self
            .param("watch")
            .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"));
        match (self.method.as_str(), self.name.is_empty()) {
            (method, _) if self.resource.is_empty() => method,
            ("GET", true) if watches => "watch",
            ("GET", true) => "list",
            ("DELETE", true) => "deletecollection",
            ("POST", _) => "create",
            ("PUT", _) => "update",
            (method, _) => method,
        }
        .to_lowercase()
    }
}

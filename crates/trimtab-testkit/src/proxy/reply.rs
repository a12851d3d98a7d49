//! The answers that the proxy makes up.

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use serde_json::{Value, json};

const MESSAGE: &str = "injected by the test proxy";

/// An answer given in the server's place.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    code: u16,
    body: Content,
    retry_after: Option<u32>,
}

#[derive(Clone, Debug)]
enum Content {
    Status,
    Json(String),
    Text(String),
}

impl Reply {
    /// A `Status` with this code and the reason that the API server gives it.
    pub fn status(code: u16) -> Self {
        Self {
            code,
            body: Content::Status,
            retry_after: None,
        }
    }

    /// Any JSON, such as a `Status` with particular causes.
    pub fn json(code: u16, body: Value) -> Self {
        Self {
            body: Content::Json(body.to_string()),
            ..Self::status(code)
        }
    }

    /// A watch that gives these JSON events and ends.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let lines = events.into_iter().map(|event| format!("{event}\n"));
        Self {
            body: Content::Json(lines.collect()),
            ..Self::status(200)
        }
    }

    /// Plain text, as from a load balancer.
    pub fn text(code: u16, body: impl Into<String>) -> Self {
        Self {
            body: Content::Text(body.into()),
            ..Self::status(code)
        }
    }

    /// Adds a `Retry-After` header.
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.retry_after = Some(seconds);
        self
    }

    pub(super) fn to_response(&self) -> Response<Bytes> {
        let (content_type, body) = match &self.body {
            Content::Status => (
                "application/json",
                status(self.code, self.retry_after).to_string(),
            ),
            Content::Json(body) => ("application/json", body.clone()),
            Content::Text(text) => ("text/plain; charset=utf-8", text.clone()),
        };
        let mut response = Response::new(body.into());
        *response.status_mut() =
            StatusCode::from_u16(self.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response.headers_mut().extend(
            self.retry_after
                .map(|seconds| (RETRY_AFTER, HeaderValue::from(seconds))),
        );
        response
    }
}

fn reason(code: u16) -> &'static str {
    match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        406 => "NotAcceptable",
        409 => "Conflict",
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        422 => "Invalid",
        429 => "TooManyRequests",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    }
}

fn status(code: u16, retry_after: Option<u32>) -> Value {
    let mut status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {},
        "status": "Failure", "message": MESSAGE, "reason": reason(code), "code": code,
    });
    if let Some(seconds) = retry_after {
        status["details"] = json!({ "retryAfterSeconds": seconds });
    }
    status
}

/// The `ERROR` event of an expired watch, for a stream of that content type.
pub(super) fn expired_event(content_type: Option<&HeaderValue>) -> Bytes {
    if !content_type.is_some_and(|value| {
        value
            .as_bytes()
            .starts_with(b"application/vnd.kubernetes.protobuf")
    }) {
        // Written out, because the server sends `type` first and readers may rely on it.
        return format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status(410, None)).into();
    }
    const CODE_410: [u8; 3] = [6 << 3, 0x9a, 0x03];
    let status = [
        field(1, ""),
        field(2, "Failure"),
        field(3, MESSAGE),
        field(4, reason(410)),
        CODE_410.to_vec(),
    ]
    .concat();
    let kind = [field(1, "v1"), field(2, "Status")].concat();
    let envelope = [b"k8s\0".to_vec(), field(1, kind), field(2, status)].concat();
    let event = [field(1, "ERROR"), field(2, field(1, envelope))].concat();
    [(event.len() as u32).to_be_bytes().to_vec(), event]
        .concat()
        .into()
}

/// A protobuf field of under 128 bytes, whose length therefore takes one byte.
fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&[number << 3 | 2, content.len() as u8], content].concat()
}

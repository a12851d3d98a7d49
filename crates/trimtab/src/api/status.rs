//! Reading the server's failures, which come as JSON, protobuf or plain text.

use http::{header::RETRY_AFTER, response::Parts};
use kube::core::{
    Status,
    response::{StatusCause, StatusDetails},
};

use super::protobuf::{self, field, number, text};

/// The failure that an HTTP reply stands for. Its code and `Retry-After` are those of the reply.
pub(super) fn from_reply(head: &Parts, body: &[u8]) -> Status {
    let decoded = match protobuf::unwrap_envelope(body) {
        Some(message) => Some(from_protobuf(message)),
        None => serde_json::from_slice(body).ok(),
    };
    let mut status =
        decoded.unwrap_or_else(|| Status::failure(&printable(&String::from_utf8_lossy(body)), ""));
    status.code = head.status.as_u16();
    if status.message.is_empty() {
        status.message = head
            .status
            .canonical_reason()
            .unwrap_or("no message")
            .to_owned();
    }
    let header = head
        .headers
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok());
    if let Some(seconds) = header.and_then(|value| value.trim().parse().ok()) {
        status
            .details
            .get_or_insert_with(|| details(&[]))
            .retry_after_seconds = seconds;
    }
    status
}

pub(super) fn from_protobuf(message: &[u8]) -> Status {
    let mut status = Status::failure(&text(message, 3), &text(message, 4));
    status.details = field(message, 5).map(details);
    status.with_code(number(message, 6))
}

fn details(message: &[u8]) -> StatusDetails {
    let causes = protobuf::repeated(message, 4).map(|cause| StatusCause {
        reason: text(cause, 1),
        message: text(cause, 2),
        field: text(cause, 3),
    });
    StatusDetails {
        name: text(message, 1),
        group: text(message, 2),
        kind: text(message, 3),
        causes: causes.collect(),
        retry_after_seconds: number(message, 5),
        uid: text(message, 6),
    }
}

/// The server quotes the parts of a Secret that it cannot decode, and errors get logged.
pub(super) fn withhold_secret(status: &mut Status) {
    /// What precedes a value in the messages of an apply, a JSON decoder and a strategic merge.
    const QUOTING: [&str; 4] = [", got ", "cannot unmarshal number", "map[", "[]interface"];
    const WITHHELD: &str = "the patched Secret has an unknown field or a value of the wrong type; \
                            the server's message is withheld because it quotes the Secret";
    let causes = status
        .details
        .iter_mut()
        .flat_map(|details| &mut details.causes);
    for cause in causes.filter(|cause| cause.field == "patch") {
        cause.message = WITHHELD.to_owned();
        status.message = WITHHELD.to_owned();
    }
    let quotes = QUOTING.iter().filter_map(|it| status.message.find(it));
    if let Some(start) = quotes.min() {
        let instead = " (the rest is withheld because it quotes a malformed part of the Secret)";
        status.message = format!("{}{instead}", status.message[..start].trim_end());
    }
}

/// The start of a foreign text, on one line and safe for a terminal.
pub(super) fn printable(text: &str) -> String {
    let start = text.trim().chars().take(500);
    start
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

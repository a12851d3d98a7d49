//! Choosing between protobuf and JSON for each kind.

use std::collections::HashSet;

use http::{HeaderMap, header::CONTENT_TYPE};
use parking_lot::Mutex;
use trimtab_query::Kind;
use trimtab_store::wire::{Format, Message};

use super::{Api, Call, Error, Result, Selection, protobuf};

#[derive(Default)]
pub(super) struct Formats {
    json_only: Mutex<HashSet<Kind>>,
    /// Kinds already logged as missing from the table. Their metadata still comes as protobuf.
    reported: Mutex<HashSet<Kind>>,
}

/// The `Accept` header. Plain JSON comes last in each, for servers that have nothing else.
pub(super) fn accept(protobuf: bool, metadata_only: bool, list: bool) -> &'static str {
    macro_rules! metadata {
        ($kind:literal: $($media:literal),+) => {
            concat!($($media, ";as=", $kind, ";g=meta.k8s.io;v=v1,",)+ "application/json")
        };
    }
    match (protobuf, metadata_only, list) {
        (false, false, _) => "application/json",
        (true, false, _) => "application/vnd.kubernetes.protobuf,application/json",
        (false, true, false) => metadata!("PartialObjectMetadata": "application/json"),
        (false, true, true) => metadata!("PartialObjectMetadataList": "application/json"),
        (true, true, false) => {
            metadata!("PartialObjectMetadata": "application/vnd.kubernetes.protobuf", "application/json")
        }
        (true, true, true) => {
            metadata!("PartialObjectMetadataList": "application/vnd.kubernetes.protobuf", "application/json")
        }
    }
}

/// The format that the server chose, given the message that protobuf would hold.
pub(super) fn of_reply(
    headers: &HeaderMap,
    offered: Option<Message>,
    call: &Call,
) -> Result<Format> {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let media = content_type.split(';').next().unwrap_or_default().trim();
    match offered {
        Some(message) if media.eq_ignore_ascii_case(protobuf::MEDIA_TYPE) => {
            Ok(Format::Protobuf(message))
        }
        _ if media.eq_ignore_ascii_case("application/json") => Ok(Format::Json),
        _ => Err(call.bad_reply(format_args!(
            "has the content type {media:?}, which was not asked for"
        ))),
    }
}

#[doc(hidden)]
impl Api {
    /// Stops asking for protobuf for this kind, from the next list or watch on.
    pub fn use_json(&self, kind: &Kind) {
        self.shared.formats.json_only.lock().insert(kind.clone());
    }

    /// The message that the selection's objects would be, if protobuf is to be asked for.
    pub(super) fn message(&self, selection: &Selection) -> Option<Message> {
        let (table, formats) = (self.options().protobuf_table, &self.shared.formats);
        let kind = &selection.resource.kind;
        if !self.options().protobuf || formats.json_only.lock().contains(kind) {
            return None;
        }
        if selection.metadata_only {
            return Some(table.metadata_only());
        }
        let message = table.message(kind);
        if message.is_none() && formats.reported.lock().insert(kind.clone()) {
            // Routine: no custom resource has one.
            tracing::debug!(%kind, "fetching as JSON: the kind has no protobuf schema");
        }
        message
    }

    /// Makes sure that no field of an object would be lost. JSON cures any misfit, not only an
    /// unknown field, so one odd object cannot block its kind.
    pub(super) fn check(&self, kind: &Kind, format: Format, object: &[u8]) -> Result<()> {
        let Format::Protobuf(message) = format else {
            return Ok(());
        };
        message.check(object).map_err(|cause| {
            if self.shared.formats.json_only.lock().insert(kind.clone()) {
                tracing::info!(%kind, %cause, "fetching as JSON: an object does not fit the protobuf schema");
            }
            Error::FormatChanged { kind: kind.clone() }
        })
    }
}

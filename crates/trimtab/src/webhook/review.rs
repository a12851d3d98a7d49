//! Answers one AdmissionReview.

use std::panic::AssertUnwindSafe;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::FutureExt;
use json_patch::Patch;
use kube::core::Status;
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};

use super::{Hook, Refusal, Request, Stage, request::Envelope};
use crate::Client;

/// An AdmissionReview or a ConversionReview, as it arrives.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Question<T> {
    pub(super) api_version: String,
    pub(super) request: T,
}

/// A review as it goes back, in the version that it came in.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer<T> {
    pub(super) api_version: String,
    pub(super) kind: &'static str,
    pub(super) response: T,
}

#[derive(Deserialize)]
struct Identified {
    uid: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Fails only if `body` has no UID to answer to.
pub(super) async fn admit(
    hook: &Hook,
    body: Bytes,
    client: Option<Client>,
    panics: &Counter,
) -> serde_json::Result<Vec<u8>> {
    let question: Question<Envelope<'_>> = match serde_json::from_slice(&body) {
        Ok(question) => question,
        Err(error) => {
            let question: Question<Identified> = serde_json::from_slice(&body)?;
            let outcome = Err(Refusal::bad_request(unreadable(&error)));
            let uid = &question.request.uid;
            return encode(question.api_version, uid, &outcome, Vec::new());
        }
    };
    let request = Request::new(&body, question.request, client);
    let outcome = AssertUnwindSafe(decide(hook, &request))
        .catch_unwind()
        .await;
    let outcome = outcome.unwrap_or_else(|_| {
        panics.inc();
        Err(Refusal::internal("the webhook panicked"))
    });
    if let Err(refusal) = &outcome {
        // The message is a handler's, and may quote the object.
        let (webhook, code) = (&hook.path, refusal.status().code);
        if code >= 500 {
            tracing::warn!(webhook, code, ?request, "a webhook failed");
        } else {
            tracing::debug!(webhook, code, ?request, "refused a request");
        }
    }
    let warnings = request.take_warnings();
    encode(question.api_version, request.uid(), &outcome, warnings)
}

/// serde's own message may quote a value.
pub(super) fn unreadable(error: &serde_json::Error) -> String {
    let (line, column) = (error.line(), error.column());
    format!("the body is not a valid review, at line {line}, column {column}")
}

async fn decide(hook: &Hook, request: &Request) -> Result<Patch, Refusal> {
    let sent = request.kind();
    if let Some(kind) = hook.kind.as_ref().filter(|kind| *kind != sent) {
        let message = format!("{} handles {kind}, but was sent {sent}", hook.path);
        return Err(Refusal::bad_request(message));
    }
    let patch = (hook.handler)(request.clone()).await?;
    if hook.stage == Stage::Validating && !patch.is_empty() {
        return Err(Refusal::internal("a validating webhook cannot patch"));
    }
    Ok(patch)
}

fn encode(
    api_version: String,
    uid: &str,
    outcome: &Result<Patch, Refusal>,
    warnings: Vec<String>,
) -> serde_json::Result<Vec<u8>> {
    let patch = match outcome {
        Ok(patch) if !patch.is_empty() => Some(BASE64_STANDARD.encode(serde_json::to_vec(patch)?)),
        _ => None,
    };
    serde_json::to_vec(&Answer {
        api_version,
        kind: "AdmissionReview",
        response: Verdict {
            uid,
            allowed: outcome.is_ok(),
            status: outcome.as_ref().err().map(Refusal::status),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch,
            warnings,
        },
    })
}

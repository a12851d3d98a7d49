//! Sending a request until it succeeds, may not be repeated or runs out of time.

use std::sync::Arc;

use bytes::Bytes;
use http::{
    Method, Response, Uri,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Limited};
use kube::{client::Body, core::Status};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    Api, Call, Error, Reply, Resource, Result,
    options::after,
    request::{Policy, parse_url},
    status,
    transport::{self, ReplyBody},
};

/// Above a page of 500 of the largest objects that etcd stores.
const MAX_REPLY: usize = 1 << 30;
/// A refusal can quote the request, which the server caps at 3 MiB, several times.
const MAX_REFUSAL: usize = 32 << 20;

/// A request that is ready to be sent.
pub(super) struct Exchange {
    pub(super) call: Call,
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, Bytes)>,
    pub(super) resource: Option<Arc<Resource>>,
    pub(super) repeatable: bool,
    pub(super) unknown_subresource: bool,
    pub(super) policy: Policy,
}

/// A failed attempt.
struct Failure {
    error: Error,
    retry: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            retry: false,
        }
    }
}

/// How much of a successful reply belongs to the attempt, with its deadline and retries.
trait Received: Sized {
    async fn receive(exchange: &Exchange, body: ReplyBody) -> Result<Self, Failure>;
}

impl Received for Bytes {
    async fn receive(exchange: &Exchange, body: ReplyBody) -> Result<Self, Failure> {
        exchange.read(body, MAX_REPLY).await
    }
}

impl Received for ReplyBody {
    async fn receive(_: &Exchange, body: ReplyBody) -> Result<Self, Failure> {
        Ok(body)
    }
}

impl Exchange {
    /// A GET of a document that belongs to no resource.
    pub(super) fn document(path: String, accept: &'static str) -> Result<Self> {
        let call = Call {
            verb: "get",
            resource: path.clone(),
            ..Call::default()
        };
        Ok(Self {
            uri: parse_url(path).map_err(|reason| call.bad_request(reason))?,
            call,
            method: Method::GET,
            accept,
            body: None,
            resource: None,
            repeatable: true,
            unknown_subresource: false,
            policy: Policy::default(),
        })
    }

    pub(super) async fn buffered(&mut self, api: &Api) -> Result<Reply> {
        let (head, body) = self.run::<Bytes>(api).await?.into_parts();
        Ok(Reply {
            status: head.status,
            body,
        })
    }

    pub(super) async fn decoded<T: serde::de::DeserializeOwned>(mut self, api: &Api) -> Result<T> {
        let reply = self.buffered(api).await?;
        self.call.decode(&reply.body)
    }

    /// Ends when the reply begins. Its place in the queue is free from then on, so a reader may
    /// make requests of its own between objects.
    pub(super) async fn streamed(&mut self, api: &Api) -> Result<Response<ReplyBody>> {
        self.run(api).await
    }

    async fn run<B: Received>(&mut self, api: &Api) -> Result<Response<B>> {
        let options = api.options();
        let allowed = self.policy.deadline.unwrap_or(options.request_deadline);
        let deadline = after(Instant::now(), allowed);
        let mut backoff = options.backoff.clone();
        let mut retries = options.retries;
        loop {
            // Boxed, so that the futures of all callers stay small.
            let Failure { error, retry } =
                match timeout_at(deadline, Box::pin(self.attempt(api))).await {
                    Ok(Ok(response)) => return Ok(response),
                    Ok(Err(failure)) => failure,
                    Err(_) => return Err(self.call.timed_out(allowed)),
                };
            let asked = error.retry_after();
            let next = after(
                Instant::now(),
                asked
                    .unwrap_or_default()
                    .saturating_add(backoff.next_delay()),
            );
            if !retry || self.policy.once || next >= deadline || (asked.is_none() && retries == 0) {
                return Err(error);
            }
            retries -= u32::from(asked.is_none());
            tracing::debug!(%error, "retrying");
            sleep_until(next).await;
        }
    }

    async fn attempt<B: Received>(&mut self, api: &Api) -> Result<Response<B>, Failure> {
        let shared = &*api.shared;
        let _permit = match self.policy.unqueued {
            true => None,
            false => shared.permits.acquire().await.ok(),
        };
        if self.policy.guard.as_ref().is_some_and(|allows| !allows()) {
            return Err(Error::Fenced {
                call: self.call.boxed(),
            }
            .into());
        }
        let request = self.to_http()?;
        // Set first and withdrawn on proof, because the deadline can end this future at any await.
        let unknown_before = self.call.outcome_unknown;
        self.call.outcome_unknown = self.method != Method::GET;

        let response = shared.transport.send(request).await;
        shared
            .observer
            .count(&self.method, response.as_ref().ok().map(Response::status));
        let (head, body) = match response {
            Ok(response) => response.into_parts(),
            Err(error) => {
                let no_credentials = transport::failed_to_authenticate(&error);
                let never_sent = no_credentials || transport::failed_to_connect(&error);
                self.call.outcome_unknown &= unknown_before || !never_sent;
                return Err(Failure {
                    error: self.call.broken(&error),
                    // A credential plug-in may ask a person to log in each time it is run.
                    retry: !no_credentials && (never_sent || self.repeatable),
                });
            }
        };
        shared.observer.log_warnings(&head.headers);
        if !head.status.is_success() {
            self.call.outcome_unknown &= unknown_before || head.status.is_server_error();
            let body = self.read(body, MAX_REFUSAL).await;
            // Without its body, a 404 would pass for a missing kind and a 409 for a conflict.
            return Err(self.judge(api, status::from_reply(&head, &body?)));
        }
        Ok(Response::from_parts(head, B::receive(self, body).await?))
    }

    fn to_http(&self) -> Result<http::Request<Body>> {
        let mut request = http::Request::builder()
            .method(self.method.clone())
            .uri(self.uri.clone())
            .header(ACCEPT, self.accept)
            // gzip costs both ends more than it saves inside a cluster, and any crate in the build
            // can switch it on in kube, which misreads compressed watches.
            .header(ACCEPT_ENCODING, "identity");
        let mut body = Body::empty();
        if let Some((content_type, bytes)) = &self.body {
            request = request.header(CONTENT_TYPE, *content_type);
            body = bytes.clone().into();
        }
        request.body(body).map_err(|_| {
            self.call
                .bad_request("its content type is not a valid header")
        })
    }

    async fn read(&self, body: ReplyBody, limit: usize) -> Result<Bytes, Failure> {
        match Limited::new(body, limit).collect().await {
            Ok(collected) => Ok(collected.to_bytes()),
            Err(error) => Err(match error.downcast() {
                Ok(error) => Failure {
                    error: self.call.broken(&error),
                    retry: self.repeatable,
                },
                Err(_) => self
                    .call
                    .bad_reply(format_args!("is larger than {} MiB", limit >> 20))
                    .into(),
            }),
        }
    }

    fn judge(&self, api: &Api, mut status: Status) -> Failure {
        let code = status.code;
        if let Some(resource) = &self.resource {
            if code == 404 && self.unknown_subresource {
                // For a custom resource, the server words this as if the object were missing.
                api.forget(&resource.kind);
                return self
                    .call
                    .bad_request("the kind has no such subresource")
                    .into();
            }
            let names_nothing = status
                .details
                .as_ref()
                .is_none_or(|details| details.name.is_empty());
            if code == 404 && names_nothing && !self.call.outcome_unknown {
                api.forget(&resource.kind);
                return Error::no_such_kind(&resource.kind).into();
            }
            if resource.kind.group.is_empty() && resource.plural == "secrets" {
                status::withhold_secret(&mut status);
            }
        }
        let error = self.call.refused(status);
        let retry = match code {
            // A refused eviction is an answer, not overload.
            429 => !error.has_cause(|cause| cause.reason == "DisruptionBudget"),
            // After a restore that version never comes: the caller must choose another.
            _ if error.is_version_too_large() => false,
            502..=504 => self.repeatable,
            500.. => self.repeatable && error.retry_after().is_some(),
            _ => false,
        };
        Failure { error, retry }
    }
}

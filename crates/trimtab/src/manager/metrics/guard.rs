//! Asking the cluster who a scraper is and whether it may read a path.

use std::time::Duration;

use hashbrown::HashMap;
use http::{HeaderMap, header::AUTHORIZATION};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};
use trimtab_query::Kind;

use crate::api::{self, Api, Request, Verb};

const REMEMBER_ALLOWED: Duration = Duration::from_secs(60);
const REMEMBER_REFUSED: Duration = Duration::from_secs(30);
const REMEMBERED: usize = 1024;
const REVIEW_DEADLINE: Duration = Duration::from_secs(10);
/// Anyone who can connect can cause a review, so reviews have their own small queue.
const CONCURRENT_REVIEWS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Allowed,
    Unauthenticated,
    Forbidden,
    /// The cluster could not be asked.
    Unknown,
}

/// A token's digest, so that no token is kept, and a path.
type Question = ([u8; 32], &'static str);

pub(super) struct Guard {
    api: Api,
    verdicts: Mutex<HashMap<Question, (Verdict, Instant)>>,
    reviews: Semaphore,
}

impl Guard {
    pub(super) fn new(api: Api) -> Self {
        Self {
            api,
            verdicts: Mutex::default(),
            reviews: Semaphore::new(CONCURRENT_REVIEWS),
        }
    }

    pub(super) async fn judge(&self, headers: &HeaderMap, path: &'static str) -> Verdict {
        let Some(token) = bearer_token(headers) else {
            return Verdict::Unauthenticated;
        };
        let question = (Sha256::digest(token).into(), path);
        let remembered = self.verdicts.lock().get(&question).copied();
        if let Some((verdict, _)) = remembered.filter(|(_, expiry)| Instant::now() < *expiry) {
            return verdict;
        }
        match tokio::time::timeout(REVIEW_DEADLINE, self.review(token, path)).await {
            Ok(Ok(verdict)) => {
                self.remember(question, verdict);
                return verdict;
            }
            Ok(Err(error)) => {
                tracing::warn!(%error, "refused a request for metrics: its review failed")
            }
            Err(_) => tracing::warn!("refused a request for metrics: its review timed out"),
        }
        Verdict::Unknown
    }

    fn remember(&self, question: Question, verdict: Verdict) {
        let now = Instant::now();
        let mut verdicts = self.verdicts.lock();
        if verdicts.len() >= REMEMBERED {
            // Refusals go first, so that made-up tokens cannot push out a real scraper.
            verdicts.retain(|_, (verdict, expiry)| *verdict == Verdict::Allowed && now < *expiry);
        }
        if verdicts.len() < REMEMBERED {
            let span = if verdict == Verdict::Allowed {
                REMEMBER_ALLOWED
            } else {
                REMEMBER_REFUSED
            };
            verdicts.insert(question, (verdict, now + span));
        }
    }

    async fn review(&self, token: &str, path: &str) -> api::Result<Verdict> {
        let _turn = self.reviews.acquire().await;
        let identity = self
            .ask(
                "authentication.k8s.io",
                "TokenReview",
                json!({ "token": token }),
            )
            .await?;
        if identity["authenticated"] != true {
            return Ok(Verdict::Unauthenticated);
        }
        let user = &identity["user"];
        let access = json!({
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            "nonResourceAttributes": { "path": path, "verb": "get" },
        });
        let decision = self
            .ask("authorization.k8s.io", "SubjectAccessReview", access)
            .await?;
        Ok(if decision["allowed"] == true {
            Verdict::Allowed
        } else {
            Verdict::Forbidden
        })
    }

    /// The review's `status`, or null if the reply has none.
    async fn ask(&self, group: &str, kind: &str, spec: Value) -> api::Result<Value> {
        let kind = Kind::new(group, "v1", kind);
        let review = json!({ "apiVersion": kind.api_version(), "kind": kind.kind, "spec": spec });
        let request = Request::new(Verb::Create, &self.api.resource(&kind).await?)
            .body("application/json", review.to_string().into_bytes());
        let reply = self.api.send(request.unqueued()).await?;
        Ok(serde_json::from_slice::<Value>(&reply.body).unwrap_or_default()["status"].clone())
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .trim()
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_start())
}

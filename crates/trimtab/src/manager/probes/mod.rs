//! `/healthz` and `/readyz`, in the form that Kubernetes' own components use.

mod builtin;

use std::{net::SocketAddr, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{FutureExt, future::join_all};
use http::{Request, Response, StatusCode};
use percent_encoding::percent_decode_str;

use self::builtin::Builtin;
use super::{Options, Outcome, announce::announce, shared::Shared};
use crate::{
    Error, Result,
    serve::{Server, Settings, text},
};

const CHECK_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Probe {
    Liveness,
    Readiness,
}

/// A user's check.
pub(super) struct Check {
    pub(super) probe: Probe,
    pub(super) name: String,
    pub(super) run: Inquiry,
}

pub(super) type Inquiry = Arc<dyn Fn() -> Outcome + Send + Sync>;

enum Finding {
    Fine,
    /// Shown, but not held against the probe.
    Degraded(String),
    Failed(String),
}

pub(super) struct Probes {
    builtin: Builtin,
    checks: Vec<Check>,
}

impl Probes {
    pub(super) fn new(
        shared: Arc<Shared>,
        options: &Options,
        checks: Vec<Check>,
        serves_webhooks: bool,
    ) -> Result<Self> {
        let builtin = Builtin::new(shared, options, serves_webhooks);
        for (position, check) in checks.iter().enumerate() {
            let (name, probe) = (&check.name, check.probe);
            if name.is_empty()
                || !name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            {
                return Err(Error::setup(format!(
                    "the check {name:?} needs a name of letters, digits, `-`, `_` and `.`"
                )));
            }
            let is_repeated = checks[..position]
                .iter()
                .any(|it| it.probe == probe && it.name == *name);
            if is_repeated
                || builtin
                    .findings(probe)
                    .iter()
                    .any(|(taken, _)| taken == name)
            {
                return Err(Error::setup(format!("two checks are named {name:?}")));
            }
        }
        Ok(Self { builtin, checks })
    }

    pub(super) fn serve(self, address: Option<SocketAddr>) -> Result<Option<Server>> {
        let Some(address) = address else {
            return Ok(None);
        };
        let probes = Arc::new(self);
        let server = Server::bind(address, Settings::default(), move |request| {
            probes.clone().answer(request)
        });
        announce("probes", address, server).map(Some)
    }

    async fn answer(self: Arc<Self>, request: Request<Bytes>) -> Response<Bytes> {
        let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let path = path.trim_matches('/');
        let (endpoint, check) = path.split_once('/').unwrap_or((path, ""));
        let probe = match endpoint {
            "healthz" => Probe::Liveness,
            "readyz" => Probe::Readiness,
            _ => return text(StatusCode::NOT_FOUND, "try /healthz or /readyz\n"),
        };
        if check.is_empty() {
            return self
                .summary(probe, endpoint, request.uri().query().unwrap_or_default())
                .await;
        }
        match self.findings(probe, |name| name == check).await.pop() {
            None => text(StatusCode::NOT_FOUND, "no such check\n"),
            Some((_, Finding::Fine)) => text(StatusCode::OK, "ok"),
            Some((_, Finding::Degraded(reason) | Finding::Failed(reason))) => text(
                StatusCode::INTERNAL_SERVER_ERROR,
                format!("internal server error: {reason}\n"),
            ),
        }
    }

    async fn summary(&self, probe: Probe, endpoint: &str, query: &str) -> Response<Bytes> {
        let parameters: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        let values = |wanted| {
            parameters
                .iter()
                .filter(move |(key, _)| key == wanted)
                .map(|(_, value)| value)
        };
        let is_excluded = |name: &str| {
            values("exclude")
                .flat_map(|it| it.split(','))
                .any(|it| it.trim() == name)
        };
        let findings = self.findings(probe, |name| !is_excluded(name)).await;
        let has_failed = findings
            .iter()
            .any(|(_, finding)| matches!(finding, Finding::Failed(_)));
        if !has_failed && values("verbose").next().is_none() {
            return text(StatusCode::OK, "ok");
        }
        let line = |(name, finding): &(String, Finding)| match finding {
            Finding::Fine => format!("[+]{name} ok\n"),
            Finding::Degraded(_) => format!("[!]{name} degraded: reason withheld\n"),
            Finding::Failed(_) => format!("[-]{name} failed: reason withheld\n"),
        };
        let lines: String = findings.iter().map(line).collect();
        match has_failed {
            true => text(
                StatusCode::INTERNAL_SERVER_ERROR,
                format!("{lines}{endpoint} check failed\n"),
            ),
            false => text(StatusCode::OK, format!("{lines}{endpoint} check passed\n")),
        }
    }

    async fn findings(
        &self,
        probe: Probe,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<(String, Finding)> {
        let mut findings = self.builtin.findings(probe);
        findings.retain(|(name, _)| is_wanted(name));
        let checks = self
            .checks
            .iter()
            .filter(|check| check.probe == probe && is_wanted(&check.name));
        let pending: Vec<_> = checks.map(Check::finding).collect();
        findings.extend(join_all(pending).await);
        findings
    }
}

impl Check {
    async fn finding(&self) -> (String, Finding) {
        let outcome = AssertUnwindSafe(async { (self.run)().await }).catch_unwind();
        let finding = match tokio::time::timeout(CHECK_DEADLINE, outcome).await {
            Ok(Ok(Ok(()))) => Finding::Fine,
            Ok(Ok(Err(reason))) => Finding::Failed(reason),
            Ok(Err(_)) => Finding::Failed("the check panicked".into()),
            Err(_) => Finding::Failed("the check timed out".into()),
        };
        (self.name.clone(), finding)
    }
}

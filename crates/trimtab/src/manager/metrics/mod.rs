//! The metrics server: `/metrics` and `/debug/reconciles`, behind one guard.

mod collect;
mod guard;
mod process;
mod reconciles;
mod table;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header::WWW_AUTHENTICATE};
use prometheus_client::{encoding::prometheus_text, registry::Registry};

use self::guard::{Guard, Verdict};
use super::{Options, announce::announce, shared::Shared};
use crate::{
    Result,
    serve::{CertMetrics, Server, Settings, Tls, reply, text},
};

const METRICS: &str = "/metrics";
const RECONCILES: &str = "/debug/reconciles";

struct Endpoints {
    shared: Arc<Shared>,
    registry: Registry,
    guard: Option<Guard>,
    paths: &'static [&'static str],
}

pub(super) fn serve(
    shared: &Arc<Shared>,
    options: &Options,
    mut registry: Registry,
    certificates: &CertMetrics,
) -> Result<Option<Server>> {
    let Some(address) = options.metrics.address else {
        return Ok(None);
    };
    shared.controller_metrics.register(&mut registry);
    let election = &options.leader_election;
    let lock = election.id.clone().filter(|_| election.enabled);
    registry.register_collector(Box::new(collect::State {
        shared: shared.clone(),
        lock,
    }));
    registry.register_collector(Box::new(process::Process));

    let is_secure = options.metrics.is_secure();
    let tls = is_secure.then(|| match options.metrics.certificate.clone() {
        Some(files) => Tls::from_files(files, certificates),
        None => Tls::self_signed(),
    });
    let guard = is_secure.then(|| Guard::new(shared.client.api().clone()));
    let endpoints = Arc::new(Endpoints {
        shared: shared.clone(),
        registry,
        guard,
        paths: if options.metrics.hides_reconciles {
            &[METRICS]
        } else {
            &[METRICS, RECONCILES]
        },
    });
    let server = tls.transpose().and_then(|tls| {
        let settings = Settings {
            tls,
            ..Settings::default()
        };
        Server::bind(address, settings, move |request| {
            endpoints.clone().answer(request)
        })
    });
    announce(
        if is_secure {
            "metrics over HTTPS"
        } else {
            "metrics"
        },
        address,
        server,
    )
    .map(Some)
}

impl Endpoints {
    async fn answer(self: Arc<Self>, request: Request<Bytes>) -> Response<Bytes> {
        let Some(path) = self
            .paths
            .iter()
            .copied()
            .find(|path| *path == request.uri().path())
        else {
            return text(
                StatusCode::NOT_FOUND,
                format!("try {}\n", self.paths.join(" or ")),
            );
        };
        let verdict = match &self.guard {
            Some(guard) => guard.judge(request.headers(), path).await,
            None => Verdict::Allowed,
        };
        match verdict {
            Verdict::Allowed if path == METRICS => self.metrics(),
            Verdict::Allowed => {
                reconciles::answer(&self.shared, request.uri().query().unwrap_or_default())
            }
            Verdict::Unauthenticated => {
                let mut response = text(StatusCode::UNAUTHORIZED, "send a valid bearer token\n");
                response
                    .headers_mut()
                    .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                response
            }
            Verdict::Forbidden => text(
                StatusCode::FORBIDDEN,
                format!("the token's user may not get {path}\n"),
            ),
            Verdict::Unknown => text(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the token could not be reviewed\n",
            ),
        }
    }

    fn metrics(&self) -> Response<Bytes> {
        let mut page = String::new();
        match prometheus_text::encode(&mut page, &self.registry) {
            Ok(()) => reply(StatusCode::OK, prometheus_text::CONTENT_TYPE, page),
            Err(_) => text(
                StatusCode::INTERNAL_SERVER_ERROR,
                "a metric could not be encoded\n",
            ),
        }
    }
}

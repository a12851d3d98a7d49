//! Serves webhooks over HTTPS.

use std::{
    net::{Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use hashbrown::HashMap;
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use prometheus_client::registry::Registry;

use super::{
    CONVERSION_PATH, Certificate, Error, Hook, Webhooks,
    conversion::{self, Converter},
    metrics::{Metrics, PathMetrics},
    review,
};
use crate::{
    Client,
    serve::{self, CertMetrics, Settings, Tls, reply, text},
};

const MIB: usize = 1024 * 1024;
const JSON: &str = "application/json";

/// Where and how webhooks are served. Start from the default and assign to fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Port 9443 on every interface by default. Port 0 takes a free one.
    pub address: SocketAddr,
    /// By default in `k8s-webhook-server/serving-certs` of the temporary folder.
    pub certificate: Certificate,
    /// The largest AdmissionReview; 7 MiB, which holds two of the largest objects.
    pub admission_body_limit: usize,
    /// The largest ConversionReview, which may hold a whole list; 256 MiB.
    pub conversion_body_limit: usize,
    /// For the TLS handshake, and for a request's headers; 10 s.
    pub header_timeout: Duration,
    /// Further connections wait to be accepted; 1,024.
    pub max_connections: usize,
}

impl Default for Options {
    fn default() -> Self {
        let settings = Settings::default();
        Self {
            address: (Ipv6Addr::UNSPECIFIED, 9443).into(),
            certificate: Certificate::in_folder(
                std::env::temp_dir().join("k8s-webhook-server/serving-certs"),
            ),
            admission_body_limit: 7 * MIB,
            conversion_body_limit: 256 * MIB,
            header_timeout: settings.header_timeout,
            max_connections: settings.max_connections,
        }
    }
}

/// Webhooks being served. Dropping it stops them at once.
#[derive(Debug)]
#[must_use = "dropping the server stops it"]
pub struct Server {
    http: serve::Server,
    metrics: Metrics,
    /// Another server's certificate may count here too, since the series have no labels.
    pub(crate) cert_metrics: CertMetrics,
}

impl Server {
    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.http.local_addr()
    }

    /// Adds controller-runtime's webhook and `certwatcher` metrics to `registry`.
    pub fn register_metrics(&self, registry: &mut Registry) {
        self.metrics.register(registry);
        self.cert_metrics.register(registry);
    }

    /// Stops listening, and gives the reviews in progress 30 seconds to finish.
    pub async fn stop(self) {
        self.http.shutdown().await;
    }
}

impl Webhooks {
    /// Listens at once, and answers on the current Tokio runtime. The certificate must be there
    /// already; a changed one is served within about a second.
    pub async fn serve(self, options: &Options) -> Result<Server, Error> {
        self.check()?;
        let cert_metrics = CertMetrics::default();
        let tls = Tls::from_files(options.certificate.clone(), &cert_metrics)
            .map_err(Error::Certificate)?;
        let conversion_limit = (CONVERSION_PATH.to_owned(), options.conversion_body_limit);
        let converts = !self.converters.is_empty();
        let settings = Settings {
            tls: Some(tls),
            body_limit: options.admission_body_limit,
            body_limits_by_path: Vec::from_iter(converts.then_some(conversion_limit)),
            header_timeout: options.header_timeout,
            max_connections: options.max_connections,
            ..Settings::default()
        };
        let metrics = Metrics::new();
        let router = Arc::new(Router::new(self, metrics.clone()));
        let address = options.address;
        let http = serve::Server::bind(address, settings, move |request| {
            router.clone().answer(request)
        });
        let http = http.map_err(|cause| Error::Listen { address, cause })?;
        tracing::info!(address = %http.local_addr(), "serving webhooks");
        Ok(Server {
            http,
            metrics,
            cert_metrics,
        })
    }
}

enum Route {
    Admission(Box<Hook>),
    Conversion(Arc<[Converter]>),
}

struct Router {
    routes: HashMap<String, (Route, PathMetrics)>,
    client: Option<Client>,
    metrics: Metrics,
}

impl Router {
    fn new(webhooks: Webhooks, metrics: Metrics) -> Self {
        let mut routes = HashMap::new();
        let mut add = |path: String, route| {
            let series = metrics.of_path(&path);
            routes.insert(path, (route, series));
        };
        for hook in webhooks.hooks {
            add(hook.path.clone(), Route::Admission(Box::new(hook)));
        }
        if !webhooks.converters.is_empty() {
            let route = Route::Conversion(webhooks.converters.into());
            add(CONVERSION_PATH.to_owned(), route);
        }
        Self {
            routes,
            client: webhooks.client,
            metrics,
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Bytes>) -> Response<Bytes> {
        let Some((route, series)) = self.routes.get(request.uri().path()) else {
            return text(StatusCode::NOT_FOUND, "no webhook has this path\n");
        };
        let in_flight = series.begin();
        let response = self.review(route, request).await;
        in_flight.finish(response.status());
        response
    }

    async fn review(&self, route: &Route, request: Request<Bytes>) -> Response<Bytes> {
        if request.method() != Method::POST {
            return text(StatusCode::METHOD_NOT_ALLOWED, "send a review by POST\n");
        }
        if !is_json(&request) {
            let message = "send a review as application/json\n";
            return text(StatusCode::UNSUPPORTED_MEDIA_TYPE, message);
        }
        let body = request.into_body();
        let answer = match route {
            Route::Admission(hook) => {
                review::admit(hook, body, self.client.clone(), &self.metrics.panics).await
            }
            Route::Conversion(converters) => {
                // A long list would hold up the runtime's other tasks.
                let (converters, panics) =
                    (converters.clone(), self.metrics.conversion_panics.clone());
                let work = move || conversion::review(&converters, &body, &panics);
                match tokio::task::spawn_blocking(work).await {
                    Ok(answer) => answer,
                    Err(_) => return text(StatusCode::INTERNAL_SERVER_ERROR, "stopped\n"),
                }
            }
        };
        match answer {
            Ok(json) => reply(StatusCode::OK, JSON, json),
            Err(error) => text(StatusCode::BAD_REQUEST, review::unreadable(&error) + "\n"),
        }
    }
}

fn is_json(request: &Request<Bytes>) -> bool {
    let header = request.headers().get(CONTENT_TYPE);
    let media_type = header.and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case(JSON))
}

//! Serving certificates: from files that may change, or made up on the spot.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::pem::PemObject,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::net::TcpStream;
use tokio_rustls::{Accept, TlsAcceptor};
use tokio_util::task::AbortOnDropHandle;

/// Reading by path follows a Secret volume's swapped symlink, which file notifications can miss.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// A serving certificate's PEM files, which are read again when they change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// The certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Certificate {
    /// `tls.crt` and `tls.key` in `folder`, as a mounted Secret has them.
    pub fn in_folder(folder: impl AsRef<Path>) -> Self {
        let [cert, key] = ["tls.crt", "tls.key"].map(|name| folder.as_ref().join(name));
        Self { cert, key }
    }
}

/// controller-runtime's `certwatcher_*` counters.
#[derive(Clone, Debug, Default)]
pub(crate) struct CertMetrics {
    pub(super) reads: Counter,
    pub(super) errors: Counter,
}

impl CertMetrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        let Self { reads, errors } = self.clone();
        registry.register(
            "certwatcher_read_certificate",
            "Reads of a certificate",
            reads,
        );
        registry.register(
            "certwatcher_read_certificate_errors",
            "Reads that failed",
            errors,
        );
    }
}

/// The server's side of TLS.
pub(crate) struct Tls {
    acceptor: TlsAcceptor,
    _reloading: Option<AbortOnDropHandle<()>>,
}

impl Tls {
    /// Serves the pair in these PEM files, which must be good now. New connections get a changed
    /// pair within about a second; a bad one is logged and counted, and the last good one stays.
    pub(crate) fn from_files(
        Certificate { cert, key }: Certificate,
        metrics: &CertMetrics,
    ) -> io::Result<Self> {
        let files = Files {
            cert,
            key,
            metrics: metrics.clone(),
        };
        let current = Current::new(files.read()?);
        let acceptor = acceptor(current.clone())?;
        let reloading = AbortOnDropHandle::new(tokio::spawn(reload(files, current)));
        Ok(Self {
            acceptor,
            _reloading: Some(reloading),
        })
    }

    /// Serves a new certificate for `localhost` that nobody has signed.
    pub(crate) fn self_signed() -> io::Result<Self> {
        let names = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let made = rcgen::generate_simple_self_signed(names).map_err(io::Error::other)?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let pair = CertifiedKey::from_der(vec![made.cert.into()], key, &crypto());
        let acceptor = acceptor(Current::new(pair.map_err(io::Error::other)?))?;
        Ok(Self {
            acceptor,
            _reloading: None,
        })
    }

    pub(super) fn accept(&self, stream: TcpStream) -> Accept<TcpStream> {
        self.acceptor.accept(stream)
    }
}

/// Named outright, because rustls has no default in a build that enables two providers.
#[allow(deprecated, reason = "ring is the provider that kube uses here")]
pub(super) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn acceptor(current: Arc<Current>) -> io::Result<TlsAcceptor> {
    let mut config = ServerConfig::builder_with_provider(Arc::new(crypto()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(current);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl Current {
    fn new(pair: CertifiedKey) -> Arc<Self> {
        Arc::new(Self(RwLock::new(Arc::new(pair))))
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().clone())
    }
}

async fn reload(files: Files, current: Arc<Current>) {
    let mut last_problem = None;
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        let reader = files.clone();
        let Ok(outcome) = tokio::task::spawn_blocking(move || reader.read()).await else {
            return;
        };
        let problem = outcome.as_ref().err().map(ToString::to_string);
        match outcome {
            Ok(pair) if pair.cert != current.0.read().cert => {
                *current.0.write() = Arc::new(pair);
                tracing::info!(path = %files.cert.display(), "serving a new certificate");
            }
            Err(error) if problem != last_problem => {
                tracing::warn!(%error, "still serving the previous certificate");
            }
            _ => {}
        }
        last_problem = problem;
    }
}

#[derive(Clone)]
struct Files {
    cert: PathBuf,
    key: PathBuf,
    metrics: CertMetrics,
}

impl Files {
    fn read(&self) -> io::Result<CertifiedKey> {
        self.metrics.reads.inc();
        self.parse().inspect_err(|_| {
            self.metrics.errors.inc();
        })
    }

    // The PEM parser's own messages may quote a line of the key.
    fn parse(&self) -> io::Result<CertifiedKey> {
        let chain = CertificateDer::pem_slice_iter(&read_pem(&self.cert)?)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| invalid(&self.cert, "holds no complete PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&read_pem(&self.key)?)
            .map_err(|_| invalid(&self.key, "holds no unencrypted PEM private key"))?;
        CertifiedKey::from_der(chain, key, &crypto()).map_err(|error| {
            invalid(
                &self.key,
                &format!("does not go with {}: {error}", self.cert.display()),
            )
        })
    }
}

fn read_pem(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = std::fs::read(path).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot read {}: {error}", path.display()),
        )
    })?;
    Ok(bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&bytes)
        .to_vec())
}

fn invalid(path: &Path, problem: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("{} {problem}", path.display()),
    )
}

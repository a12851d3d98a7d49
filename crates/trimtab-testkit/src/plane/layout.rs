//! What a control plane keeps in its folder, and the flags that point its servers there.

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use rcgen::KeyPair;

use crate::{
    Error, Result,
    access::write_secret,
    pki::{self, Authority},
};

pub(super) const ETCD_DATA: &str = "etcd-data";
pub(super) const KUBECONFIG: &str = "kubeconfig";
const PORTS: &str = "ports.json";

pub(super) struct Secrets {
    pub(super) authority: Authority,
    pub(super) token: String,
}

impl Secrets {
    /// Writes the API server's key files, keeping the keys of an earlier start.
    pub(super) fn prepare(folder: &Path) -> Result<Self> {
        let key = |name| {
            let pem = kept(&folder.join(name), || Ok(pki::new_key()?.serialize_pem()))?;
            KeyPair::from_pem(&pem).map_err(|cause| Error::credentials(format!("{name}: {cause}")))
        };
        let authority = Authority::new(key("ca.key")?)?;
        let token = kept(&folder.join("admin.token"), pki::new_token)?;
        let server = authority.loopback_server()?;
        for (name, text) in [
            ("ca.crt", authority.certificate().pem()),
            ("server.crt", server.certificate.pem()),
            ("server.key", server.key.serialize_pem()),
            (
                "service-accounts.pub",
                key("service-accounts.key")?.public_key_pem(),
            ),
            (
                "tokens.csv",
                format!("{token},admin,admin,system:masters\n"),
            ),
        ] {
            write_secret(&folder.join(name), &text)?;
        }
        Ok(Self { authority, token })
    }
}

fn kept(path: &Path, make: impl FnOnce() -> Result<String>) -> Result<String> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim().to_owned()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            let text = make()?;
            write_secret(path, &text)?;
            Ok(text)
        }
        Err(cause) => Err(Error::file("read", path)(cause)),
    }
}

#[derive(Clone, Copy, serde::Deserialize)]
pub(super) struct Ports {
    pub(super) api_server: u16,
    pub(super) etcd: u16,
    etcd_peer: u16,
}

impl Ports {
    pub(super) fn recall(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(PORTS)).ok()?).ok()
    }

    pub(super) fn remember(self, folder: &Path) -> Result<()> {
        write_secret(
            &folder.join(PORTS),
            &format!("{:?}", [self.api_server, self.etcd, self.etcd_peer]),
        )
    }

    /// Picks below the range that systems give to outgoing connections, so that none of those
    /// takes a port while its server restarts.
    pub(super) fn free() -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(drop);
        let mut outcome = Ok(());
        for _ in 0..100 {
            let first = fastrand::u16(10_000..30_000);
            outcome = (first..first + 3).try_for_each(bind);
            if outcome.is_ok() {
                return Ok(Self {
                    api_server: first,
                    etcd: first + 1,
                    etcd_peer: first + 2,
                });
            }
        }
        let cause = outcome
            .err()
            .unwrap_or_else(|| io::ErrorKind::AddrInUse.into());
        Err(Error::io("find free loopback ports")(cause))
    }

    pub(super) fn etcd_url(self) -> String {
        format!("http://127.0.0.1:{}", self.etcd)
    }
}

pub(super) fn etcd_flags(ports: Ports, is_temporary: bool) -> Vec<String> {
    let peer = format!("http://127.0.0.1:{}", ports.etcd_peer);
    vec![
        format!("--data-dir={ETCD_DATA}"),
        format!("--listen-client-urls={}", ports.etcd_url()),
        format!("--advertise-client-urls={}", ports.etcd_url()),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
        format!("--unsafe-no-fsync={is_temporary}"),
        // A lone member still waits for an election.
        "--heartbeat-interval=20".into(),
        "--election-timeout=200".into(),
    ]
}

pub(super) fn api_server_flags(ports: Ports) -> Vec<String> {
    let fixed = [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        // The reconciler refuses to publish a loopback address.
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.pub",
        "--service-account-signing-key-file=service-accounts.key",
        "--service-cluster-ip-range=10.0.0.0/16",
        "--disable-admission-plugins=ServiceAccount",
        "--allow-privileged=true",
    ];
    let varying = [
        format!("--secure-port={}", ports.api_server),
        format!("--etcd-servers={}", ports.etcd_url()),
    ];
    fixed.map(String::from).into_iter().chain(varying).collect()
}

pub(super) fn controller_manager_flags() -> Vec<String> {
    vec![
        format!("--kubeconfig={KUBECONFIG}"),
        "--controllers=garbage-collector-controller,namespace-controller".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        "--kube-api-qps=500".into(),
        "--kube-api-burst=1000".into(),
    ]
}

/// Repeating a flag would extend a list instead of replacing it, so the default has to go.
pub(super) fn overridden(mut defaults: Vec<String>, extra: &[String]) -> Vec<String> {
    defaults.retain(|default| {
        extra
            .iter()
            .all(|flag| flag.split('=').next() != default.split('=').next())
    });
    defaults.extend_from_slice(extra);
    defaults
}

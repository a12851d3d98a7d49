//! A namespace with a Lease in it, and the parts of replicas.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use parking_lot::Mutex;
use serde_json::json;
use trimtab::{
    Action, Client, Context, Controller, Manager, Object,
    api::Backoff,
    client,
    manager::{Namespaces, Options, Started},
};
use trimtab_testkit::{ControlPlane, Proxy, eventually};

pub(super) const LOCK: &str = "the-lock";

pub(super) struct Site {
    pub(super) plane: &'static ControlPlane,
    pub(super) ns: String,
}

impl Site {
    pub(super) async fn new() -> Self {
        let plane = ControlPlane::shared().await;
        Self {
            ns: plane.namespace().await.unwrap(),
            plane,
        }
    }

    pub(super) async fn proxy(&self) -> Proxy {
        Proxy::start(&self.plane.config()).await.unwrap()
    }

    /// A manager of this namespace, with probes and metrics on loopback.
    pub(super) fn manager(&self, config: kube::Config) -> Manager {
        let mut options = Options::default();
        options.namespaces = Namespaces::Named(vec![self.ns.clone()]);
        options.probe_address = Some(any_port());
        options.metrics.address = Some(any_port());
        Manager::new(quick_client(config), options)
    }

    /// A candidate whose claim outlasts any test, so that only a release lets another lead.
    pub(super) fn candidate(&self, identity: &str, config: kube::Config) -> Manager {
        self.manager(config)
            .leader_election_id(LOCK)
            .configure(|options| {
                let election = &mut options.leader_election;
                election.enabled = true;
                election.namespace = Some(self.ns.clone());
                election.identity = Some(identity.into());
                election.lease_duration = Duration::from_secs(600);
                election.renew_deadline = Duration::from_secs(500);
                election.retry_period = Duration::from_millis(200);
            })
    }

    pub(super) fn leases(&self) -> kube::Api<Lease> {
        kube::Api::namespaced(self.plane.client(), &self.ns)
    }

    pub(super) async fn holder(&self) -> String {
        let lease = self.leases().get_opt(LOCK).await.unwrap();
        lease
            .and_then(|lease| lease.spec?.holder_identity)
            .unwrap_or_default()
    }

    pub(super) async fn put(&self, name: &str, value: &str) {
        let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "v": value } });
        self.plane.apply(&self.ns, &map).await.unwrap();
    }
}

pub(super) fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub(super) fn quick_client(config: kube::Config) -> Client {
    let mut options = client::Options::default();
    options.api.discovery_interval = Duration::from_millis(20);
    options.cache.backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(200));
    Client::with_options(config, options).unwrap()
}

pub(super) async fn until_leading(replica: &Started, leads: bool) {
    let claim = format!("leading is {leads}");
    eventually(&claim, || async { replica.is_leader() }, |it| *it == leads).await;
}

/// What happened, and when.
#[derive(Clone, Default)]
pub(super) struct Journal(Arc<Mutex<Vec<(String, Instant)>>>);

impl Journal {
    pub(super) fn note(&self, what: impl Into<String>) {
        self.note_at(what, Instant::now());
    }

    pub(super) fn note_at(&self, what: impl Into<String>, when: Instant) {
        self.0.lock().push((what.into(), when));
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.0.lock().iter().map(|(what, _)| what.clone()).collect()
    }

    pub(super) fn times(&self, wanted: &str) -> Vec<Instant> {
        let entries = self.0.lock();
        entries
            .iter()
            .filter(|(what, _)| what == wanted)
            .map(|(_, when)| *when)
            .collect()
    }

    pub(super) async fn until(&self, wanted: &str) {
        self.until_times(wanted, 1).await;
    }

    pub(super) async fn until_times(&self, wanted: &str, times: usize) {
        let is_there =
            |lines: &Vec<String>| lines.iter().filter(|it| *it == wanted).count() >= times;
        eventually(
            &format!("{wanted:?} is noted {times} times"),
            || async { self.lines() },
            is_there,
        )
        .await;
    }

    /// A controller of ConfigMaps that notes `NAME saw MAP=VALUE`.
    pub(super) fn controller(&self, name: &'static str) -> Controller {
        let journal = self.clone();
        Controller::of::<ConfigMap>(name).reconcile(move |map: Object<ConfigMap>, _: Context| {
            let journal = journal.clone();
            async move {
                let value = map
                    .decode()?
                    .data
                    .as_ref()
                    .and_then(|data| data.get("v").cloned());
                journal.note(format!(
                    "{name} saw {}={}",
                    map.name(),
                    value.unwrap_or_default()
                ));
                Ok::<_, trimtab::Error>(Action::Done)
            }
        })
    }
}

/// The status and body of a plain GET.
pub(super) async fn get(address: Option<SocketAddr>, path: &str) -> (u16, String) {
    fetch(&format!("http://{}", address.unwrap()), path, None).await
}

pub(super) async fn until_status(address: Option<SocketAddr>, path: &str, status: u16) -> String {
    let claim = format!("{path} answers {status}");
    eventually(&claim, || get(address, path), |reply| reply.0 == status)
        .await
        .1
}

pub(super) async fn fetch(server: &str, path: &str, token: Option<&str>) -> (u16, String) {
    let mut config = kube::Config::new(server.parse().unwrap());
    config.accept_invalid_certs = true;
    config.auth_info.token = token.map(Into::into);
    let request = http::Request::get(path).body(Vec::new().into()).unwrap();
    let response = Client::new(config)
        .unwrap()
        .kube()
        .send(request)
        .await
        .unwrap();
    let status = response.status().as_u16();
    let body = response.into_body().collect_bytes().await.unwrap();
    (status, String::from_utf8(body.into()).unwrap())
}

//! Starting and stopping the servers, in order.

use std::{
    net::Ipv4Addr,
    path::PathBuf,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Api, Client};
use serde_json::json;
use tokio::net::TcpStream;

use super::{
    Builder, apply,
    layout::{self, Ports},
};
use crate::{
    Result,
    access::client_without_retries,
    process::{Folder, Server},
    provision::{Installer, Program},
    wait,
};

const START_LIMIT: Duration = Duration::from_secs(90);
const PROBE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Programs {
    etcd: PathBuf,
    api_server: PathBuf,
    controller_manager: Option<PathBuf>,
    pub(super) kubectl: PathBuf,
}

impl Programs {
    /// Blocks while it installs.
    pub(super) fn find(options: &Builder) -> Result<Self> {
        let installer = Installer::new(&options.version);
        let find = |program| installer.find(program);
        Ok(Self {
            api_server: find(Program::ApiServer)?,
            etcd: find(Program::Etcd)?,
            kubectl: find(Program::Kubectl)?,
            controller_manager: options
                .garbage_collector
                .then(|| find(Program::ControllerManager))
                .transpose()?,
        })
    }
}

/// Everything needed to start the servers, the first time or again.
pub(super) struct Plan {
    pub(super) options: Builder,
    pub(super) programs: Programs,
    pub(super) ports: Ports,
}

/// The running servers, declared in the order in which they are to stop.
#[derive(Default)]
pub(super) struct Servers {
    controller_manager: Option<Server>,
    api_server: Option<Server>,
    etcd: Option<Server>,
}

impl Servers {
    /// Starts those that are not running and waits until they are ready.
    pub(super) async fn start(
        &mut self,
        plan: &Plan,
        folder: &Folder,
        admin: &kube::Config,
    ) -> Result<()> {
        let Plan {
            options,
            programs,
            ports,
        } = plan;
        let client = client_without_retries(admin)?;
        if self.etcd.is_none() {
            let flags = layout::overridden(
                layout::etcd_flags(*ports, folder.is_temporary()),
                &options.etcd_flags,
            );
            let server = Server::spawn(Program::Etcd.name(), &programs.etcd, &flags, folder)?;
            let listens = || async {
                TcpStream::connect((Ipv4Addr::LOCALHOST, ports.etcd))
                    .await
                    .is_ok()
            };
            self.etcd = Some(self.await_ready(server, listens).await?);
        }
        if self.api_server.is_none() {
            let flags =
                layout::overridden(layout::api_server_flags(*ports), &options.api_server_flags);
            let server = Server::spawn(
                Program::ApiServer.name(),
                &programs.api_server,
                &flags,
                folder,
            )?;
            self.api_server = Some(self.await_ready(server, || is_serving(&client)).await?);
        }
        if let (None, Some(program)) = (&self.controller_manager, &programs.controller_manager) {
            let flags = layout::controller_manager_flags();
            let server = Server::spawn(Program::ControllerManager.name(), program, &flags, folder)?;
            let orphan = plant_orphan(&client).await?;
            let maps = Api::<ConfigMap>::namespaced(client, "kube-system");
            let has_collected = || async { matches!(maps.get_opt(orphan).await, Ok(None)) };
            self.controller_manager = Some(self.await_ready(server, has_collected).await?);
        }
        Ok(())
    }

    async fn await_ready<F: Future<Output = bool>>(
        &mut self,
        mut server: Server,
        probe: impl Fn() -> F,
    ) -> Result<Server> {
        let start = Instant::now();
        loop {
            let is_ready = tokio::time::timeout(PROBE_LIMIT, probe()).await == Ok(true);
            // An etcd that lost its port has exited, although whoever won the port answers.
            self.check_running()?;
            server.check_running()?;
            if is_ready {
                return Ok(server);
            }
            if start.elapsed() > START_LIMIT {
                return Err(server.failure(format!("was not ready after {START_LIMIT:?}")));
            }
            tokio::time::sleep(wait::INTERVAL).await;
        }
    }

    pub(super) fn check_running(&mut self) -> Result<()> {
        let all = [
            &mut self.etcd,
            &mut self.api_server,
            &mut self.controller_manager,
        ];
        all.into_iter()
            .flatten()
            .try_for_each(Server::check_running)
    }

    pub(super) fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub(super) fn kill_controller_manager(&mut self) {
        self.controller_manager = None;
    }

    /// Stops them all, leaving etcd's data complete.
    pub(super) async fn stop(&mut self) {
        self.controller_manager = None;
        self.api_server = None;
        if let Some(etcd) = self.etcd.take() {
            etcd.stop().await;
        }
    }
}

async fn is_serving(client: &Client) -> bool {
    let mut request = http::Request::new(Vec::new());
    *request.uri_mut() = http::Uri::from_static("/readyz");
    client.request_text(request).await.is_ok()
        && Api::<Namespace>::all(client.clone())
            .get("default")
            .await
            .is_ok()
}

/// Creates an object whose owner never existed: its removal shows that the collector works.
async fn plant_orphan(client: &Client) -> Result<&'static str> {
    let name = "trimtab-collector-probe";
    let owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "trimtab-absent", "uid": "absent" });
    let orphan = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "ownerReferences": [owner] } });
    apply::all(client, "kube-system", vec![orphan]).await?;
    Ok(name)
}

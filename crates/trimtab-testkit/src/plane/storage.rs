//! What operators do to etcd: compaction, backup and restore.

use std::{fs, io, path::Path};

use serde_json::{Value, json};

use super::{ControlPlane, blocking, layout::ETCD_DATA};
use crate::{Error, Result, process::Folder, wait};

/// A copy of etcd's data, from [`ControlPlane::snapshot`].
pub struct Snapshot(Folder);

impl ControlPlane {
    /// Drops etcd's history, so that reads and watches from older resource versions get 410 Gone.
    ///
    /// The API server's watch cache has a history of its own. Follow with
    /// [`restart_api_server`](Self::restart_api_server), or start with `--watch-cache=false`.
    pub async fn compact(&self) -> Result<()> {
        let url = self.own()?.plan.ports.etcd_url();
        blocking(move || {
            let range = call_etcd(&url, "range", &json!({ "key": "AA==" }))?;
            let request = json!({ "revision": range["header"]["revision"], "physical": true });
            match call_etcd(&url, "compaction", &request) {
                Err(Error::Compact(reason)) if reason.contains("has been compacted") => Ok(()),
                outcome => outcome.map(drop),
            }
        })
        .await
    }

    /// Stops the servers, copies etcd's data and starts them again on the same ports.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let copy = Folder::temporary()?;
        self.while_stopped(|data| copy_folder(data, &copy.path().join(ETCD_DATA)))
            .await?;
        Ok(Snapshot(copy))
    }

    /// Puts the cluster back to `snapshot`, on the same ports. Resource versions go back with it.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.while_stopped(|data| {
            fs::remove_dir_all(data)?;
            copy_folder(&snapshot.0.path().join(ETCD_DATA), data)
        })
        .await
    }

    async fn while_stopped(&self, work: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let data = self.dir().join(ETCD_DATA);
        let mut servers = self.own()?.servers.lock().await;
        servers.stop().await;
        work(&data).map_err(Error::file("copy", &data))?;
        servers
            .start(&self.own()?.plan, &self.folder, &self.admin.config)
            .await
    }
}

fn call_etcd(url: &str, method: &str, request: &Value) -> Result<Value> {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    let agent = config
        .timeout_global(Some(wait::PATIENCE))
        .build()
        .new_agent();
    let (status, reply) = agent
        .post(format!("{url}/v3/kv/{method}"))
        .send(request.to_string())
        .and_then(|mut reply| Ok((reply.status(), reply.body_mut().read_to_string()?)))
        .map_err(|cause| Error::Compact(cause.to_string()))?;
    match serde_json::from_str(&reply) {
        Ok(value) if status.is_success() => Ok(value),
        _ => Err(Error::Compact(format!("{status}: {reply}"))),
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    fs::set_permissions(to, fs::metadata(from)?.permissions())?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

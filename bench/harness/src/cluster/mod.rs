//! The cluster under the benchmark: one of our own, or the user's.

mod etcd;
mod observe;
mod survey;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{AsyncBufReadExt, StreamExt};
use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use trimtab_contender::Session;
use trimtab_contender::protocol::Kind;
use trimtab_testkit::ControlPlane;

use crate::process::PATIENCE;
pub(crate) use etcd::Etcd;
pub(crate) use survey::{Entry, Survey};

pub(crate) struct Cluster {
    client: kube::Client,
    kubeconfig: PathBuf,
    plane: Option<ControlPlane>,
}

impl Cluster {
    /// Starts a control plane, whose data stays in `dir` if there is one.
    pub(crate) async fn start(dir: Option<PathBuf>) -> Result<Self> {
        let cluster = Self::start_on_any_etcd(dir).await?;
        cluster.require_streaming_lists().await
    }

    pub(crate) async fn start_on_any_etcd(dir: Option<PathBuf>) -> Result<Self> {
        let mut builder = ControlPlane::builder()
            .etcd_flag("--quota-backend-bytes=8589934592")
            .etcd_flag("--unsafe-no-fsync=true")
            // Otherwise etcd keeps the last 100,000 writes in memory.
            .etcd_flag("--snapshot-count=5000")
            // Pods get their service account's token volume, as in a real cluster.
            .api_server_flag("--disable-admission-plugins=");
        if let Some(dir) = dir {
            builder = builder.dir(dir);
        }
        let plane = builder.start().await?;
        Ok(Self {
            client: plane.client(),
            kubeconfig: plane.kubeconfig_path().to_owned(),
            plane: Some(plane),
        })
    }

    /// Uses a cluster that is already filled.
    pub(crate) async fn connect(kubeconfig: &Path) -> Result<Self> {
        let cluster = Self {
            client: Session::read_config(kubeconfig).await?.try_into()?,
            kubeconfig: kubeconfig.to_owned(),
            plane: None,
        };
        cluster.require_streaming_lists().await
    }

    /// Stops the servers in good order, so that kept data is whole.
    pub(crate) async fn stop(self) {
        if let Some(plane) = self.plane {
            plane.stop().await;
        }
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub(crate) fn plane(&self) -> Result<&ControlPlane> {
        let plane = self.plane.as_ref();
        plane.context("the benchmark writes only to a control plane that it started")
    }

    pub(crate) async fn version(&self) -> Result<String> {
        Ok(self.client.apiserver_version().await?.git_version)
    }

    pub(crate) async fn get(&self, path: &str) -> Result<String> {
        let request = http::Request::get(path).body(Vec::new())?;
        let reply = self.client.request_text(request).await;
        reply.with_context(|| format!("GET {path}"))
    }

    /// Sends JSON to our own control plane. A `PATCH` is a strategic merge.
    pub(crate) async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let media = match method {
            Method::PATCH => "application/strategic-merge-patch+json",
            _ => "application/json",
        };
        self.send(method, media, path, body).await
    }

    /// Sends a merge patch, which custom resources take too.
    pub(crate) async fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, "application/merge-patch+json", path, patch)
            .await
    }

    async fn send(&self, method: Method, media: &str, path: &str, body: &Value) -> Result<Value> {
        self.plane()?;
        let request = http::Request::builder().method(&method).uri(path);
        let request = request.header(CONTENT_TYPE, media);
        let reply = self
            .client
            .request(request.body(serde_json::to_vec(body)?)?);
        reply.await.with_context(|| format!("{method} {path}"))
    }

    /// Waits until the API server's watch cache is up and has reached an etcd revision.
    pub(crate) async fn wait_for_watch_cache(&self, kind: Kind, revision: u64) -> Result<()> {
        let path = format!(
            "{}?resourceVersion=0&fieldSelector=metadata.name=-",
            kind.path()
        );
        let deadline = Instant::now() + PATIENCE;
        loop {
            let outcome = self.get(&path).await.and_then(|text| {
                let list: Value = serde_json::from_str(&text)?;
                let reached = list["metadata"]["resourceVersion"]
                    .as_str()
                    .unwrap_or_default();
                ensure!(
                    reached.parse::<u64>()? >= revision,
                    "the watch cache is stuck at {reached}"
                );
                Ok(())
            });
            if outcome.is_ok() || Instant::now() > deadline {
                return outcome;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Without streaming lists the peers would fall back or hang, which is no fair comparison.
    async fn require_streaming_lists(self) -> Result<Self> {
        let mut refusal = String::new();
        // A new API server takes a moment to find out what its etcd can do.
        for _ in 0..20 {
            match self.first_streamed_event().await {
                Ok(event) if event["type"] != "ERROR" => return Ok(self),
                Ok(event) => refusal = event["object"]["message"].to_string(),
                Err(error) => refusal = format!("{error:#}"),
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        bail!(
            "the API server cannot stream lists: {refusal}\n\
             It takes Kubernetes 1.34 and etcd 3.5.13, or later ones. \
             Set TEST_ASSET_ETCD to the path of such an etcd."
        )
    }

    async fn first_streamed_event(&self) -> Result<Value> {
        let path = "/api/v1/namespaces/default/pods?watch=true&sendInitialEvents=true\
                    &resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=30";
        let request = http::Request::get(path).body(Vec::new())?;
        let mut lines = std::pin::pin!(self.client.request_stream(request).await?.lines());
        let line = lines.next().await.context("the watch was empty")??;
        Ok(serde_json::from_str(&line)?)
    }
}

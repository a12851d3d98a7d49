//! The custom resources, and what the server shows of an operator's work on them.

use std::collections::HashSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::fleet::{create_namespace, namespace, namespaces};

pub(super) const APPS: &str = "/apis/example.com/v1";
pub(super) const CORE: &str = "/api/v1";
pub(super) const WORKLOADS: &str = "/apis/apps/v1";
const DEFINITION: &str = include_str!("../../../../examples/webapp/crd.yaml");
/// Lets the status and the event of one edit be written before the next.
const BETWEEN_EDITS: Duration = Duration::from_millis(10);

pub(super) struct Apps<'a> {
    cluster: &'a Cluster,
    count: usize,
}

pub(super) fn web_app(name: &str) -> Value {
    let settings = json!({ "LOG_LEVEL": "info", "REGION": "north", "SITE": name });
    json!({
        "apiVersion": "example.com/v1", "kind": "WebApp", "metadata": { "name": name },
        "spec": { "image": "example.com/app:0", "replicas": 2, "secret": name, "settings": settings },
    })
}

pub(super) fn secret(name: &str) -> Value {
    let token = format!("{name:x<64}");
    json!({ "metadata": { "name": name }, "stringData": { "USER": name, "TOKEN": token } })
}

impl<'a> Apps<'a> {
    pub(super) async fn define(cluster: &'a Cluster, count: usize) -> Result<Self> {
        cluster.plane()?.apply_yaml("default", DEFINITION).await?;
        Ok(Self { cluster, count })
    }

    fn collection(&self, api: &str, plural: &str, number: usize) -> String {
        let namespace = namespace(number % namespaces(self.count));
        format!("{api}/namespaces/{namespace}/{plural}")
    }

    /// Creates the WebApps, each with a Secret of its own.
    pub(super) async fn create(&self) -> Result<()> {
        for number in 0..namespaces(self.count) {
            create_namespace(self.cluster, &namespace(number)).await?;
        }
        let create = async |number| {
            let name = format!("app-{number}");
            for (api, plural, object) in [
                (CORE, "secrets", secret(&name)),
                (APPS, "webapps", web_app(&name)),
            ] {
                let path = self.collection(api, plural, number);
                self.cluster.write(Method::POST, &path, &object).await?;
            }
            Ok(())
        };
        let created = stream::iter(0..self.count).map(create).buffer_unordered(8);
        created.try_collect().await
    }

    /// Opens a watch now. The result ends once every WebApp says that it is rolling out.
    pub(super) async fn until_all_reported(&self) -> Result<impl Future<Output = Result<()>>> {
        let changes = self.cluster.changes(format!("{APPS}/webapps")).await?;
        let count = self.count;
        Ok(async move {
            let (mut changes, mut reported) = (pin!(changes), HashSet::new());
            while reported.len() < count {
                let app = changes.try_next().await?.context("the watch ended")?;
                if app["status"]["conditions"][0]["reason"] == "RollingOut" {
                    reported.insert(app["metadata"]["uid"].to_string());
                }
            }
            Ok(())
        })
    }

    /// The seconds from sending each new image until a watch shows it in the Deployment.
    pub(super) async fn time_edits(&self, edits: usize) -> Result<Vec<f64>> {
        let changes = self.cluster.changes(format!("{WORKLOADS}/deployments"));
        let (mut changes, mut latencies) = (pin!(changes.await?), Vec::new());
        for edit in 1..=edits {
            let (number, image) = (edit % self.count, format!("example.com/app:{edit}"));
            let path = format!("{}/app-{number}", self.collection(APPS, "webapps", number));
            let patch = json!({ "spec": { "image": image } });
            let sent = Instant::now();
            self.cluster.merge(&path, &patch).await?;
            loop {
                let deployment = changes.try_next().await?.context("the watch ended")?;
                if deployment["spec"]["template"]["spec"]["containers"][0]["image"] == image {
                    break;
                }
            }
            latencies.push(sent.elapsed().as_secs_f64());
            tokio::time::sleep(BETWEEN_EDITS).await;
        }
        Ok(latencies)
    }

    /// Every child, without what differs between control planes.
    pub(super) async fn children(&self) -> Result<Vec<Value>> {
        let mut children = Vec::new();
        for (api, plural) in [
            (CORE, "configmaps"),
            (CORE, "services"),
            (WORKLOADS, "deployments"),
        ] {
            let list = self.cluster.read(&format!("{api}/{plural}")).await?;
            let all = list["items"].as_array().into_iter().flatten();
            let owned: Vec<_> = all.filter_map(essence).collect();
            let (made, wanted) = (owned.len(), self.count);
            ensure!(
                made == wanted,
                "there are {made} owned {plural}, not {wanted}"
            );
            children.extend(owned);
        }
        Ok(children)
    }
}

/// `None` for an object without an owner.
fn essence(child: &Value) -> Option<Value> {
    let metadata = &child["metadata"];
    let owner = metadata["ownerReferences"].get(0)?;
    let mut spec = child["spec"].clone();
    json_patch::merge(&mut spec, &json!({ "clusterIP": null, "clusterIPs": null }));
    Some(json!({
        "namespace": metadata["namespace"], "name": metadata["name"], "labels": metadata["labels"],
        "owner": [owner["kind"], owner["name"], owner["controller"]],
        "spec": spec, "data": child["data"],
    }))
}

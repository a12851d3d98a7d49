//! What the API server shows of others' work: changes, and its own counts of requests.

use anyhow::{Context, Result, ensure};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use serde_json::Value;

use super::Cluster;

/// The resources whose requests are counted. An API server at rest writes none of them.
const COUNTED: [&str; 6] = [
    "webapps",
    "deployments",
    "services",
    "configmaps",
    "secrets",
    "events",
];

impl Cluster {
    pub(crate) async fn read(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get(path).await?)?)
    }

    /// Each state that an object of a collection takes from now on.
    pub(crate) async fn changes(
        &self,
        collection: String,
    ) -> Result<impl Stream<Item = Result<Value>> + use<>> {
        let list = self.read(&format!("{collection}?limit=1")).await?;
        let now = list["metadata"]["resourceVersion"].as_str();
        let now = now.context("a list has no resourceVersion")?;
        let request = http::Request::get(format!("{collection}?watch=true&resourceVersion={now}"));
        let events = self
            .client
            .request_stream(request.body(Vec::new())?)
            .await?;
        Ok(events.lines().map(|line| {
            let mut event: Value = serde_json::from_str(&line?)?;
            ensure!(event["type"] != "ERROR", "a watch failed: {event}");
            Ok(event["object"].take())
        }))
    }

    /// How many requests with these verbs the server has answered, refused ones included.
    pub(crate) async fn requests(&self, verbs: &[&str]) -> Result<f64> {
        self.sum("apiserver_request_total{", &COUNTED, verbs).await
    }

    /// How many watches of a resource are open.
    pub(crate) async fn watches(&self, resource: &str) -> Result<f64> {
        self.sum("apiserver_longrunning_requests{", &[resource], &["WATCH"])
            .await
    }

    async fn sum(&self, family: &str, resources: &[&str], verbs: &[&str]) -> Result<f64> {
        let has = |line: &str, label, values: &[&str]| {
            values
                .iter()
                .any(|value| line.contains(&format!(",{label}=\"{value}\"")))
        };
        let metrics = self.get("/metrics").await?;
        let series = metrics.lines().filter(|line| {
            line.starts_with(family) && has(line, "resource", resources) && has(line, "verb", verbs)
        });
        let mut values = series.filter_map(|line| line.rsplit(' ').next());
        values.try_fold(0.0, |sum, value| Ok(sum + value.parse::<f64>()?))
    }
}

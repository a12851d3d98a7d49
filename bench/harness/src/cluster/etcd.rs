//! Writes straight into our control plane's etcd, which spares the API server's admission and
//! field management: nearly all the cost of loading.

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use trimtab_testkit::ControlPlane;

pub(crate) struct Etcd {
    client: Client<HttpConnector, Full<Bytes>>,
    url: String,
}

impl Etcd {
    pub(crate) fn of(plane: &ControlPlane) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new()).build(connector);
        let url = plane.etcd_url();
        Self { client, url }
    }

    /// Stores values under keys. There are no transactions, so each gets its own revision.
    /// Returns the highest.
    pub(crate) async fn put(
        &self,
        items: impl IntoIterator<Item = (String, String)>,
    ) -> Result<u64> {
        let requests = items.into_iter().map(|(key, value)| {
            let [key, value] = [key, value].map(|text| BASE64_STANDARD.encode(text));
            self.call("put", json!({ "key": key, "value": value }))
        });
        let replies = stream::iter(requests).buffer_unordered(16);
        let highest = async |so_far: u64, reply: Value| {
            let revision = reply["header"]["revision"].as_str().unwrap_or_default();
            Ok(so_far.max(revision.parse()?))
        };
        replies.try_fold(0, highest).await
    }

    pub(crate) async fn contains(&self, key: &str) -> Result<bool> {
        let request = json!({ "key": BASE64_STANDARD.encode(key) });
        Ok(self.call("range", request).await?.get("kvs").is_some())
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<()> {
        let request = json!({ "key": BASE64_STANDARD.encode(key) });
        self.call("deleterange", request).await.map(drop)
    }

    async fn call(&self, method: &str, body: Value) -> Result<Value> {
        let url = format!("{}/v3/kv/{method}", self.url);
        let request = http::Request::post(url).body(body.to_string().into())?;
        let (head, body) = self.client.request(request).await?.into_parts();
        let reply: Value = serde_json::from_slice(&body.collect().await?.to_bytes())?;
        ensure!(head.status.is_success(), "etcd refused a {method}: {reply}");
        Ok(reply)
    }
}

//! Every state that the server had, taken from etcd so that no fault of the API server hides one.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{AsyncBufReadExt, TryStreamExt};
use parking_lot::{RwLock, RwLockReadGuard};
use serde_json::{Value, json};
use trimtab_testkit::eventually_within;

use crate::{
    cluster::{PATIENCE, insist},
    world::{GROUP, Item, Question},
};

#[derive(Clone)]
pub(crate) struct Ledger {
    etcd: kube::Client,
    pages: Arc<RwLock<Pages>>,
}

#[derive(Default)]
pub(crate) struct Pages {
    pub(crate) revision: u64,
    /// By `plural/namespace/name`, oldest first.
    histories: BTreeMap<String, Vec<Entry>>,
}

pub(crate) struct Entry {
    pub(crate) revision: u64,
    /// `None` is a deletion.
    pub(crate) item: Option<Item>,
    /// The server had it by then.
    pub(crate) heard: Instant,
}

impl Ledger {
    pub(crate) async fn follow(etcd_url: &str) -> Self {
        let mut config = kube::Config::new(etcd_url.parse().unwrap());
        config.read_timeout = None;
        let ledger = Self {
            etcd: config.try_into().unwrap(),
            pages: Arc::default(),
        };
        let start = ledger.current_revision().await;
        let all = json!({ "key": "AA==", "range_end": "AA==", "start_revision": start });
        let request = post("watch", &json!({ "create_request": all }));
        let (etcd, pages) = (ledger.etcd.clone(), ledger.pages.clone());
        tokio::spawn(async move {
            let mut lines = Box::pin(etcd.request_stream(request).await.unwrap().lines());
            // It breaks when the servers stop. Any sooner, and `catch_up` fails.
            while let Ok(Some(line)) = lines.try_next().await {
                let reply: Value = serde_json::from_str(&line).unwrap();
                assert!(reply["result"]["canceled"].is_null(), "etcd says {reply}");
                let events = reply["result"]["events"].as_array().into_iter().flatten();
                let mut pages = pages.write();
                events.for_each(|event| pages.enter(event));
            }
        });
        ledger
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Pages> {
        self.pages.read()
    }

    /// Waits until everything written so far has been entered.
    pub(crate) async fn catch_up(&self) {
        let wanted = self.current_revision().await;
        let reached = || async { self.read().revision };
        eventually_within(PATIENCE, "etcd is heard", reached, |it| *it >= wanted).await;
    }

    /// Keeps the states as of `revision` and later, so that a long run's memory stays level.
    pub(crate) fn forget_before(&self, revision: u64) {
        for history in self.pages.write().histories.values_mut() {
            history.drain(..position_as_of(history, revision).unwrap_or(0));
            history.shrink_to_fit();
        }
    }

    async fn current_revision(&self) -> u64 {
        let ask = || {
            self.etcd
                .request(post("kv/range", &json!({ "key": "AA==" })))
        };
        let reply: Value = insist("a read of etcd", ask).await;
        number(&reply["header"]["revision"])
    }
}

impl Pages {
    fn enter(&mut self, event: &Value) {
        let bytes = |field: &str| BASE64_STANDARD.decode(event["kv"][field].as_str().unwrap());
        self.revision = number(&event["kv"]["mod_revision"]);
        let path = String::from_utf8(bytes("key").unwrap()).unwrap();
        let path = path
            .replace("/registry/", "")
            .replace(&format!("{GROUP}/"), "");
        let plural = path.split('/').next().unwrap();
        if !["configmaps", "secrets", "widgets", "leases"].contains(&plural) {
            return;
        }
        let item = (event["type"] != "DELETE").then(|| {
            let mut item: Item = serde_json::from_slice(&bytes("value").unwrap()).unwrap();
            item.metadata.resource_version = self.revision.to_string();
            item
        });
        self.histories.entry(path).or_default().push(Entry {
            revision: self.revision,
            item,
            heard: Instant::now(),
        });
    }

    pub(crate) fn history(&self, path: impl ToString) -> &[Entry] {
        self.histories.get(&path.to_string()).map_or(&[], |it| it)
    }

    /// The state as of `revision`, then each later one, with the revision from which it held.
    pub(crate) fn since(
        &self,
        path: impl ToString,
        revision: u64,
    ) -> impl Iterator<Item = (u64, Option<&Item>)> {
        let history = self.history(path);
        let start = position_as_of(history, revision);
        let unborn = start.is_none().then_some((0, None));
        let entries = history[start.unwrap_or(0)..].iter();
        unborn
            .into_iter()
            .chain(entries.map(|it| (it.revision, it.item.as_ref())))
    }

    pub(crate) fn latest(&self, path: impl ToString) -> Option<&Item> {
        self.history(path).last()?.item.as_ref()
    }

    pub(crate) fn answer(&self, question: Question) -> Vec<Item> {
        let items = question.keys().filter_map(|key| self.latest(key));
        items.filter(|it| question.matches(it)).cloned().collect()
    }

    /// Each history whose path begins like this, with the rest of that path.
    pub(crate) fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &[Entry])> {
        let all = self.histories.iter();
        all.filter_map(move |(path, history)| Some((path.strip_prefix(prefix)?, &history[..])))
    }
}

fn position_as_of(history: &[Entry], revision: u64) -> Option<usize> {
    let later = history.partition_point(|it| it.revision <= revision);
    later.checked_sub(1)
}

fn post(method: &str, body: &Value) -> http::Request<Vec<u8>> {
    let request = http::Request::post(format!("/v3/{method}"));
    request.body(body.to_string().into_bytes()).unwrap()
}

fn number(text: &Value) -> u64 {
    text.as_str().unwrap().parse().unwrap()
}

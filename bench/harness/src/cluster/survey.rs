//! What the server holds: the source of the queries' parameters and of their right answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use kube::api::ListParams;
use serde::Deserialize;
use trimtab_contender::protocol::{Answer, Filter, Kind, Name, Read};

use super::Cluster;

/// The parts of an object that the queries look at.
#[derive(Deserialize)]
pub(crate) struct Entry {
    metadata: Metadata,
    #[serde(default)]
    spec: Placement,
    #[serde(default)]
    status: Progress,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    resource_version: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Placement {
    #[serde(rename = "nodeName")]
    node: Option<String>,
}

#[derive(Default, Deserialize)]
struct Progress {
    phase: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    metadata: kube::core::ListMeta,
    items: Vec<Entry>,
}

impl Entry {
    pub(crate) fn name(&self) -> Name {
        Name {
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
        }
    }

    pub(crate) fn node(&self) -> Option<&str> {
        self.spec.node.as_deref()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    /// What a read that finds `entries` answers.
    pub(crate) fn answer<'a>(entries: impl IntoIterator<Item = &'a Self>) -> Answer {
        let mut answer = Answer::default();
        for Self { metadata: meta, .. } in entries {
            answer.add([&meta.namespace, &meta.name, &meta.resource_version]);
        }
        answer
    }

    fn matches(&self, filter: &Filter) -> bool {
        match filter {
            Filter::All => true,
            Filter::Node { node } => {
                self.node() == Some(node)
                    && !matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
            }
            Filter::App { namespace, app } => {
                self.metadata.namespace == *namespace && self.label("app") == Some(app)
            }
            Filter::Teams { teams } => {
                teams.iter().any(|team| self.label("team") == Some(team))
                    && self.label("tier") != Some("web")
            }
        }
    }
}

/// Every object of one kind, as the server listed it.
pub(crate) struct Survey {
    pub(crate) entries: Vec<Entry>,
    /// The size of the whole list as JSON.
    pub(crate) json_bytes: usize,
    by_name: HashMap<Name, usize>,
    answers: RefCell<HashMap<Read, Answer>>,
}

impl Survey {
    pub(crate) async fn take(cluster: &Cluster, kind: Kind) -> Result<Self> {
        let (mut entries, mut json_bytes) = (Vec::new(), 0);
        let mut params = ListParams::default().limit(5000);
        loop {
            let request = kube::core::Request::new(kind.path()).list(&params)?;
            let text = cluster.get(&request.uri().to_string()).await?;
            let page: Page = serde_json::from_str(&text)?;
            json_bytes += text.len();
            entries.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Self {
                    by_name: entries.iter().map(Entry::name).zip(0..).collect(),
                    entries,
                    json_bytes,
                    answers: RefCell::default(),
                });
            }
        }
    }

    /// The objects that a read should find.
    pub(crate) fn find(&self, read: &Read) -> Vec<&Entry> {
        match read {
            Read::Get(name) => {
                let position = self.by_name.get(name);
                Vec::from_iter(position.and_then(|&at| self.entries.get(at)))
            }
            Read::List(filter) => self.entries.iter().filter(|e| e.matches(filter)).collect(),
        }
    }

    pub(crate) fn answer(&self, read: &Read) -> Answer {
        let mut answers = self.answers.borrow_mut();
        let known = answers.entry(read.clone());
        *known.or_insert_with(|| Entry::answer(self.find(read)))
    }
}

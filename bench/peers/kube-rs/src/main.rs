//! kube-runtime's reflector store. `tuned` follows kube-rs's optimization guide: it streams its
//! lists and strips `managedFields`.

use std::fmt::Debug;
use std::future::ready;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::core::{Expression, Selector, SelectorExt};
use kube::{Api, Client, Resource, ResourceExt};
use kube_runtime::reflector::{self, ObjectRef, Store};
use kube_runtime::{WatchStreamExt, watcher};
use serde::de::DeserializeOwned;
use trimtab_contender::protocol::{Filter, Kind, Name};
use trimtab_contender::{Reader, Session, Widget};

fn main() -> Result<()> {
    let session = Session::from_args()?;
    match session.kind {
        Kind::Pods => run::<Pod>(&session),
        Kind::Widgets => run::<Widget>(&session),
        Kind::Secrets => run::<Secret>(&session),
    }
}

fn run<K: Cached>(session: &Session) -> Result<()> {
    let reader = session.runtime.block_on(sync::<K>(session))?;
    session.serve(&reader, &reader)
}

async fn sync<K: Cached>(session: &Session) -> Result<Reflected<K>> {
    let (config, strip) = match session.setting.as_str() {
        "default" => (watcher::Config::default(), false),
        "tuned" => (watcher::Config::default().streaming_lists(), true),
        other => bail!("{other:?} is not default or tuned"),
    };
    let api = Api::<K>::all(Client::try_from(session.config.clone())?);
    let (store, writer) = reflector::store();
    let events = watcher(api, config)
        .default_backoff()
        .modify(move |object| {
            if strip {
                object.meta_mut().managed_fields = None;
            }
        })
        .reflect(writer);
    session.runtime.spawn(events.for_each(|_| ready(())));
    store.wait_until_ready().await?;
    Ok(Reflected(store))
}

trait Cached:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
    fn is_active_on(&self, _node: &str) -> bool {
        false
    }
}

impl Cached for Widget {}
impl Cached for Secret {}
impl Cached for Pod {
    fn is_active_on(&self, node: &str) -> bool {
        let phase = || self.status.as_ref()?.phase.as_deref();
        self.spec
            .as_ref()
            .and_then(|spec| spec.node_name.as_deref())
            == Some(node)
            && !matches!(phase(), Some("Succeeded" | "Failed"))
    }
}

struct Reflected<K: Cached>(Store<K>);

enum Query {
    All,
    Node(String),
    Within(String, Selector),
    Labels(Selector),
}

impl<K: Cached> Reader for Reflected<K> {
    type Handle = Arc<K>;
    type Key = ObjectRef<K>;
    type Query = Query;

    fn key(&self, name: &Name) -> ObjectRef<K> {
        ObjectRef::new(&name.name).within(&name.namespace)
    }

    fn query(&self, filter: &Filter) -> Result<Query> {
        Ok(match filter.clone() {
            Filter::All => Query::All,
            Filter::Node { node } => Query::Node(node),
            Filter::App { namespace, app } => {
                Query::Within(namespace, Expression::Equal("app".into(), app).into())
            }
            Filter::Teams { teams } => Query::Labels(Selector::from_iter([
                Expression::In("team".into(), teams.into()),
                Expression::NotEqual("tier".into(), "web".into()),
            ])),
        })
    }

    async fn get(&self, key: &ObjectRef<K>) -> Result<Option<Arc<K>>> {
        Ok(self.0.get(key))
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<K>>> {
        Ok(match query {
            Query::All => self.0.state(),
            Query::Node(node) => self.0.state_filter(|object| object.is_active_on(node)),
            Query::Within(namespace, selector) => self.0.state_filter(|object| {
                object.meta().namespace.as_ref() == Some(namespace)
                    && selector.matches(object.labels())
            }),
            Query::Labels(selector) => self.0.state_filter_selector(selector),
        })
    }

    fn identity(object: &Arc<K>) -> [impl AsRef<str>; 3] {
        let meta = object.meta();
        [&meta.namespace, &meta.name, &meta.resource_version]
            .map(|part| part.as_deref().unwrap_or_default())
    }
}

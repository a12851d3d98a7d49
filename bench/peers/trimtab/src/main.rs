//! trimtab with default settings, through its public API.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Pod, Secret};
use trimtab::{Client, Object, Objects, Query, Typed, View};
use trimtab_contender::protocol::{Filter, Kind, Name};
use trimtab_contender::{Decodes, Reader, Session, SlimPod, Widget};

fn main() -> Result<()> {
    let session = Session::from_args()?;
    match session.kind {
        Kind::Pods => run::<Pod>(&session),
        Kind::Widgets => run::<Widget>(&session),
        Kind::Secrets => run::<Secret>(&session),
    }
}

fn run<K: Typed>(session: &Session) -> Result<()> {
    let client = session.runtime.block_on(async {
        let client = Client::new(session.config.clone())?;
        client.of::<K>().count(&Query::new()).await?;
        anyhow::Ok(client)
    })?;
    let objects = client.of::<K>();
    let slim = Cached(objects.view::<SlimPod>(), client.clone());
    session.serve(&Cached(objects, client), &slim)
}

struct Cached<K>(Objects<K>, Client);

impl<K: View> Reader for Cached<K> {
    type Handle = Object<K>;
    type Key = Name;
    type Query = Query;

    fn key(&self, name: &Name) -> Name {
        name.clone()
    }

    fn query(&self, filter: &Filter) -> Result<Query> {
        let query = Query::new();
        Ok(match filter {
            Filter::All => query,
            Filter::Node { node } => query
                .field_eq("spec.nodeName", node)
                .fields("status.phase!=Succeeded,status.phase!=Failed")?,
            Filter::App { namespace, app } => query.namespace(namespace).label_eq("app", app),
            Filter::Teams { teams } => query.label_in("team", teams).label_ne("tier", "web"),
        })
    }

    async fn get(&self, key: &Name) -> Result<Option<Object<K>>> {
        Ok(self.0.find((&key.namespace, &key.name)).await?)
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object<K>>> {
        Ok(self.0.list(query).await?)
    }

    fn identity(object: &Object<K>) -> [impl AsRef<str>; 3] {
        [object.namespace(), object.name(), object.resource_version()]
    }

    fn decode(object: &Object<K>) -> Result<()> {
        std::hint::black_box(object.decode()?);
        Ok(())
    }

    fn decodes(&self) -> Option<Decodes> {
        let stats = self.1.cache().decode_stats();
        Some(Decodes {
            hits: stats.hits,
            misses: stats.misses,
        })
    }
}

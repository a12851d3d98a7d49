//! The objects that the run plays with, and the questions that it asks about them.

use std::{collections::BTreeMap, fmt};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use trimtab::{Client, Kind, Object, Objects, Query};

pub(crate) const GROUP: &str = "chaos.trimtab.test";
pub(crate) const NAMESPACES: [&str; 2] = ["a", "b"];
/// More than get a watch each.
pub(crate) const NAMES: [&str; 5] = ["n0", "n1", "n2", "n3", "n4"];
/// No writer touches it, so an answer that lacks it is incomplete.
pub(crate) const ANCHOR: &str = "anchor";
/// A scoped cache keeps the first two.
pub(crate) const COLOURS: [&str; 3] = ["red", "green", "blue"];
/// Valid base64, like the tokens, so that a Secret has the same shape as the other kinds.
pub(crate) const SIZES: [&str; 2] = ["tiny", "huge"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    ConfigMap,
    /// Its rights come and go.
    Secret,
    /// Its definition comes and goes.
    Widget,
}

impl Sort {
    pub(crate) const ALL: [Self; 3] = [Self::ConfigMap, Self::Secret, Self::Widget];

    pub(crate) fn kind(self) -> Kind {
        let group = if self == Self::Widget { GROUP } else { "" };
        Kind::new(group, "v1", format!("{self:?}"))
    }

    pub(crate) fn plural(self) -> String {
        format!("{self:?}s").to_lowercase()
    }

    pub(crate) fn objects(self, client: &Client) -> Objects<Item> {
        client.dynamic(self.kind()).view()
    }

    pub(crate) fn keys(self) -> impl Iterator<Item = Key> {
        NAMESPACES.into_iter().flat_map(move |namespace| {
            let names = [ANCHOR].into_iter().chain(NAMES);
            names.map(move |name| self.key(namespace, name))
        })
    }

    pub(crate) fn key(self, namespace: &'static str, name: &'static str) -> Key {
        Key {
            sort: self,
            namespace,
            name,
        }
    }

    pub(crate) fn any_key(self, rng: &mut Rng) -> Key {
        self.key(pick(rng, &NAMESPACES), pick(rng, &NAMES))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) sort: Sort,
    pub(crate) namespace: &'static str,
    pub(crate) name: &'static str,
}

impl Key {
    pub(crate) fn body(self, colour: &str, size: &str, token: &str) -> Value {
        json!({
            "apiVersion": self.sort.kind().api_version(), "kind": self.sort.kind().kind,
            "metadata": { "namespace": self.namespace, "name": self.name, "labels": { "colour": colour } },
            "data": { "size": size, "token": token },
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.sort.plural(), self.namespace, self.name)
    }
}

/// An object, from the cache or from etcd.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Item {
    pub(crate) metadata: Meta,
    #[serde(default)]
    pub(crate) data: BTreeMap<String, String>,
    /// Only a Lease has one.
    #[serde(default)]
    pub(crate) spec: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    pub(crate) labels: BTreeMap<String, String>,
}

impl Item {
    pub(crate) fn of(object: &Object<Self>) -> Self {
        Self::clone(&object.decode().unwrap())
    }

    pub(crate) fn revision(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap()
    }

    pub(crate) fn is(&self, key: Key) -> bool {
        self.metadata.namespace == key.namespace && self.metadata.name == key.name
    }

    fn colour(&self) -> &str {
        self.metadata.labels.get("colour").map_or("", |it| it)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Meta { name, uid, .. } = &self.metadata;
        let (revision, colour) = (self.revision(), self.colour());
        write!(f, "{name}@{revision} {uid:.4} {colour} {:?}", self.data)
    }
}

/// A get or a list, with a matcher that shares no code with the product's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Question {
    pub(crate) sort: Sort,
    pub(crate) namespace: Option<&'static str>,
    /// With a name, it is a get.
    pub(crate) name: Option<&'static str>,
    pub(crate) colours: Option<&'static [&'static str]>,
    pub(crate) size: Option<&'static str>,
}

impl Question {
    pub(crate) fn all(sort: Sort) -> Self {
        Self {
            sort,
            namespace: None,
            name: None,
            colours: None,
            size: None,
        }
    }

    pub(crate) fn get(key: Key) -> Self {
        Self {
            namespace: Some(key.namespace),
            name: Some(key.name),
            ..Self::all(key.sort)
        }
    }

    pub(crate) fn query(&self) -> Query {
        let mut query = match self.namespace {
            Some(namespace) => Query::new().namespace(namespace),
            // This leaves out the server's and the operator's own objects.
            None => Query::new().label_exists("colour"),
        };
        query = self.name.into_iter().fold(query, Query::named);
        if let Some(colours) = self.colours {
            let each = colours
                .iter()
                .map(|it| query.clone().label_eq("colour", *it));
            query = each.fold(Query::nothing(), Query::or);
        }
        match self.size {
            Some(size) => query.field_eq("data.size", size),
            None => query,
        }
    }

    pub(crate) fn keys(self) -> impl Iterator<Item = Key> {
        self.sort.keys().filter(move |key| {
            self.namespace.is_none_or(|it| it == key.namespace)
                && self.name.is_none_or(|it| it == key.name)
        })
    }

    pub(crate) fn matches(&self, item: &Item) -> bool {
        self.colours.is_none_or(|all| all.contains(&item.colour()))
            && self.size.is_none_or(|size| item.data["size"] == size)
    }

    pub(crate) async fn ask(&self, client: &Client) -> trimtab::Result<Vec<Item>> {
        let objects = self.sort.objects(client);
        let found = match self.namespace.zip(self.name) {
            Some(name) if self.colours.is_none() => Vec::from_iter(objects.find(name).await?),
            _ => objects.list(&self.query()).await?,
        };
        Ok(found.iter().map(Item::of).collect())
    }
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

//! Reading, writing and watching the lock's object.

use std::{convert::Infallible, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use trimtab_store::wire::ManagedFields;

use super::{Lock, LockRecord};
use crate::api::{self, Api, Backoff, Request, Selection, Selectors, Verb, WatchEvent, WatchFrom};

/// The lock's object as the server last gave it.
#[derive(Clone)]
pub(super) struct Stored {
    object: Value,
    pub(super) record: Option<LockRecord>,
}

impl Stored {
    pub(super) fn holder(&self) -> Option<&str> {
        self.record.as_ref().map(|record| record.holder.as_str())
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Api(#[from] api::Error),
    #[error("the server's copy of the lock is not a JSON object")]
    Unreadable,
}

impl Failure {
    /// Someone else wrote the object since it was read.
    pub(super) fn is_lost_race(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_conflict() || error.is_already_exists())
    }

    /// The object was written or deleted since it was read.
    pub(super) fn is_stale(&self) -> bool {
        self.is_lost_race() || matches!(self, Self::Api(error) if error.is_not_found())
    }
}

pub(super) struct Slot {
    pub(super) api: Api,
    pub(super) lock: Arc<dyn Lock>,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) request_deadline: Duration,
    /// Where a watch can start.
    pub(super) latest: watch::Sender<Option<Stored>>,
    /// Signalled when the watch sees the holder change.
    pub(super) holder_changed: Notify,
}

impl Slot {
    pub(super) async fn read(&self) -> Result<Option<Stored>, Failure> {
        match self.send(self.request(Verb::Get).await?).await {
            Err(Failure::Api(error)) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Stores the record, provided that the object is still as in `over`.
    pub(super) async fn write(
        &self,
        record: &LockRecord,
        over: Option<&Stored>,
    ) -> Result<Stored, Failure> {
        let (verb, mut object) = match over {
            Some(stored) => (Verb::Update, stored.object.clone()),
            None => (Verb::Create, self.blank()),
        };
        json_patch::merge(&mut object, &self.lock.patch(record));
        let request = self.request(verb).await?;
        self.send(request.body("application/json", object.to_string().into_bytes()))
            .await
    }

    fn blank(&self) -> Value {
        let kind = self.lock.kind();
        json!({ "apiVersion": kind.api_version(), "kind": kind.kind, "metadata": { "name": self.name } })
    }

    async fn request(&self, verb: Verb) -> api::Result<Request> {
        let resource = self.api.resource(&self.lock.kind()).await?;
        let request = Request::new(verb, &resource)
            .namespace(Some(&self.namespace))
            .name(&self.name);
        Ok(request.once().unqueued().deadline(self.request_deadline))
    }

    async fn send(&self, request: Request) -> Result<Stored, Failure> {
        let reply = self.api.send(request).await?;
        let object = serde_json::from_slice(&reply.body)
            .ok()
            .filter(Value::is_object);
        let object = object.ok_or(Failure::Unreadable)?;
        let stored = Stored {
            record: self.lock.read(&object),
            object,
        };
        self.latest.send_replace(Some(stored.clone()));
        Ok(stored)
    }

    /// Keeps a watch open. It only prompts a read, so a late or refused one costs time, never safety.
    pub(super) async fn follow(&self) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        let mut latest = self.latest.subscribe();
        loop {
            let start = latest
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|stored| stored.clone());
            if let Some(start) = start
                && let Err(error) = self.watch(start, &mut backoff).await
            {
                tracing::debug!(%error, "the watch on the leader's lock failed; polling meanwhile");
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }

    async fn watch(&self, start: Stored, backoff: &mut Backoff) -> api::Result<()> {
        let kind = self.lock.kind();
        let selectors = Selectors {
            namespace: Some(self.namespace.clone()),
            fields: format!("metadata.name={}", self.name),
            ..Selectors::default()
        };
        let selection = Selection::new(&self.api.resource(&kind).await?, selectors);
        let version = start.object["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default();
        let mut watch = self
            .api
            .watch(&selection, WatchFrom::After(version.to_owned()))
            .await?;
        let mut holder = start.record.map(|record| record.holder);
        while let Some(event) = watch.next().await? {
            backoff.reset();
            let object = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    object.decode(&kind, ManagedFields::Skip).ok()
                }
                WatchEvent::Deleted(_) => None,
                WatchEvent::Bookmark { .. } => continue,
            };
            let now = object
                .and_then(|object| self.lock.read(&object))
                .map(|record| record.holder);
            if now != holder {
                holder = now;
                self.holder_changed.notify_one();
            }
        }
        Ok(())
    }
}

//! Carrying decisions out. They were made from the cache, so each is checked against the server.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::json;
use trimtab::{Client, Decoded, Object, Objects, client::Patch};

use super::{Decision, FIELD_MANAGER, Objection, Owned, Owner, ancestors};
use crate::{application::Application, kinds::Kinds, survey::Item};

/// Tries to take a reference back from an object that others keep changing.
const UNDO_ATTEMPTS: usize = 5;

pub(crate) struct Writer<'a> {
    owner: Owner,
    kinds: &'a Kinds,
    live: Client,
    ancestors: Option<Result<HashSet<String>, String>>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(application: &Application, kinds: &'a Kinds, client: &Client) -> Self {
        Self {
            owner: Owner::new(application),
            kinds,
            live: client.untracked().live().field_manager(FIELD_MANAGER),
            ancestors: None,
        }
    }

    /// Adopts and releases, and leaves in each item how that went. Returns `false`, having
    /// stopped, if the Application turns out to have changed or gone.
    pub(crate) async fn carry_out(mut self, items: &mut [Item]) -> Result<bool> {
        let changes: Vec<_> = items.iter_mut().filter(|item| item.is_pending()).collect();
        if changes.is_empty() {
            return Ok(true);
        }
        let mut current = self.current().await?;
        for item in changes {
            let Some(application) = current.as_ref().filter(|it| Owner::new(it) == self.owner)
            else {
                return Ok(false);
            };
            let is_adoption = item.decision == Decision::Adopt;
            let outcome = match self.review(application, item).await {
                Ok(()) if item.is_pending() => self.write(item).await,
                Ok(()) => continue,
                Err(error) => Err(error),
            };
            item.failure = outcome.err().map(|error| format!("{error:#}"));
            current = self.current().await?;
            // Even a write that failed may have been stored.
            if is_adoption && current.is_none() {
                self.undo(&item.object).await?;
            }
        }
        Ok(current.is_some())
    }

    /// Makes the checks that need the server, and changes the item's decision if one fails.
    pub(crate) async fn review(
        &mut self,
        application: &Application,
        item: &mut Item,
    ) -> Result<()> {
        match item.decision {
            Decision::Adopt => {
                let ancestors = match self.ancestors.take() {
                    Some(known) => known,
                    None => (ancestors::of(&application.metadata, self.kinds, &self.live).await)
                        .map_err(|error| format!("cannot rule out a cycle of owners: {error}")),
                };
                let ancestors = self.ancestors.insert(ancestors).as_ref();
                if ancestors
                    .map_err(|error| anyhow!("{error}"))?
                    .contains(item.object.uid())
                {
                    item.decision = Decision::Leave(Objection::Cycle);
                }
            }
            Decision::Release(objection) if objection != Objection::ClusterScoped => {
                // The cache keeps no field managers.
                let whole = self.objects(&item.object)?.find(&item.object).await?;
                let whole =
                    whole.filter(|it| it.resource_version() == item.object.resource_version());
                if let Some(whole) = whole
                    && !self
                        .owner
                        .made_reference_on(&whole.decode_whole()?.metadata)
                {
                    item.decision = Decision::Keep;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The Application as the server has it, unless it is gone, going or replaced.
    async fn current(&self) -> Result<Option<Decoded<Application>>> {
        let Owner {
            namespace,
            name,
            uid,
            ..
        } = &self.owner;
        let found = self.live.get::<Application>((namespace, name)).await?;
        Ok(found.filter(|it| it.uid() == uid && !it.object().is_terminating()))
    }

    /// An object that has changed meanwhile stays pending, to be decided on again.
    async fn write(&self, item: &mut Item) -> Result<()> {
        let object = item.object.decode()?;
        let (owners, done) = match item.decision {
            Decision::Release(why) => (
                self.owner.removed_from(&object.metadata),
                Decision::Leave(why),
            ),
            _ => (self.owner.added_to(&object.metadata), Decision::Keep),
        };
        if !self.set_owners(&item.object, owners).await? {
            return Ok(());
        }
        let application = format!("{}/{}", self.owner.namespace, self.owner.name);
        match done {
            Decision::Leave(why) => tracing::info!(application, "released {item} ({why})"),
            _ if item.is_volume() => {
                tracing::warn!(
                    application,
                    "adopted {item}; deleting the Application deletes it"
                );
            }
            _ => tracing::info!(application, "adopted {item}"),
        }
        item.decision = done;
        Ok(())
    }

    /// Takes back a reference that was written too late, before the garbage collector acts on it.
    async fn undo(&self, object: &Object<Owned>) -> Result<()> {
        for _ in 0..UNDO_ATTEMPTS {
            let Some(now) = self.objects(object)?.get(object).await? else {
                return Ok(());
            };
            let owners = self.owner.removed_from(&now.metadata);
            if owners == super::references(&now.metadata)
                || self.set_owners(now.object(), owners).await?
            {
                return Ok(());
            }
        }
        None.with_context(|| format!("cannot take a late reference back from {object:?}"))
    }

    /// Returns `false` if the object is no longer in this state.
    async fn set_owners(
        &self,
        object: &Object<Owned>,
        owners: Vec<OwnerReference>,
    ) -> Result<bool> {
        let patch = Patch::Merge(json!({ "metadata": {
            "resourceVersion": object.resource_version(),
            "ownerReferences": owners,
        } }));
        match self.objects(object)?.patch(object, &patch).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn objects(&self, object: &Object<Owned>) -> trimtab::Result<Objects<Owned>> {
        self.kinds.objects(&self.live, object.kind())
    }
}

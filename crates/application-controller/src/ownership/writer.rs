//! Carrying decisions out. They were made from the cache, so each is checked against the server.

use std::collections::HashSet;

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::json;
use trimtab::{Client, Decoded, Object, Objects, client::Patch};

use super::{
    Decision, FIELD_MANAGER, Objection, Owned, Owner, ancestors, reference::looks_like_ours,
};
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
    /// stopped, if the Application or its owners turn out to have changed, or it has gone.
    pub(crate) async fn carry_out(mut self, items: &mut [Item]) -> Result<bool> {
        let changes: Vec<_> = items.iter_mut().filter(|item| item.is_pending()).collect();
        if changes.is_empty() {
            return Ok(true);
        }
        let mut current = self.current().await?;
        for item in changes {
            let Some(application) = &current else {
                return Ok(false);
            };
            let is_adoption = item.decision == Decision::Adopt;
            let review = self.review(application, item).await;
            let is_due = review.is_ok() && item.is_pending();
            let outcome = if is_due {
                self.write(item).await
            } else {
                review
            };
            item.failure = outcome.err().map(|error| format!("{error:#}"));
            if is_due && is_adoption {
                // Even a write that failed may have been stored.
                let confirmed = self.confirm(item).await;
                if !matches!(confirmed, Ok(Some(_))) {
                    self.undo(item).await?;
                }
                current = confirmed?;
            } else if is_due {
                current = self.current().await?;
            }
        }
        Ok(current.is_some())
    }

    /// The Application, if the adoption that was just written is still right. Of two writes that
    /// close a cycle together, the later sees the other here.
    async fn confirm(&mut self, item: &Item) -> Result<Option<Decoded<Application>>> {
        let Some(application) = self.current().await? else {
            return Ok(None);
        };
        self.ancestors = None;
        let is_cycle = self.is_ancestor(&application, item).await?;
        Ok((!is_cycle).then_some(application))
    }

    async fn is_ancestor(&mut self, application: &Application, item: &Item) -> Result<bool> {
        let ancestors = match self.ancestors.take() {
            Some(known) => known,
            None => (ancestors::of(&application.metadata, self.kinds, &self.live).await)
                .map_err(|error| format!("cannot rule out a cycle of owners: {error}")),
        };
        match self.ancestors.insert(ancestors) {
            Ok(uids) => Ok(uids.contains(item.object.uid())),
            Err(error) => bail!("{error}"),
        }
    }

    /// Makes the checks that need the server, and changes the item's decision if one fails.
    pub(crate) async fn review(
        &mut self,
        application: &Application,
        item: &mut Item,
    ) -> Result<()> {
        match item.decision {
            Decision::Adopt if self.is_ancestor(application, item).await? => {
                item.decision = Decision::Leave(Objection::Cycle);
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

    /// The Application as the server has it, unless it is gone or would now decide otherwise.
    async fn current(&self) -> Result<Option<Decoded<Application>>> {
        let Owner {
            namespace, name, ..
        } = &self.owner;
        let found = self.live.get::<Application>((namespace, name)).await?;
        Ok(found.filter(|it| Owner::new(it) == self.owner))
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
        let application = self.owner.to_string();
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
    async fn undo(&self, item: &Item) -> Result<()> {
        let object = &item.object;
        for _ in 0..UNDO_ATTEMPTS {
            let Some(now) = self.objects(object)?.get(object).await? else {
                return Ok(());
            };
            // If the write met a conflict, an installer's reference may be there in its place.
            if !self
                .owner
                .reference_on(&now.metadata)
                .is_some_and(looks_like_ours)
            {
                return Ok(());
            }
            let owners = self.owner.removed_from(&now.metadata);
            if self.set_owners(now.object(), owners).await? {
                let application = self.owner.to_string();
                tracing::info!(application, "released {item} (adoption not confirmed)");
                return Ok(());
            }
        }
        bail!("cannot take a late reference back from {item}")
    }

    /// Returns `false` if the object is no longer in this state.
    async fn set_owners(
        &self,
        object: &Object<Owned>,
        owners: Vec<OwnerReference>,
    ) -> Result<bool> {
        let patch = Patch::Merge(json!({ "metadata": { "ownerReferences": owners } }));
        let patch = patch.if_unchanged(object);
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

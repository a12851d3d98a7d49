//! Deleting the children that are no longer wanted.

use hashbrown::HashSet;
use serde_json::{Value, json};
use trimtab_query::{Kind, Query};
use trimtab_store::{Kept, Metadata, Object, wire::ManagedFields};

use super::{
    fields,
    owner::{self, Ownership},
    witness,
};
use crate::{
    Error, Objects, Result, Typed,
    client::{DeleteOptions, Name, Patch, decode_copy},
    controller::{Context, json::remove},
    kind_of,
};

impl Context {
    /// Deletes the reconciled object's children of `K`'s kind, except those `wanted`. Returns what
    /// it deleted.
    ///
    /// Only what this controller applied for this owner is deleted. It is refused while a watch
    /// that this run read from is broken, and once the owner's spec has moved on, because `wanted`
    /// may then be out of date.
    pub async fn prune<'a, K: Typed>(
        &self,
        wanted: impl IntoIterator<Item: Into<Name<'a>>>,
    ) -> Result<Vec<Object>> {
        let wanted = wanted.into_iter().map(Into::into).collect();
        self.prune_each(vec![(kind_of::<K>(), wanted)]).await
    }

    /// As [`prune`](Self::prune), for several kinds at once. List every kind that the controller
    /// may ever have applied, also those of which none is wanted now.
    pub async fn prune_kinds<V>(
        &self,
        kinds: &[Kind],
        wanted: &[super::Applied<V>],
    ) -> Result<Vec<Object>> {
        let of_kind = |kind: &Kind| {
            let wanted = wanted.iter().filter(|it| it.kind().eq_ignore_version(kind));
            (kind.clone(), wanted.map(Name::from).collect())
        };
        self.prune_each(kinds.iter().map(of_kind).collect()).await
    }

    async fn prune_each(&self, kinds: Vec<(Kind, Vec<Name<'_>>)>) -> Result<Vec<Object>> {
        let owner = self.subject("prune")?;
        let mut unwanted = Vec::new();
        for (kind, wanted) in kinds {
            let objects = self.drift_client().dynamic(kind).view();
            let found = self.unwanted(owner, &objects, wanted).await?;
            unwanted.extend((!found.is_empty()).then_some((objects, found)));
        }
        if unwanted.is_empty() {
            return Ok(Vec::new());
        }
        self.reads().check_watches()?;
        let now = self.owner_now(owner).await?;
        let may_orphan = witness::orphans(self, &now).await? != Some(false);
        if has_moved_on(owner, &now)? || may_orphan {
            let problem = format!(
                "{} has changed since this run began; nothing is pruned",
                owner.key()
            );
            return Err(Error::invalid(owner.kind(), problem));
        }
        let mut deleted = Vec::new();
        for (objects, found) in unwanted {
            deleted.extend(self.delete_children(owner, &objects.view(), found).await?);
        }
        Ok(deleted)
    }

    async fn unwanted(
        &self,
        owner: &Object,
        objects: &Objects<Metadata>,
        wanted: Vec<Name<'_>>,
    ) -> Result<Vec<Object>> {
        let kind = objects.open().await?;
        let key = |name| Ok(objects.qualify(&kind, name)?.to_string());
        let wanted = wanted
            .into_iter()
            .map(key)
            .collect::<Result<HashSet<_>>>()?;
        let referring = Query::new().owned_by(owner.uid());
        let mut children = match (owner.namespace(), kind.resource().namespaced) {
            ("", _) => {
                objects
                    .list(&referring.and(kind.namespaces_query()))
                    .await?
            }
            (namespace, true) => objects.list(&referring.namespace(namespace)).await?,
            (_, false) => Vec::new(),
        };
        if self.owns_by_label(kind.kind()) {
            children.extend(
                objects
                    .list(&labelled(owner).and(kind.namespaces_query()))
                    .await?,
            );
        }
        let mut unwanted = Vec::new();
        children.retain(|child| !wanted.contains(child.key()) && !child.is_terminating());
        for child in children {
            let child = match child.kept().is_some_and(Kept::has_all_metadata) {
                true => Some(child),
                false => objects.complete(child).await?,
            };
            if let Some(child) = child
                && self.is_child(owner, &child)?
            {
                unwanted.push(child);
            }
        }
        Ok(unwanted)
    }

    pub(super) async fn delete_labelled(&self, owner: &Object, kind: &Kind) -> Result<()> {
        let children = self.labelled_children(owner, kind).await?;
        let objects = self.dynamic(kind.clone()).view();
        self.delete_children(owner, &objects, children).await?;
        Ok(())
    }

    /// Takes the owner's label off its children, as the garbage collector does a reference.
    pub(super) async fn orphan_labelled(&self, owner: &Object, kind: &Kind) -> Result<()> {
        let objects = self.dynamic(kind.clone());
        let unlabel = json!({ "metadata": { "labels": { owner::LABEL: null } } });
        for child in self.labelled_children(owner, kind).await? {
            let patch = Patch::Merge(unlabel.clone()).if_unchanged(&child);
            objects.patch(&child, &patch).await?;
        }
        Ok(())
    }

    /// The children that carry the owner's label, as the server has them now.
    async fn labelled_children(&self, owner: &Object, kind: &Kind) -> Result<Vec<Object>> {
        let objects = self.untracked().live().dynamic(kind.clone()).view();
        let listed = match objects.list(&labelled(owner)).await {
            // Under namespaced rights, children can only be in the namespaces that are cached.
            Err(error) if error.is_forbidden() => {
                objects
                    .list(&labelled(owner).and(objects.open().await?.namespaces_query()))
                    .await
            }
            listed => listed,
        };
        let mut children = Vec::new();
        for child in listed.or_else(|error| error.is_no_such_kind().then(Vec::new).ok_or(error))? {
            if self.is_child(owner, &child)? {
                children.push(child);
            }
        }
        Ok(children)
    }

    async fn delete_children(
        &self,
        owner: &Object,
        objects: &Objects<Value>,
        children: Vec<Object>,
    ) -> Result<Vec<Object>> {
        let is_child = |child: &Object| self.is_child(owner, child);
        objects
            .delete_each(children, &is_child, &DeleteOptions::new())
            .await
    }

    fn is_child(&self, owner: &Object, object: &Object) -> Result<bool> {
        let live = owner::marks_of(object)?;
        Ok(matches!(Ownership::of(&live, owner), Ownership::Ours)
            && fields::applied_by(self.controller_name(), &live).is_some())
    }
}

fn labelled(owner: &Object) -> Query {
    Query::new().label_eq(owner::LABEL, owner.uid())
}

fn has_moved_on(seen: &Object, now: &Object) -> Result<bool> {
    if seen.generation().is_some() || seen.resource_version() == now.resource_version() {
        return Ok(seen.generation() != now.generation());
    }
    // Without generations, all that one would count is compared.
    let content = |object| {
        let mut content: Value = decode_copy(object, ManagedFields::Skip)?;
        remove(&mut content, "metadata");
        remove(&mut content, "status");
        Ok::<_, Error>(content)
    };
    Ok(seen.kept().is_some() || content(seen)? != content(now)?)
}

//! The objects that a reconciled object owns: applying them, and deleting those left over.

mod apply;
mod desired;
mod fields;
mod owner;
mod prune;
mod settled;
mod witness;

use std::any::TypeId;

use serde_json::Value;
use trimtab_query::Kind;
use trimtab_store::{Object, View};

pub use self::apply::Applied;
use super::{Action, Builder, Context, Of, text};
use crate::{Error, Result, Typed, kind_of};

/// The kinds whose children may lie beyond the reach of an owner reference.
#[derive(Clone, Default)]
struct OwnedByLabel(Vec<Kind>);

impl<K: View> Builder<Of<K>> {
    /// Lets [`apply_owned`](Context::apply_owned) make children of `C`'s kind that are
    /// cluster-scoped or in another namespace. The garbage collector cannot follow those, so they
    /// get a label, and each reconciled object a finalizer that deletes them, unless they are
    /// to be orphaned. An empty Lease beside the owner shows that, even after a restart.
    pub fn owns_by_label<C: Typed>(self) -> Self {
        self.owns_kind_by_label(kind_of::<C>())
            .applies::<C>()
            .prunes::<C>()
    }

    /// As [`owns_by_label`](Self::owns_by_label), for a kind known at run time.
    pub fn owns_kind_by_label(self, kind: Kind) -> Self {
        let earlier = self.spec.extensions.get(&TypeId::of::<OwnedByLabel>());
        let earlier = earlier.and_then(|it| it.downcast_ref::<OwnedByLabel>());
        let mut kinds = earlier.cloned().unwrap_or_default();
        kinds.0.push(kind);
        if kinds.0.len() > 1 {
            return self.with(kinds);
        }
        let name = format!("children.trimtab/{}", text::label_name(&self.spec.name));
        let cleanup = |owner: Object<K>, context| clean_up(owner.into_view(), context);
        self.with(kinds)
            .needs(witness::rights())
            .finalizer(name, cleanup)
    }
}

async fn clean_up(owner: Object, context: Context) -> Result<Action> {
    let Some(orphans) = witness::orphans(&context, &owner).await? else {
        return Ok(Action::Retry);
    };
    for kind in &context.extension::<OwnedByLabel>()?.0 {
        match orphans {
            true => context.orphan_labelled(&owner, kind).await?,
            false => context.delete_labelled(&owner, kind).await?,
        }
    }
    witness::dismiss(&context, &owner).await?;
    Ok(Action::Done)
}

impl Context {
    fn owns_by_label(&self, kind: &Kind) -> bool {
        let kinds = self.extension::<OwnedByLabel>();
        kinds.is_ok_and(|kinds| kinds.0.iter().any(|it| it.eq_ignore_version(kind)))
    }

    /// The owner as the server has it, for a step that a stale one must not take.
    async fn owner_now(&self, owner: &Object) -> Result<Object> {
        let owners = self.dynamic(owner.kind().clone()).view::<Value>();
        let now = owners.refetch(owner).await?;
        now.ok_or_else(|| Error::not_found(owner.kind(), owner.key()))
    }
}

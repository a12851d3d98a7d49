//! Telling afterwards whether an owner was deleted with `--cascade=orphan`.
//!
//! The owner shows that only until the garbage collector has taken its reference off every
//! dependent. So an owner of labelled children gets one real dependent, its witness: a Lease,
//! because rights to that kind reveal no data and run no code, though they can disturb leaders.

use std::sync::atomic::Ordering::Relaxed;

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};
use trimtab_store::Object;

use super::owner;
use crate::{
    Objects, Result,
    controller::{Context, Rights, outline::owners_of, text},
};

pub(super) fn rights() -> Rights {
    Rights::on::<Lease>(&["get", "create", "delete"])
}

/// Call it before a child gets the owner's label.
pub(super) async fn summon(context: &Context, owner: &Object) -> Result<()> {
    if context.run.has_witness.load(Relaxed) {
        return Ok(());
    }
    let witness = json!({ "metadata": {
        "namespace": owner.namespace(), "name": name(context, owner),
        "ownerReferences": [owner::reference_to(owner)],
    } });
    match leases(context).create(&witness).await {
        Err(error) if !error.is_already_exists() => return Err(error),
        _ => context.run.has_witness.store(true, Relaxed),
    }
    Ok(())
}

/// Whether the owner's children are to outlive it. `None` if the watch has yet to bring its
/// deletion.
pub(super) async fn orphans(context: &Context, owner: &Object) -> Result<Option<bool>> {
    let seen = context.run.engine.deletions.orphans(owner)?;
    if seen != Some(false) || !owner.is_terminating() || !may_have_one(context, owner) {
        return Ok(seen);
    }
    let name = name(context, owner);
    // A deletion in the foreground, or of the namespace, takes the witness too.
    let Some(witness) = leases(context).find((owner.namespace(), &name)).await? else {
        return Ok(Some(false));
    };
    let references = owners_of(&witness.into_view())?;
    Ok(Some(references.iter().all(|it| it.uid != owner.uid())))
}

/// Call it once no child has the owner's label. An orphaned witness would otherwise stay for ever.
/// A living owner keeps it, for the controller that may have taken the owner over.
pub(super) async fn dismiss(context: &Context, owner: &Object) -> Result<()> {
    if owner.is_terminating() && may_have_one(context, owner) {
        let name = name(context, owner);
        leases(context).delete((owner.namespace(), &name)).await?;
    }
    Ok(())
}

fn may_have_one(context: &Context, owner: &Object) -> bool {
    !owner.namespace().is_empty() && context.extension::<super::OwnedByLabel>().is_ok()
}

/// Each controller has its own, since each dismisses it when its own children are done with.
fn name(context: &Context, owner: &Object) -> String {
    let whose = format!("{}/{}", context.controller_name(), owner.uid());
    format!("trimtab-owner-{}", text::digest(&whose))
}

fn leases(context: &Context) -> Objects<Value> {
    context.run.fenced.live().of::<Lease>().view()
}

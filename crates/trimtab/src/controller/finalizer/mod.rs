//! Adding a finalizer before the first reconcile, and removing it after the cleanup.

pub(super) mod deletions;
pub(super) mod strays;

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_store::Object;

use self::strays::Claim;
use super::{
    Action, BoxError, Context, builder::handler::Erased, engine::run::Run, outline::finalizers_of,
    schedule::echoes::Mark,
};
use crate::{
    Client, Result,
    client::{Conflicts, Patch},
};

pub(super) struct Finalizer {
    pub(super) name: String,
    pub(super) cleanup: Erased<Object, Action>,
}

/// Reconciles a living object once it has the controller's finalizers, and cleans up after a
/// terminating one.
pub(super) async fn around(
    run: &Arc<Run>,
    mut object: Object,
    reconcile: &Erased<Object, Action>,
) -> Result<Action, BoxError> {
    if object.is_terminating() {
        return clean_up(run, object, None).await;
    }
    let mut names = finalizers_of(&object)?;
    let present = names.len();
    for Finalizer { name, .. } in &run.engine.spec.finalizers {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let claim = run.engine.claim.get();
    let is_due = match claim {
        _ if names.len() > present => true,
        Some(claim) => is_due(claim, run, &object).await?,
        None => false,
    };
    if is_due {
        let annotations = claim.map(|claim| claim.annotations(true));
        object = match set(run.client(), &object, &names, annotations).await {
            Ok(object) => object,
            // The next run decides anew: by now it may be terminating, or no longer match.
            Err(error) if error.is_conflict() || error.is_not_found() => return Ok(Action::Retry),
            Err(error) => return Err(error.into()),
        };
        let mark = Mark::change(&object, false);
        run.engine
            .schedule
            .lock()
            .echoes
            .expect(mark, &run.key, 1, true);
    }
    if claim.is_some() {
        run.engine.schedule.lock().note_claimed(&run.key);
    }
    let context = Context::new(run, Some(&object));
    reconcile(object, context).await
}

/// A mere change never overwrites another's claim, or two whose queries overlap would take turns.
async fn is_due(claim: &Claim, run: &Run, object: &Object) -> Result<bool> {
    Ok(match claim.is_on(&run.fenced, object).await? {
        Some(is_ours) => !is_ours && !run.engine.schedule.lock().was_claimed(&run.key),
        None => true,
    })
}

/// Cleans up after an object that no longer matches. `None` if that is not due, or another's job.
pub(super) async fn release(run: &Arc<Run>, object: Object) -> Result<Option<Action>, BoxError> {
    let claim = run.engine.claim.get();
    let Some(claim) = claim.filter(|_| run.engine.spec.cleans_up_after(&object)) else {
        return Ok(None);
    };
    if claim.is_on(&run.fenced, &object).await? != Some(true) {
        return Ok(None);
    }
    clean_up(run, object, Some(claim)).await.map(Some)
}

/// `claim` is given if it alone makes the object this controller's.
async fn clean_up(
    run: &Arc<Run>,
    mut object: Object,
    claim: Option<&Claim>,
) -> Result<Action, BoxError> {
    let finalizers = &run.engine.spec.finalizers;
    for (at, Finalizer { name, cleanup }) in finalizers.iter().enumerate().rev() {
        if !finalizers_of(&object)?.contains(name) {
            continue;
        }
        let action = cleanup(object.clone(), Context::new(run, Some(&object))).await?;
        if !action.is_done() {
            return Ok(action);
        }
        if finalizers[..at].iter().any(|other| other.name == *name) {
            continue;
        }
        match remove(run, object, name, claim).await? {
            Some(remaining) => object = remaining,
            None => break,
        }
    }
    Ok(Action::Forget)
}

/// Removes one finalizer from this very object, never from a successor, and the claim with the
/// last. `None` if the object is gone, or another's by now.
async fn remove(
    run: &Run,
    mut object: Object,
    name: &str,
    claim: Option<&Claim>,
) -> Result<Option<Object>> {
    let (client, ours) = (run.client(), &run.engine.spec.finalizers);
    let objects = client.dynamic(object.kind().clone()).view::<Value>();
    let (mut conflicts, mut is_taken_over) = (Conflicts::new(client), false);
    loop {
        let mut names = finalizers_of(&object)?;
        if !names.iter().any(|other| other == name) {
            return Ok(Some(object).filter(|_| !is_taken_over));
        }
        // Whoever took it over keeps the finalizer. Losing the claim makes that one run again, to
        // restore what this cleanup may have undone.
        names.retain(|other| is_taken_over || other != name);
        let is_over = is_taken_over || !ours.iter().any(|it| names.contains(&it.name));
        let annotations = claim.filter(|_| is_over).map(|it| it.annotations(false));
        match set(client, &object, &names, annotations).await {
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) => conflicts.wait_or_fail(error).await?,
            Ok(written) => return Ok(Some(written).filter(|_| !is_taken_over)),
        }
        match objects.refetch(&object).await? {
            Some(latest) => object = latest,
            None => return Ok(None),
        }
        if let Some(claim) = claim {
            is_taken_over = claim.shows_on(&object)? == Some(false);
            if is_taken_over && object.is_terminating() {
                return Ok(None);
            }
        }
    }
}

/// A merge patch replaces the whole list, so it is made conditional on the version that was read.
async fn set(
    client: &Client,
    object: &Object,
    names: &[String],
    annotations: Option<Value>,
) -> Result<Object> {
    let mut metadata = json!({ "finalizers": names });
    if let Some(annotations) = annotations {
        metadata["annotations"] = annotations;
    }
    let patch = Patch::Merge(json!({ "metadata": metadata })).if_unchanged(object);
    let objects = client.dynamic(object.kind().clone()).view();
    objects.patch(object, &patch).await
}

//! Adding a finalizer before the first reconcile, and removing it after the cleanup.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use trimtab_store::Object;

use super::{
    Action, BoxError, Cause, Context, echoes::Mark, handler::Erased, run::Run, source::read_as,
    strays::Claim,
};
use crate::{Client, Result, client::Patch};

/// How often a removal is tried against concurrent writers before the run fails.
const ATTEMPTS: usize = 8;

pub(super) struct Finalizer {
    pub(super) name: String,
    pub(super) cleanup: Erased<Object, Action>,
}

#[derive(Deserialize)]
struct Outline {
    metadata: Finalizers,
}

#[derive(Deserialize)]
struct Finalizers {
    finalizers: Option<Vec<String>>,
}

pub(crate) fn finalizers_of(object: &Object) -> Result<Vec<String>> {
    let outline = read_as::<Outline>(object)?;
    Ok(outline.metadata.finalizers.unwrap_or_default())
}

/// Reconciles a living object once it has the controller's finalizers, and cleans up after a
/// terminating one.
pub(super) async fn around(
    run: &Arc<Run>,
    mut object: Object,
    reconcile: &Erased<Object, Action>,
) -> Result<Action, BoxError> {
    if object.is_terminating() {
        return clean_up(run, object).await;
    }
    let mut names = finalizers_of(&object)?;
    let present = names.len();
    for Finalizer { name, .. } in &run.engine.spec.finalizers {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let claim = run.engine.claim.get();
    let written = match claim {
        _ if names.len() > present => Some(set(run.client(), &object, &names, claim).await),
        Some(claim) if is_due(claim, run, &object).await? => {
            Some(claim.set(run.client(), &object, true).await)
        }
        _ => None,
    };
    if let Some(written) = written {
        object = match written {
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
    let context = Context::new(run, Some(&object));
    reconcile(object, context).await
}

/// A mere change never overwrites another's claim, or two whose queries overlap would take turns.
async fn is_due(claim: &Claim, run: &Run, object: &Object) -> Result<bool> {
    let may_be_new = |cause| matches!(cause, Cause::Start | Cause::Created | Cause::Retry);
    Ok(match claim.is_on(&run.fenced, object).await? {
        Some(is_ours) => !is_ours && run.triggers.iter().any(|it| may_be_new(it.cause)),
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
    let action = clean_up(run, object.clone()).await?;
    if action.is_done() && !object.is_terminating() {
        match claim.set(run.client(), &object, false).await {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(Some(action))
}

async fn clean_up(run: &Arc<Run>, mut object: Object) -> Result<Action, BoxError> {
    for Finalizer { name, cleanup } in run.engine.spec.finalizers.iter().rev() {
        if !finalizers_of(&object)?.contains(name) {
            continue;
        }
        let action = cleanup(object.clone(), Context::new(run, Some(&object))).await?;
        if !action.is_done() {
            return Ok(action);
        }
        match remove(run.client(), object, name).await? {
            Some(remaining) => object = remaining,
            None => break,
        }
    }
    Ok(Action::Forget)
}

/// Removes one finalizer from this very object, never from a successor. `None` if it was gone.
pub(crate) async fn remove(
    client: &Client,
    mut object: Object,
    name: &str,
) -> Result<Option<Object>> {
    let live = client
        .untracked()
        .live()
        .dynamic(object.kind().clone())
        .view();
    let mut attempts = 0;
    loop {
        let mut names = finalizers_of(&object)?;
        if names.extract_if(.., |other| other == name).count() == 0 {
            return Ok(Some(object));
        }
        attempts += 1;
        match set(client, &object, &names, None).await {
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) if error.is_conflict() && attempts < ATTEMPTS => {}
            written => return written.map(Some),
        }
        let latest: Option<Object> = live.find((object.namespace(), object.name())).await?;
        match latest.filter(|latest| latest.uid() == object.uid()) {
            Some(latest) => object = latest,
            None => return Ok(None),
        }
    }
}

/// A merge patch replaces the whole list, so it is made conditional on the version that was read.
async fn set(
    client: &Client,
    object: &Object,
    names: &[String],
    claim: Option<&Claim>,
) -> Result<Object> {
    let mut metadata = json!({ "resourceVersion": object.resource_version(), "finalizers": names });
    if let Some(claim) = claim {
        metadata["annotations"] = claim.annotations();
    }
    let patch = Patch::Merge(json!({ "metadata": metadata }));
    let objects = client.dynamic(object.kind().clone()).view();
    objects.patch(object, &patch).await
}

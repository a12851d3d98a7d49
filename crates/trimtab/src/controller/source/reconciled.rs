//! Keeping the schedule's keys equal to the objects of the reconciled kind.

use std::sync::Arc;

use trimtab_store::Object;

use super::{Follower, Observed};
use crate::{
    cache::Removal,
    controller::{Cause, Change, Gone, Key, engine::Engine, outline::finalizers_of},
};

pub(in crate::controller) async fn follow(engine: Arc<Engine>, mut follower: Follower) {
    follower.prepare().await;
    let mut strays = follower.include_strays().await;
    loop {
        let mut observed = follower.next().await;
        engine.deletions.observe(&observed);
        let key = Key::from(&observed.latest);
        let was_stray = strays.as_mut().is_some_and(|it| it.keys.remove(&key));
        if let Some(reason) = observed.removal {
            if reason == Removal::OutOfScope || (!was_stray && reason != Removal::Deleted) {
                warn_of_stranded_finalizers(&engine, &observed.latest);
            }
            let last = observed.latest;
            dismiss(&engine, &key, (!was_stray).then_some(Gone { last, reason }));
        } else if let Some(strays) = strays.as_mut().filter(|it| it.is_one(&observed.latest)) {
            strays.keys.insert(key.clone());
            if !was_stray && observed.old.is_some() {
                let (last, reason) = (observed.latest.clone(), Removal::Left);
                dismiss(&engine, &key, Some(Gone { last, reason }));
            }
            if engine.spec.cleans_up_after(&observed.latest) {
                let mut signal = observed.signal(Cause::Changed);
                signal.begins_cleanup = !was_stray || observed.begins_deletion();
                engine.update(|schedule, now| {
                    schedule.enrol(key.clone(), &observed.latest);
                    schedule.signal(&key, signal, now);
                });
            }
        } else {
            if was_stray {
                observed.old = None;
                observed.counts = follower.counts(Change::Added(&observed.latest));
            }
            admit(&engine, &key, &observed);
        }
    }
}

fn admit(engine: &Engine, key: &Key, observed: &Observed) {
    let is_finalized = !engine.spec.finalizers.is_empty();
    let counts = observed.counts || (is_finalized && was_stripped(engine, observed));
    engine.update(|schedule, now| {
        let cause = if observed.old.is_none() {
            schedule.enrol(key.clone(), &observed.latest);
            Cause::Created
        } else {
            Cause::Changed
        };
        if counts {
            let mut signal = observed.signal(cause);
            signal.begins_cleanup = is_finalized && observed.begins_deletion();
            schedule.signal(key, signal, now);
        }
    });
}

/// Whether a living object lost a finalizer or its claim, without which no cleanup would run.
fn was_stripped(engine: &Engine, observed: &Observed) -> bool {
    let (old, new) = match (&observed.old, &observed.latest) {
        (Some(old), new) if !new.is_terminating() => (old, new),
        _ => return false,
    };
    let lost = |has: &dyn Fn(&Object) -> bool| !has(new) && has(old);
    let has_finalizers = |object: &Object| {
        let mut ours = engine.spec.finalizers.iter();
        finalizers_of(object).is_ok_and(|names| ours.all(|it| names.contains(&it.name)))
    };
    lost(&has_finalizers)
        || (engine.claim.get())
            .is_some_and(|claim| lost(&|object| matches!(claim.shows_on(object), Ok(Some(_)))))
}

fn dismiss(engine: &Engine, key: &Key, gone: Option<Gone>) {
    // A standby would pile these up, and repeat the leader's work when its turn came.
    let gone = gone.filter(|_| engine.spec.on_gone.is_some() && engine.is_leading());
    engine.update(|schedule, now| schedule.dismiss(key, gone, now));
}

fn warn_of_stranded_finalizers(engine: &Engine, object: &Object) {
    for finalizer in engine
        .spec
        .finalizers
        .iter()
        .filter(|_| !object.is_terminating())
    {
        if finalizers_of(object).is_ok_and(|names| names.contains(&finalizer.name)) {
            engine.report(format!(
                "{object:?} is no longer cached; if it still has the finalizer {}, its deletion \
                 will wait until it is cached again",
                finalizer.name
            ));
        }
    }
}

//! Remembering how each object that is being deleted was asked to go.
//!
//! The owner's only sign of `--cascade=orphan` is a finalizer, which the garbage collector removes
//! within moments. A cleanup may start later than that, but the watch has shown it.

use hashbrown::HashMap;
use parking_lot::Mutex;
use trimtab_store::Object;

use crate::{
    Result,
    controller::{
        key::fingerprint, outline::finalizers_of, schedule::queue::shrink, source::Observed,
    },
};

/// For each terminating object, by a fingerprint of its UID, whether its children are to stay.
#[derive(Default)]
pub(in crate::controller) struct Deletions(Mutex<HashMap<u64, bool>>);

impl Deletions {
    pub(in crate::controller) fn observe(&self, observed: &Observed) {
        let object = &observed.latest;
        if observed.removal.is_some() {
            let mut all = self.0.lock();
            all.remove(&fingerprint(object.uid()));
            shrink(&mut all);
        } else if object.is_terminating() {
            let orphans = shows_orphaning(object).unwrap_or(true);
            *self.0.lock().entry(fingerprint(object.uid())).or_default() |= orphans;
        }
    }

    /// Whether the object's children are to outlive it. `None` if the watch has yet to bring its
    /// deletion.
    pub(in crate::controller) fn orphans(&self, object: &Object) -> Result<Option<bool>> {
        Ok(match object.is_terminating() {
            false => Some(false),
            true if shows_orphaning(object)? => Some(true),
            true => self.0.lock().get(&fingerprint(object.uid())).copied(),
        })
    }
}

fn shows_orphaning(object: &Object) -> Result<bool> {
    Ok(finalizers_of(object)?.iter().any(|name| name == "orphan"))
}

//! Applying the terms that the server could not, and counting what it sent.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::Result;
use trimtab::client::{Explanation, LiveList};
use trimtab_store::wire::Encoded;

use super::Target;
use crate::terminal::Progress;

pub(super) struct Tally {
    list: LiveList,
    examined: Arc<AtomicUsize>,
    _progress: Progress,
}

impl Tally {
    pub(super) fn new(target: &Target, shows_progress: bool) -> Self {
        let examined = Arc::new(AtomicUsize::new(0));
        let shown = Arc::clone(&examined);
        Self {
            list: LiveList::new(target.selection.selectors.clone(), target.rest.clone()),
            examined,
            _progress: match shows_progress {
                true => Progress::start(&target.resource().plural, move || shown.load(Relaxed)),
                false => Progress::hidden(),
            },
        }
    }

    pub(super) fn admits(&mut self, object: Encoded<'_>) -> Result<bool> {
        let matches = self.list.applied_locally.matches(&object)?;
        self.examined.fetch_add(1, Relaxed);
        self.list.matched += usize::from(matches);
        Ok(matches)
    }

    pub(super) fn start_over(&mut self) {
        self.examined.store(0, Relaxed);
        self.list.matched = 0;
    }

    pub(super) fn finish(mut self) -> Explanation {
        self.list.examined = self.examined.load(Relaxed);
        Explanation::Live(vec![self.list])
    }
}

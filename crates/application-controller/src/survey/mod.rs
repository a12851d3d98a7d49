//! An Application's components, and what it owns beside them.

mod nesting;
mod policy;
mod read;

use std::{collections::BTreeSet, fmt};

use trimtab::{Object, readiness::Readiness};

pub(crate) use self::{policy::Policy, read::Surveyor};
use crate::{
    application::GroupKind,
    ownership::{Decision, Owned},
};

/// An object that the Application selects or owns.
pub(crate) struct Item {
    pub(crate) object: Object<Owned>,
    /// `None` if it is not a component.
    pub(crate) readiness: Option<Readiness>,
    pub(crate) decision: Decision,
    /// Why the decision could not be carried out.
    pub(crate) failure: Option<String>,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// The components first, by entry and then by name.
    pub(crate) items: Vec<Item>,
    /// The entries that stand for nothing readable, each with the reason.
    pub(crate) unresolved: Vec<String>,
    /// The kinds of which nothing matches.
    pub(crate) unmatched: Vec<GroupKind>,
    pub(crate) errors: Vec<String>,
    /// Kinds that the Application once had, and that could not be searched for objects to release.
    pub(crate) unchecked: BTreeSet<GroupKind>,
    /// A read failed whose recovery no watch would report.
    pub(crate) needs_retry: bool,
    /// A kind is still loading, so the rest says too little.
    pub(crate) is_loading: bool,
}

impl Survey {
    /// The components.
    pub(crate) fn graded(&self) -> impl Iterator<Item = (&Item, &Readiness)> {
        self.items
            .iter()
            .filter_map(|item| Some((item, item.readiness.as_ref()?)))
    }

    /// How many components are ready, and how many there are.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (
            self.graded().filter(|(_, it)| it.is_ready()).count(),
            self.graded().count(),
        )
    }
}

impl Item {
    pub(crate) fn kind(&self) -> GroupKind {
        self.object.kind().into()
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.decision, Decision::Adopt | Decision::Release(_))
    }

    pub(crate) fn is_volume(&self) -> bool {
        self.kind() == GroupKind::new("", "PersistentVolumeClaim")
    }
}

/// As kubectl takes it: `Deployment.apps/web`.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.object.name().escape_debug())
    }
}

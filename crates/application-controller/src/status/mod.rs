//! Turning a survey into an Application's status.

mod conditions;
mod findings;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeSet, HashSet};

use trimtab::readiness::Readiness;

pub(crate) use self::{findings::unfinished_assembly, write::write};
use crate::{
    application::{Application, Component, GroupKind, Status},
    survey::Survey,
};

/// Both a condition and a component's status.
pub(crate) const READY: &str = "Ready";
pub(crate) const ERROR: &str = "Error";
/// Its message lists kinds, and is read back.
const RELEASE_PENDING: &str = "ReleasePending";
/// With the longest names, this many still fit in an object.
const MAX_COMPONENTS: usize = 2000;

/// The kinds among which the Application may own something, going by its status.
pub(crate) fn remembered_kinds(status: &Status) -> BTreeSet<GroupKind> {
    let pending = status
        .condition(RELEASE_PENDING)
        .and_then(|it| it.message.as_deref());
    let pending = pending
        .into_iter()
        .flat_map(|kinds| kinds.split(','))
        .map(GroupKind::parse);
    status
        .components()
        .iter()
        .map(Component::group_kind)
        .chain(pending)
        .collect()
}

/// The status that `survey` of `application` calls for, with the conditions of `old` brought up to
/// date.
fn build(application: &Application, survey: &Survey, old: &Status, now: &str) -> Status {
    let (ready, all) = survey.counts();
    let mut conditions = old.conditions.clone().unwrap_or_default();
    for finding in findings::of(&application.spec, survey) {
        finding.apply_to(&mut conditions, now);
    }
    Status {
        observed_generation: application.metadata.generation,
        components_ready: Some(format!("{ready}/{all}")),
        components: Some(components(survey)).filter(|list| !list.is_empty()),
        conditions: Some(conditions),
    }
}

/// Past the limit, one of each kind is still listed: the list is what remembers the kinds.
fn components(survey: &Survey) -> Vec<Component> {
    let mut kinds = HashSet::new();
    let listed = survey.graded().enumerate().filter(|(position, (item, _))| {
        kinds.insert(item.object.kind()) || *position < MAX_COMPONENTS
    });
    let listed = listed.map(|(_, (item, readiness))| {
        let GroupKind { group, kind } = item.kind();
        let status = match readiness {
            Readiness::Ready => READY,
            Readiness::Unknown { .. } => "Unknown",
            _ => "InProgress",
        };
        let (name, status) = (item.object.name().into(), status.into());
        Component {
            group,
            kind,
            name,
            status,
            link: String::new(),
        }
    });
    listed.collect()
}

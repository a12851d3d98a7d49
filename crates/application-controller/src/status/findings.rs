//! What each condition says. The words of `Ready` and `Error` are upstream's, which tools rely on.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt::Display,
};

use trimtab::readiness::Readiness;

use super::{
    ERROR, READY, RELEASE_PENDING,
    conditions::{Finding, Verdict},
};
use crate::{
    application::Spec,
    ownership::{Decision, Objection},
    survey::{Item, Survey},
};

/// Of each list in a message.
const MAX_LISTED: usize = 10;
const MAX_LISTED_BYTES: usize = 1024;

pub(super) fn of(spec: &Spec, survey: &Survey) -> [Finding; 8] {
    let errors = errors(survey);
    let error = match errors.as_slice() {
        [] => Verdict("False", "NoError", "No error seen".into()),
        [only] => Verdict("True", "ErrorSeen", list([only])),
        several => Verdict("True", "ErrorSeen", format!("[{}]", list(several))),
    };
    [
        Finding::Always(READY, ready(spec, survey, !errors.is_empty())),
        Finding::Always(ERROR, error),
        resolved(survey),
        failures("Degraded", survey, false),
        failures("Stalled", survey, true),
        adopted(spec, survey),
        volumes(survey),
        release_pending(survey),
    ]
}

/// The reason why the installer holds the Application back, if it does.
pub(crate) fn unfinished_assembly(spec: &Spec) -> Option<&'static str> {
    match spec.assembly_phase.as_str() {
        "Pending" => Some("AssemblyPending"),
        "Failed" => Some("AssemblyFailed"),
        _ => None,
    }
}

fn errors(survey: &Survey) -> Vec<String> {
    let ungraded = survey
        .graded()
        .filter_map(|(item, readiness)| match readiness {
            Readiness::Unknown { problem } => Some(format!("{item}: {problem}")),
            _ => None,
        });
    let mut seen = HashSet::new();
    let all = survey.errors.iter().cloned().chain(ungraded);
    all.filter(|error| seen.insert(error.clone())).collect()
}

fn ready(spec: &Spec, survey: &Survey, has_errors: bool) -> Verdict {
    const UNKNOWN: &str =
        "failed to aggregate all components' statuses, check the Error condition for details";
    let (ready, all) = survey.counts();
    match (unfinished_assembly(spec), all - ready) {
        (Some(reason), _) => Verdict(
            "False",
            reason,
            format!("assemblyPhase is {}", spec.assembly_phase),
        ),
        _ if has_errors => Verdict("Unknown", "ComponentsReadyUnknown", UNKNOWN.into()),
        (None, 0) => Verdict("True", "ComponentsReady", "all components ready".into()),
        (None, rest) => Verdict(
            "False",
            "ComponentsNotReady",
            format!("{rest} components not ready"),
        ),
    }
}

fn resolved(survey: &Survey) -> Finding {
    const REASONS: &[&str; 2] = &["UnresolvedKinds", "NoMatches"];
    let [unresolved, no_matches] = *REASONS;
    let has_nothing = survey.graded().next().is_none() && survey.errors.is_empty();
    let unmatched = match survey.unmatched.as_slice() {
        [] if has_nothing && survey.unresolved.is_empty() => Some("componentKinds is empty".into()),
        [] => None,
        kinds => Some(format!("the selector matches no {}", list(kinds))),
    };
    let verdict = match (survey.unresolved.as_slice(), unmatched) {
        ([], unmatched) => unmatched.map(|message| Verdict("False", no_matches, message)),
        (entries, None) => Some(Verdict("False", unresolved, list(entries))),
        (entries, Some(more)) => Some(Verdict(
            "False",
            unresolved,
            format!("{}; {more}", list(entries)),
        )),
    };
    Finding::Extra("ComponentsFound", REASONS, verdict)
}

fn failures(name: &'static str, survey: &Survey, only_terminal: bool) -> Finding {
    let failed = survey
        .graded()
        .filter_map(|(item, readiness)| match readiness {
            Readiness::Failed {
                reason,
                is_terminal,
            } if *is_terminal || !only_terminal => Some(format!("{item}: {reason}")),
            _ => None,
        });
    warning(name, &["ComponentsFailed"], list(failed))
}

fn adopted(spec: &Spec, survey: &Survey) -> Finding {
    const REASONS: &[&str; 4] = &["WriteFailed", "Adopting", "Withheld", "ComponentsAdopted"];
    let [write_failed, adopting, withheld, all_adopted] = *REASONS;
    let items = || survey.items.iter();
    let failed =
        list(items().filter_map(|item| Some(format!("{item}: {}", item.failure.as_ref()?))));
    let mut left = BTreeMap::<Objection, Vec<&Item>>::new();
    for (item, _) in survey.graded() {
        match item.decision {
            // Their owners take them along, or they are going anyway.
            Decision::Leave(Objection::Controlled | Objection::Terminating) => {}
            Decision::Leave(objection) => left.entry(objection).or_default().push(item),
            _ => {}
        }
    }
    let verdict = if !failed.is_empty() {
        Some(Verdict("False", write_failed, failed))
    } else if !spec.add_owner_ref || !survey.errors.is_empty() {
        None
    } else if items().any(|item| item.decision == Decision::Adopt) {
        Some(Verdict("False", adopting, "adding owner references".into()))
    } else if left.is_empty() {
        Some(Verdict(
            "True",
            all_adopted,
            "components are deleted with the Application".into(),
        ))
    } else {
        let groups = left
            .iter()
            .map(|(objection, items)| format!("{} ({objection})", list(items)));
        Some(Verdict(
            "False",
            withheld,
            groups.collect::<Vec<_>>().join("; "),
        ))
    };
    Finding::Extra("Adopted", REASONS, verdict)
}

fn volumes(survey: &Survey) -> Finding {
    let is_owned = |item: &&Item| matches!(item.decision, Decision::Keep | Decision::Release(_));
    let owned = survey
        .items
        .iter()
        .filter(is_owned)
        .filter(|item| item.is_volume());
    warning("OwnsVolumes", &["DeletedWithApplication"], list(owned))
}

fn release_pending(survey: &Survey) -> Finding {
    let unreleased = survey
        .items
        .iter()
        .filter(|it| matches!(it.decision, Decision::Release(_)));
    let kinds: BTreeSet<_> = unreleased
        .map(Item::kind)
        .chain(survey.unchecked.clone())
        .collect();
    let kinds: Vec<_> = kinds.iter().map(ToString::to_string).collect();
    warning(RELEASE_PENDING, &["KindsToCheck"], kinds.join(", "))
}

/// True while there is something to say.
fn warning(name: &'static str, reason: &'static [&'static str; 1], message: String) -> Finding {
    Finding::Extra(
        name,
        reason,
        (!message.is_empty()).then(|| Verdict("True", reason[0], message)),
    )
}

/// The first few, separated by commas.
fn list(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let shorten = |mut text: String| {
        text.truncate(text.floor_char_boundary(MAX_LISTED_BYTES));
        text
    };
    let first = items
        .by_ref()
        .take(MAX_LISTED)
        .map(|item| shorten(item.to_string()));
    let first = first.collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

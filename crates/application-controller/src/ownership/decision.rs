//! Whether an Application is to own an object. Nothing here reads or writes.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

use super::{
    ADOPT, ADOPT_ALL_SPELLINGS, HELM_POLICY, Owned, reference::looks_like_ours, references, says,
};
use crate::application::Application;

/// An Application as an owner. While this stays equal, so do its decisions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owner {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) uid: String,
    spec: crate::application::Spec,
    adopts_all_spellings: bool,
    is_terminating: bool,
}

/// How an object relates to the selector and `componentKinds`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Membership {
    Outside,
    /// It matches, but upstream would not have found it.
    SkippedUpstream,
    Inside,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Decision {
    Adopt,
    Release(Objection),
    /// It is owned, and stays so.
    Keep,
    /// It is not owned, and stays so.
    Leave(Objection),
}

/// Why an object is not to be owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Objection {
    ClusterScoped,
    OtherNamespace,
    Itself,
    NotSelected,
    NotAsked,
    NoPositiveTerm,
    Spelling,
    OptedOut,
    Controlled,
    Terminating,
    Disabled,
    Cycle,
}

impl Owner {
    pub(crate) fn new(application: &Application) -> Self {
        let metadata = &application.metadata;
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            spec: application.spec.clone(),
            adopts_all_spellings: says(metadata, ADOPT_ALL_SPELLINGS, "true") == Some(true),
            is_terminating: metadata.deletion_timestamp.is_some(),
        }
    }

    pub(crate) fn decide(
        &self,
        object: &Owned,
        membership: Membership,
        may_adopt: bool,
    ) -> Decision {
        let object = &object.metadata;
        let held = self.reference_on(object);
        let is_terminating = object.deletion_timestamp.is_some();
        match (held, self.objection(object, membership)) {
            (None, Some(objection)) => Decision::Leave(objection),
            (None, None) if is_terminating || self.is_terminating => {
                Decision::Leave(Objection::Terminating)
            }
            (None, None) if !may_adopt => Decision::Leave(Objection::Disabled),
            (None, None) => Decision::Adopt,
            (Some(_), _) if is_terminating => Decision::Keep,
            // Such a reference is invalid, whoever made it.
            (Some(_), Some(Objection::ClusterScoped)) => {
                Decision::Release(Objection::ClusterScoped)
            }
            (Some(held), Some(objection)) if looks_like_ours(held) => Decision::Release(objection),
            (Some(_), _) => Decision::Keep,
        }
    }

    fn objection(&self, object: &ObjectMeta, membership: Membership) -> Option<Objection> {
        let namespace = object.namespace.as_deref().unwrap_or_default();
        let is_skipped = membership == Membership::SkippedUpstream && !self.adopts_all_spellings;
        let has_opted_out = says(object, HELM_POLICY, "keep") == Some(true)
            || says(object, ADOPT, "true") == Some(false);
        let is_controlled = references(object)
            .iter()
            .any(|it| it.controller == Some(true) && !self.is_named_by(it));
        let tests = [
            (namespace.is_empty(), Objection::ClusterScoped),
            (namespace != self.namespace, Objection::OtherNamespace),
            (object.uid.as_ref() == Some(&self.uid), Objection::Itself),
            (membership == Membership::Outside, Objection::NotSelected),
            (!self.spec.add_owner_ref, Objection::NotAsked),
            (
                !self.spec.selector.as_ref().is_some_and(has_positive_term),
                Objection::NoPositiveTerm,
            ),
            (is_skipped, Objection::Spelling),
            (has_opted_out, Objection::OptedOut),
            (is_controlled, Objection::Controlled),
        ];
        tests
            .into_iter()
            .find_map(|(holds, objection)| holds.then_some(objection))
    }
}

/// Whether an object needs some label to match.
fn has_positive_term(selector: &LabelSelector) -> bool {
    let mut expressions = selector.match_expressions.iter().flatten();
    selector
        .match_labels
        .as_ref()
        .is_some_and(|labels| !labels.is_empty())
        || expressions.any(|it| matches!(it.operator.as_str(), "In" | "Exists"))
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClusterScoped => "cluster-scoped",
            Self::OtherNamespace => "in another namespace",
            Self::Itself => "the Application itself",
            Self::NotSelected => "not selected",
            Self::NotAsked => "addOwnerRef is not true",
            Self::NoPositiveTerm => "the selector has no matchLabels, In or Exists term",
            Self::Spelling => {
                let advice = "respell the entry, or annotate the Application with";
                return write!(
                    f,
                    "upstream skips this spelling of the kind; {advice} {ADOPT_ALL_SPELLINGS}=true"
                );
            }
            Self::OptedOut => "annotated to be kept",
            Self::Controlled => "controlled by another owner",
            Self::Terminating => "being deleted",
            Self::Disabled => "the controller runs with --disable-adoption",
            Self::Cycle => "an owner of this Application",
        })
    }
}

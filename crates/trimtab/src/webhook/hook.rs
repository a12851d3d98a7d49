//! One admission webhook: its handler, its path and when it is called.

use std::time::Duration;

use json_patch::Patch;
use k8s_openapi::{
    api::admissionregistration::v1::{MatchCondition, RuleWithOperations},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Serialize;
use trimtab_query::Kind;

use super::{
    Change, Error, Handler, Operation, Refusal, Request,
    handler::{self, Erased},
};
use crate::{Typed, kind_of};

/// When the API server calls a webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// First, one webhook after another. Each may patch the object.
    Mutating,
    /// Last, on the object as it would be stored.
    Validating,
}

/// An admission webhook with its settings, for [`Webhooks::hook`](super::Webhooks::hook).
///
/// By default it is called for creates and updates in every namespace, and they fail if it does not
/// answer. Settings other than the path take effect through the [`Manifests`](super::Manifests).
#[derive(Clone)]
#[must_use]
pub struct Hook {
    pub(super) path: String,
    pub(super) stage: Stage,
    pub(super) handler: Erased,
    /// The only kind that a typed handler can decode.
    pub(super) kind: Option<Kind>,
    pub(super) rules: Vec<RuleWithOperations>,
    pub(super) operations: Vec<Operation>,
    pub(super) ignores_failures: bool,
    pub(super) is_reinvoked: bool,
    pub(super) timeout: Duration,
    pub(super) namespace_selector: Option<LabelSelector>,
    pub(super) object_selector: Option<LabelSelector>,
    pub(super) match_conditions: Vec<MatchCondition>,
}

impl Hook {
    /// Lets `handler` allow or refuse changes to `K`, at `/validate-<group>-<version>-<kind>`.
    pub fn validating<K: Typed>(handler: impl Handler<Change<K>, ()>) -> Self {
        let handler = handler::validator(handler);
        Self::typed(Stage::Validating, kind_of::<K>(), &K::plural(&()), handler)
    }

    /// Lets `handler` edit each `K` before it is stored, at `/mutate-<group>-<version>-<kind>`.
    ///
    /// Only the handler's edits reach the object, so fields that `K` does not know are kept.
    pub fn defaulting<K: Typed + Serialize>(handler: impl Handler<K, K>) -> Self {
        let handler = handler::defaulter(handler);
        Self::typed(Stage::Mutating, kind_of::<K>(), &K::plural(&()), handler)
    }

    /// Gives `handler` the undecoded requests for each [`resource`](Self::resource) added. It admits
    /// one by returning a patch, which must be empty at the validating stage.
    pub fn raw<Fut>(
        stage: Stage,
        path: impl Into<String>,
        handler: impl Fn(Request) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Patch, Refusal>> + Send + 'static,
    {
        Self::new(stage, path.into(), handler::erase(handler))
    }

    fn typed(stage: Stage, kind: Kind, plural: &str, handler: Erased) -> Self {
        let verb = match stage {
            Stage::Mutating => "mutate",
            Stage::Validating => "validate",
        };
        let (group, name) = (kind.group.replace('.', "-"), kind.kind.to_lowercase());
        let path = format!("/{verb}-{group}-{}-{name}", kind.version);
        let mut hook = Self::new(stage, path, handler).resource(&kind.group, &kind.version, plural);
        hook.kind = Some(kind);
        hook
    }

    fn new(stage: Stage, path: String, handler: Erased) -> Self {
        Self {
            path,
            stage,
            handler,
            kind: None,
            rules: Vec::new(),
            operations: vec![Operation::Create, Operation::Update],
            ignores_failures: false,
            is_reinvoked: false,
            timeout: Duration::from_secs(10),
            namespace_selector: None,
            object_selector: None,
            match_conditions: Vec::new(),
        }
    }

    /// Serves it at this path instead: lower-case letters, digits and `-`, after each `/`.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Has it called for this resource too, such as `("", "v1", "pods/status")`. Any part may be `*`.
    pub fn resource(mut self, group: &str, version: &str, resource: &str) -> Self {
        self.rules.push(RuleWithOperations {
            api_groups: Some(vec![group.to_owned()]),
            api_versions: Some(vec![version.to_owned()]),
            resources: Some(vec![resource.to_owned()]),
            ..RuleWithOperations::default()
        });
        self
    }

    /// Has it called for these operations instead of creates and updates.
    pub fn operations(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.operations = operations.into_iter().collect();
        self
    }

    /// Has it called only in namespaces with these labels.
    pub fn namespace_selector(mut self, selector: LabelSelector) -> Self {
        self.namespace_selector = Some(selector);
        self
    }

    /// Has it called only if the old or the new object has these labels.
    pub fn object_selector(mut self, selector: LabelSelector) -> Self {
        self.object_selector = Some(selector);
        self
    }

    /// Has it called only if this CEL expression is true too.
    pub fn match_condition(mut self, name: &str, expression: &str) -> Self {
        self.match_conditions.push(MatchCondition {
            name: name.to_owned(),
            expression: expression.to_owned(),
        });
        self
    }

    /// Lets requests through while it cannot be reached or is too slow. A refusal still counts.
    pub fn ignore_failures(mut self) -> Self {
        self.ignores_failures = true;
        self
    }

    /// Has a mutating webhook called once more if a later one changes the object.
    pub fn reinvoke(mut self) -> Self {
        self.is_reinvoked = true;
        self
    }

    /// How long the API server waits for it: whole seconds from 1 to 30, and 10 by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_path = |path: &str| path.split('/').all(is_dns_label);
        let problem = if !self.path.strip_prefix('/').is_some_and(is_path) {
            "needs a path like `/check-pods`: lower-case letters and digits, with `-` between them"
        } else if self.rules.is_empty() {
            "would never be called; add a `Hook::resource`"
        } else if self.operations.is_empty() {
            "would never be called; give `Hook::operations` at least one"
        } else if self.kind.is_some() && self.operations.contains(&Operation::Connect) {
            "is typed, but a connect has no object; use `Hook::raw`"
        } else if self.is_reinvoked && self.stage == Stage::Validating {
            "validates, so it cannot be reinvoked"
        } else if !(1..=30).contains(&self.timeout.as_secs()) || self.timeout.subsec_nanos() > 0 {
            "needs a timeout of 1 to 30 whole seconds"
        } else {
            return Ok(());
        };
        Err(Error::declaration(&self.path, problem))
    }
}

/// The API server demands this of each step of a Service's path.
fn is_dns_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(is_allowed)
}

//! The part of an Application that the controller reads. The `crd` module has the rest.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use trimtab::Kind;

use crate::crd;

#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = crd::Application)]
#[serde(default)]
pub(crate) struct Application {
    /// Only the header, the labels, the owners and the annotations that adoption heeds.
    pub(crate) metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    pub(crate) spec: Spec,
    #[serde(deserialize_with = "or_default")]
    pub(crate) status: Status,
}

impl Application {
    /// What the cache keeps beyond a component's fields. Icons and notes can be large.
    pub(crate) const PATHS: [&str; 5] = [
        "spec.componentKinds",
        "spec.selector",
        "spec.addOwnerRef",
        "spec.assemblyPhase",
        "status",
    ];

    pub(crate) fn name() -> GroupKind {
        GroupKind::from(&trimtab::kind_of::<Self>())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Spec {
    /// The kinds among which the selector looks for components.
    #[serde(deserialize_with = "or_default")]
    pub(crate) component_kinds: Vec<GroupKind>,
    /// The labels of the components. If it is absent nothing matches; if it is empty, everything.
    #[schemars(with = "Option<crd::Selector>")]
    pub(crate) selector: Option<LabelSelector>,
    /// Makes the Application an owner of its components, so that deleting it deletes them.
    #[serde(deserialize_with = "or_default")]
    pub(crate) add_owner_ref: bool,
    /// Set by the installer. Pending and Failed keep the Application from being ready.
    #[serde(deserialize_with = "or_default")]
    pub(crate) assembly_phase: String,
}

/// A kind, in any version.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub(crate) struct GroupKind {
    /// The API group, such as apps. It is empty for the core group.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(!default)]
    pub(crate) group: String,
    /// The kind, such as Deployment.
    pub(crate) kind: String,
}

impl GroupKind {
    pub(crate) fn new(group: &str, kind: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
        }
    }

    /// Reads what `Display` writes.
    pub(crate) fn parse(text: &str) -> Self {
        let (kind, group) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        Self::new(group, kind)
    }

    pub(crate) fn eq_ignore_case(&self, other: &Self) -> bool {
        self.group.eq_ignore_ascii_case(&other.group) && self.kind.eq_ignore_ascii_case(&other.kind)
    }
}

impl From<&Kind> for GroupKind {
    fn from(kind: &Kind) -> Self {
        Self::new(&kind.group, &kind.kind)
    }
}

/// Prints `Deployment.apps`, or `Service` in the core group.
impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.kind, self.group)
    }
}

/// What the controller last found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Status {
    /// The generation of the Application that this status is about.
    pub(crate) observed_generation: Option<i64>,
    /// How many components are ready and how many there are, as in 2/3.
    pub(crate) components_ready: Option<String>,
    /// The objects that match, in the order of componentKinds and then by name.
    pub(crate) components: Option<Vec<Component>>,
    /// Ready and Error, and further conditions that explain them.
    pub(crate) conditions: Option<Vec<Condition>>,
}

impl Status {
    pub(crate) fn components(&self) -> &[Component] {
        self.components.as_deref().unwrap_or_default()
    }

    pub(crate) fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .flatten()
            .find(|it| it.r#type == name)
    }
}

/// One object that matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Component {
    /// Its API group, left out for the core group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) group: String,
    /// Its kind.
    pub(crate) kind: String,
    /// Its name.
    pub(crate) name: String,
    /// Its path on the API server. This controller leaves it out.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) link: String,
    /// Ready, InProgress or Unknown.
    pub(crate) status: String,
}

impl Component {
    pub(crate) fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }
}

/// One aspect of the Application's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Condition {
    /// Which aspect.
    pub(crate) r#type: String,
    /// True, False or Unknown.
    pub(crate) status: String,
    /// The cause, in a word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// The cause, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    /// When the status, the reason or the message last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub(crate) last_update_time: Option<String>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub(crate) last_transition_time: Option<String>,
    /// What another writer added, under a CRD that prunes nothing.
    #[serde(flatten)]
    #[schemars(skip)]
    pub(crate) other: BTreeMap<String, Value>,
}

/// A CRD without a schema keeps nulls, which Go reads as zero values.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[test]
fn nulls_and_a_missing_group_read_as_in_go() {
    let spec = serde_json::json!({ "addOwnerRef": null, "assemblyPhase": null, "componentKinds": [{ "kind": "Pod" }] });
    let application: Application =
        serde_json::from_value(serde_json::json!({ "spec": spec, "status": null })).unwrap();
    let component_kinds = vec![GroupKind::new("", "Pod")];
    assert_eq!(
        application.spec,
        Spec {
            component_kinds,
            ..Spec::default()
        }
    );
}

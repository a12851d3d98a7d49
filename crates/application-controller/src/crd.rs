//! The whole resource, and its CustomResourceDefinition. Doc comments become its descriptions.

use std::collections::BTreeMap;

use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::application::{Spec, Status};

/// The definition, as `deploy/crd` holds it.
pub(crate) fn yaml() -> anyhow::Result<String> {
    let mut definition = serde_json::to_value(Application::crd())?;
    let schema = "/spec/versions/0/schema/openAPIV3Schema";
    if let Some(Value::Object(root)) = definition.pointer_mut(schema) {
        root.remove("required");
        root.remove("title");
        let text = |description: &str| json!({ "type": "string", "description": description });
        let fields = &mut root["properties"];
        fields["apiVersion"] = text("Always app.k8s.io/v1beta1.");
        fields["kind"] = text("Always Application.");
        fields["metadata"] = json!({ "type": "object" });
    }
    definition
        .pointer_mut(schema)
        .into_iter()
        .for_each(make_plain);
    Ok(serde_saphyr::to_string(&definition)?)
}

/// A default would make the server add fields to objects, and `nullable` would make it keep nulls.
fn make_plain(schema: &mut Value) {
    let Value::Object(schema) = schema else {
        return;
    };
    schema.remove("default");
    schema.remove("nullable");
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(make_plain),
            ("items" | "additionalProperties", inner) => make_plain(inner),
            _ => {}
        }
    }
}

/// What belongs to the Application, and how to present it.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "app.k8s.io",
    version = "v1beta1",
    kind = "Application",
    namespaced,
    status = "Status",
    shortname = "app",
    category = "all",
    doc = "Groups the objects of one product, reports their health and can own them.",
    annotation(
        "api-approved.kubernetes.io",
        "https://github.com/kubernetes-sigs/application/pull/2"
    ),
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.descriptor.type","description":"Which product it is"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.descriptor.version","description":"The product's version"}"#,
    printcolumn = r#"{"name":"Owner","type":"boolean","jsonPath":".spec.addOwnerRef","description":"Whether deleting it deletes its components"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.componentsReady","description":"Ready components, out of all"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp","description":"Time since it was created"}"#
)]
pub(crate) struct ApplicationSpec {
    #[serde(flatten)]
    acted_on: Spec,
    /// Facts about the product, for user interfaces.
    descriptor: Option<Descriptor>,
    /// Facts about this installation, such as where to reach it. The controller never resolves them.
    info: Option<Vec<Info>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Selector {
    /// Labels that a component must have, with these values.
    match_labels: Option<BTreeMap<String, String>>,
    /// Further tests of its labels, all of which it must pass.
    match_expressions: Option<Vec<Expression>>,
}

/// A test of one label.
#[derive(Serialize, JsonSchema)]
struct Expression {
    /// The label.
    key: String,
    /// In, NotIn, Exists or DoesNotExist.
    operator: String,
    /// At least one value for In and NotIn, and none for the others.
    values: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Descriptor {
    /// Which product it is, such as PostgreSQL.
    r#type: Option<String>,
    /// The product's version.
    version: Option<String>,
    /// A sentence or two about it.
    description: Option<String>,
    /// How to get started, in plain text or CommonMark.
    notes: Option<String>,
    /// Words to find it by.
    keywords: Option<Vec<String>>,
    /// Its logo, in one or more sizes.
    icons: Option<Vec<Icon>>,
    /// Who makes the software.
    maintainers: Option<Vec<Contact>>,
    /// Who runs this installation.
    owners: Option<Vec<Contact>>,
    /// Manuals, dashboards and the like.
    links: Option<Vec<Link>>,
}

/// One image.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Icon {
    /// An absolute URL or a data URL.
    src: String,
    /// Width and height in pixels, as in 64x64.
    size: Option<String>,
    /// The media type, such as image/svg+xml.
    r#type: Option<String>,
}

/// A person or a team.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Contact {
    /// What they are called.
    name: Option<String>,
    /// Their web page.
    url: Option<String>,
    /// Where to write to them.
    email: Option<String>,
}

/// One web page.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Link {
    /// What is there.
    description: Option<String>,
    /// Its address.
    url: Option<String>,
}

/// One named fact.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Info {
    /// The caption to show.
    name: Option<String>,
    /// Value if value holds the fact, or Reference if valueFrom points at it.
    r#type: Option<String>,
    /// The text to show.
    value: Option<String>,
    /// Where a user interface finds the text.
    value_from: Option<Source>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Source {
    /// Which of the others is set: SecretKeyRef, ConfigMapKeyRef, ServiceRef or IngressRef.
    r#type: Option<String>,
    /// One value in a Secret.
    secret_key_ref: Option<KeyReference>,
    /// One value in a ConfigMap.
    config_map_key_ref: Option<KeyReference>,
    /// A URL at a Service.
    service_ref: Option<ServiceReference>,
    /// A URL at an Ingress.
    ingress_ref: Option<IngressReference>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reference {
    /// The object's group and version.
    api_version: Option<String>,
    /// The object's kind.
    kind: Option<String>,
    /// The object's namespace.
    namespace: Option<String>,
    /// The object's name.
    name: Option<String>,
    /// The object's UID.
    uid: Option<String>,
    /// The state of the object that is meant.
    resource_version: Option<String>,
    /// The part of the object that is meant.
    field_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct KeyReference {
    #[serde(flatten)]
    object: Reference,
    /// Which key of its data.
    key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct UrlReference {
    #[serde(flatten)]
    object: Reference,
    /// The URL's scheme.
    protocol: Option<String>,
    /// The URL's path.
    path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct ServiceReference {
    #[serde(flatten)]
    url: UrlReference,
    /// Which of its ports.
    port: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct IngressReference {
    #[serde(flatten)]
    url: UrlReference,
    /// Which of its hosts.
    host: Option<String>,
}

#[test]
fn the_shipped_definition_is_the_generated_one() {
    let shipped = include_str!("../../../deploy/crd/applications.yaml");
    let advice = "run `kube-app-manager --print-crd > deploy/crd/applications.yaml`";
    assert!(shipped.lines().eq(yaml().unwrap().lines()), "{advice}");
}

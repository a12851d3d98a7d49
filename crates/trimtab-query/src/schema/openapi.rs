//! Reading one kind's schema out of an OpenAPI v3 document.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Node, NodeId, OPEN, Scalar, Schema};
use crate::{Error, Kind, limits};

type Types<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
struct OpenApi<'a> {
    /// Required, so that some other JSON, such as an error, is not taken for an open schema.
    #[serde(rename = "openapi")]
    _version: &'a RawValue,
    #[serde(borrow, default)]
    components: Components<'a>,
}

#[derive(Default, Deserialize)]
struct Components<'a> {
    #[serde(borrow, default)]
    schemas: Types<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<KindName>,
    #[serde(rename = "x-kubernetes-selectable-fields")]
    selectable: Vec<SelectableField>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KindName {
    group: String,
    version: String,
    kind: String,
}

#[derive(Deserialize)]
struct SelectableField {
    #[serde(rename = "fieldPath")]
    label: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition<'a> {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    r#type: Option<String>,
    format: Option<String>,
    #[serde(borrow)]
    properties: Types<'a>,
    #[serde(borrow)]
    additional_properties: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    all_of: Vec<Choice>,
    one_of: Vec<Choice>,
    any_of: Vec<Choice>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    preserves_unknown: bool,
}

/// A member of `allOf`, `oneOf` or `anyOf`. In a structural schema it can add no fields.
#[derive(Deserialize)]
struct Choice {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    r#type: Option<String>,
}

impl Definition<'_> {
    fn reference(&self) -> Option<&str> {
        let wrapped = || self.all_of.iter().find_map(|c| c.reference.as_deref());
        self.reference.as_deref().or_else(wrapped)
    }

    fn is_choice_of_scalars(&self) -> bool {
        let mut choices = self.one_of.iter().chain(&self.any_of).peekable();
        let is_scalar =
            |c: &Choice| matches!(c.r#type.as_deref(), Some("string" | "integer" | "number"));
        self.int_or_string || choices.peek().is_some() && choices.all(is_scalar)
    }
}

impl Schema {
    /// Reads a kind's schema from its group and version's OpenAPI v3 document, as served at
    /// `/openapi/v3/apis/apps/v1`. The schema is open if the document does not describe the kind.
    pub fn from_openapi(document: &[u8], kind: &Kind) -> Result<Self, Error> {
        read(document, kind).map_err(|error| Error::InvalidSchema(error.to_string()))
    }
}

fn read(document: &[u8], kind: &Kind) -> serde_json::Result<Schema> {
    let document: OpenApi<'_> = serde_json::from_slice(document)?;
    let types = &document.components.schemas;
    let is_wanted =
        |k: &KindName| k.kind == kind.kind && k.version == kind.version && k.group == kind.group;
    for (name, definition) in types {
        let identity: Identity = serde_json::from_str(definition.get())?;
        if identity.kinds.iter().any(is_wanted) {
            let mut schema = Reader::new(types).read(name)?;
            schema.selectable = identity.selectable.into_iter().map(|f| f.label).collect();
            return Ok(schema);
        }
    }
    Ok(Schema::open())
}

struct Reader<'a> {
    types: &'a Types<'a>,
    schema: Schema,
    named: HashMap<&'a str, NodeId>,
    /// Named types that have a place but no node yet. A queue keeps the recursion shallow.
    unread: Vec<(NodeId, &'a RawValue)>,
}

impl<'a> Reader<'a> {
    fn new(types: &'a Types<'a>) -> Self {
        Self {
            types,
            schema: Schema::open(),
            named: HashMap::new(),
            unread: Vec::new(),
        }
    }

    fn read(mut self, root: &str) -> serde_json::Result<Schema> {
        self.schema.root = self.named(root);
        while let Some((id, definition)) = self.unread.pop() {
            let node = self.node(definition, 0, false)?;
            if let Some(place) = self.schema.nodes.get_mut(id) {
                *place = node;
            }
        }
        self.schema.nodes.shrink_to_fit();
        Ok(self.schema)
    }

    fn named(&mut self, name: &str) -> NodeId {
        let Some((name, definition)) = self.types.get_key_value(name) else {
            return OPEN;
        };
        *self.named.entry(name).or_insert_with(|| {
            let id = self.schema.add(Node::Open);
            self.unread.push((id, definition));
            id
        })
    }

    fn child(&mut self, raw: &RawValue, depth: usize, open: bool) -> serde_json::Result<NodeId> {
        Ok(match self.node(raw, depth + 1, open)? {
            Node::Open => OPEN,
            Node::Reference(id) => id,
            node => self.schema.add(node),
        })
    }

    /// `open` says that the list around this node preserves its elements' unknown fields.
    fn node(&mut self, raw: &RawValue, depth: usize, open: bool) -> serde_json::Result<Node> {
        if depth > limits::PATH_STEPS || !raw.get().starts_with('{') {
            return Ok(Node::Open);
        }
        let definition: Definition<'_> = serde_json::from_str(raw.get())?;
        if let Some(reference) = definition.reference() {
            let name = reference.trim_start_matches("#/components/schemas/");
            return Ok(Node::Reference(self.named(name)));
        }
        let open = open || definition.preserves_unknown;
        let is_time = matches!(definition.format.as_deref(), Some("date-time" | "date"));
        Ok(match definition.r#type.as_deref() {
            Some("boolean") => Node::Scalar(Scalar::Boolean),
            Some("integer" | "number") => Node::Scalar(Scalar::Number),
            Some("string") if is_time => Node::Scalar(Scalar::Time),
            Some("string") => Node::Scalar(Scalar::Text),
            Some("array") => match definition.items {
                Some(items) => Node::List(self.child(items, depth, open)?),
                None => Node::List(OPEN),
            },
            Some("object") => self.object(&definition, depth, open)?,
            None if definition.is_choice_of_scalars() => Node::Scalar(Scalar::Text),
            None if !open && !definition.properties.is_empty() => {
                self.object(&definition, depth, open)?
            }
            _ => Node::Open,
        })
    }

    fn object(
        &mut self,
        definition: &Definition<'_>,
        depth: usize,
        open: bool,
    ) -> serde_json::Result<Node> {
        let mut fields = Vec::with_capacity(definition.properties.len());
        for (name, property) in &definition.properties {
            fields.push((name.as_str(), self.child(property, depth, false)?));
        }
        let others = match definition.additional_properties {
            Some(values) if values.get() != "false" => Some(self.child(values, depth, false)?),
            // Built-in kinds publish free-form values as objects without properties.
            _ => (open || fields.is_empty()).then_some(OPEN),
        };
        Ok(Node::object(fields, others))
    }
}

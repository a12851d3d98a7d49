//! Marking a child as its owner's, and reading those marks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_store::{Object, wire::ManagedFields};

use crate::{Error, Result, client::decode_copy, controller::json::remove};

/// On a child that an owner reference cannot reach, the UID of its owner.
pub(super) const LABEL: &str = "trimtab/owner-uid";

/// `object` with only the fields that tell whose it is, which no one can nest too deeply to read.
pub(super) fn marks_of(object: &Object) -> Result<Value> {
    #[derive(Deserialize, Serialize)]
    struct Outline {
        metadata: Marks,
    }
    #[derive(Default, Deserialize, Serialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Marks {
        labels: Value,
        annotations: Value,
        owner_references: Value,
        managed_fields: Vec<Writer>,
    }
    #[derive(Deserialize, Serialize)]
    struct Writer {
        manager: Option<String>,
        operation: Option<String>,
        subresource: Option<String>,
    }
    Ok(json!(decode_copy::<Outline>(object, ManagedFields::Keep)?))
}

/// Whose an existing object is.
pub(super) enum Ownership {
    Ours,
    Nobodys,
    /// The other owner, in words.
    Theirs(String),
}

impl Ownership {
    pub(super) fn of(live: &Value, owner: &Object) -> Self {
        let metadata = &live["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        match (controlling(metadata), &metadata["labels"][LABEL]) {
            (Some(it), _) if it["uid"] == owner.uid() => Self::Ours,
            (Some(it), _) => {
                let [kind, name, uid] = ["kind", "name", "uid"].map(|field| text(&it[field]));
                Self::Theirs(format!("{kind} {name} with UID {uid}"))
            }
            (None, Value::Null) => Self::Nobodys,
            (None, uid) if uid == owner.uid() => Self::Ours,
            (None, uid) => Self::Theirs(format!("the object with UID {}", text(uid))),
        }
    }
}

fn controlling(metadata: &Value) -> Option<&Value> {
    let references = metadata["ownerReferences"].as_array()?;
    references.iter().find(|it| it["controller"] == true)
}

/// Whether the garbage collector honours a reference to `owner` from this namespace.
pub(super) fn is_in_reach(owner: &Object, namespace: &str) -> bool {
    owner.namespace().is_empty() || owner.namespace() == namespace
}

pub(super) fn reference_to(owner: &Object) -> Value {
    json!({
        "apiVersion": owner.kind().api_version(), "kind": owner.kind().kind,
        "name": owner.name(), "uid": owner.uid(),
    })
}

/// Adds the owner to a child's `metadata`: as a reference where one is legal, else as a label.
pub(super) fn mark(metadata: &mut Value, owner: &Object, is_in_reach: bool) -> Result<()> {
    if controlling(metadata).is_some_and(|it| it["uid"] != owner.uid()) {
        let problem = "the child names another controlling owner; leave out its ownerReferences";
        return Err(Error::invalid(owner.kind(), problem));
    }
    let mut references = match remove(metadata, "ownerReferences") {
        Some(Value::Array(references)) => references,
        _ => Vec::new(),
    };
    references.retain(|it| it["uid"] != owner.uid());
    if is_in_reach {
        // It may have come with labels that were copied from an owner.
        metadata
            .get_mut("labels")
            .and_then(|labels| remove(labels, LABEL));
        let mut reference = reference_to(owner);
        reference["controller"] = true.into();
        reference["blockOwnerDeletion"] = true.into();
        references.push(reference);
    } else {
        metadata["labels"][LABEL] = owner.uid().into();
    }
    if !references.is_empty() {
        metadata["ownerReferences"] = references.into();
    }
    Ok(())
}

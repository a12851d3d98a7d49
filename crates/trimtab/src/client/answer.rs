//! What the reply to a write says of its object.

use serde::{Deserialize, de::IgnoredAny};
use trimtab_store::{Object, wire::Encoded};

use crate::{
    api::{Reply, Verb},
    cache::KindCache,
};

pub(crate) enum Answer {
    /// It is in this state now.
    Object(Object),
    /// It is gone. `last` is the reply, if that was the object.
    Gone { uid: String, last: Option<Object> },
    /// The reply is a `Scale`, which has the object's UID and version but not its content.
    Scaled(Object),
    /// The reply is something else.
    Other,
}

#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    metadata: Holds,
    /// A `Status` has the UID here. A custom resource may have anything.
    #[serde(default)]
    details: serde_json::Value,
    #[serde(default)]
    spec: Option<Box<serde_json::value::RawValue>>,
}

/// What keeps a terminating object in existence.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Holds {
    finalizers: Vec<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
}

/// A Namespace is also held by these, in its spec.
#[derive(Deserialize)]
struct NamespaceSpec {
    #[serde(default)]
    finalizers: Vec<IgnoredAny>,
}

impl Answer {
    pub(super) fn of(
        kind: &KindCache,
        verb: Verb,
        subresource: Option<&str>,
        reply: &Reply,
    ) -> Self {
        let Ok(object) = kind.whole.wrap(Encoded::json(&reply.body)) else {
            return Self::of_status(verb, reply);
        };
        if subresource == Some("scale") {
            return Self::Scaled(object);
        }
        let is_plainly_the_object = matches!(subresource, None | Some("status"));
        if is_plainly_the_object && verb != Verb::Delete && !object.is_terminating() {
            return Self::Object(object);
        }
        let outline = serde_json::from_slice::<Outline>(&reply.body).ok();
        let Some(outline) = outline.filter(|outline| outline.kind == kind.kind().kind) else {
            return Self::Other;
        };
        // The write that removes the last finalizer is answered with the object, at its old version.
        let is_gone = if object.is_terminating() {
            !outline.is_held()
        } else {
            verb == Verb::Delete
        };
        match is_gone {
            true => Self::Gone {
                uid: object.uid().into(),
                last: Some(object),
            },
            false => Self::Object(object),
        }
    }

    fn of_status(verb: Verb, reply: &Reply) -> Self {
        let status = serde_json::from_slice::<Outline>(&reply.body).ok();
        match status
            .as_ref()
            .and_then(|status| status.details.get("uid")?.as_str())
        {
            Some(uid) if verb == Verb::Delete => Self::Gone {
                uid: uid.into(),
                last: None,
            },
            _ => Self::Other,
        }
    }
}

impl Outline {
    fn is_held(&self) -> bool {
        let spec = self.spec.as_ref().filter(|_| self.kind == "Namespace");
        let spec = spec.and_then(|spec| serde_json::from_str::<NamespaceSpec>(spec.get()).ok());
        !self.metadata.finalizers.is_empty()
            || self
                .metadata
                .deletion_grace_period_seconds
                .is_some_and(|seconds| seconds > 0)
            || spec.is_some_and(|spec| !spec.finalizers.is_empty())
    }
}

//! Deleting one object.

use serde_json::{Value, json};
use trimtab_store::{Object, View};

use super::{
    Name, Objects,
    answer::Answer,
    write::{JSON, Write},
};
use crate::{Result, api::Verb};

/// What happens to the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Propagation {
    /// They are deleted afterwards. As in kubectl this is the default, for Jobs too.
    #[default]
    Background,
    /// They are deleted first.
    Foreground,
    /// They stay.
    Orphan,
}

/// Conditions on a deletion, and its manner.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeleteOptions {
    propagation: Propagation,
    grace_period_seconds: Option<u32>,
    uid: Option<String>,
    resource_version: Option<String>,
    pub(super) allows_everything: bool,
}

impl DeleteOptions {
    /// No conditions, background propagation, and the object's own grace period.
    pub fn new() -> Self {
        Self::default()
    }

    /// What happens to its dependents.
    pub fn propagation(self, propagation: Propagation) -> Self {
        Self {
            propagation,
            ..self
        }
    }

    /// How long it may take to stop.
    pub fn grace_period_seconds(self, seconds: u32) -> Self {
        Self {
            grace_period_seconds: Some(seconds),
            ..self
        }
    }

    /// Fails with a conflict if the name belongs to another object by now.
    pub fn if_uid(self, uid: impl Into<String>) -> Self {
        Self {
            uid: Some(uid.into()),
            ..self
        }
    }

    /// Fails with a conflict if the object is no longer in this very state.
    pub fn if_unchanged<K>(self, object: &Object<K>) -> Self {
        Self {
            resource_version: Some(object.resource_version().into()),
            ..self.if_uid(object.uid())
        }
    }

    /// Lets a [delete by query](Objects::delete_matching_with) empty a namespace or the cluster.
    pub fn even_everything(self) -> Self {
        Self {
            allows_everything: true,
            ..self
        }
    }

    pub(super) fn has_preconditions(&self) -> bool {
        self.uid.is_some()
    }

    /// A delete with a body ignores the URL's parameters, so the dry run has to be in it.
    pub(super) fn to_json(&self, named_uid: Option<&str>, is_dry_run: bool) -> Value {
        let mut options = json!({
            "propagationPolicy": format!("{:?}", self.propagation),
            "gracePeriodSeconds": self.grace_period_seconds,
            "dryRun": is_dry_run.then_some(["All"]),
        });
        if let Some(uid) = self.uid.as_deref().or(named_uid) {
            options["preconditions"] =
                json!({ "uid": uid, "resourceVersion": self.resource_version });
        }
        options
    }
}

/// What a deletion came to.
#[derive(Clone, Debug)]
pub enum Deletion<K> {
    /// The object is gone.
    Gone,
    /// A finalizer or a grace period still holds it.
    Terminating(Object<K>),
    /// There was no such object.
    Absent,
}

impl<K: View> Objects<K> {
    /// Deletes the object. One that does not exist is no error. Given an object and not just its
    /// name, it never deletes a successor with the same name.
    pub async fn delete(&self, name: impl Into<Name<'_>>) -> Result<Deletion<K>> {
        self.delete_with(name, &DeleteOptions::new()).await
    }

    /// As [`delete`](Self::delete), under these conditions.
    pub async fn delete_with(
        &self,
        name: impl Into<Name<'_>>,
        options: &DeleteOptions,
    ) -> Result<Deletion<K>> {
        let name = name.into();
        let kind = self.open().await?;
        let body = options
            .to_json(name.uid, self.settings().is_dry_run)
            .to_string()
            .into_bytes();
        match self
            .write(
                &kind,
                Write::new(Verb::Delete, self.qualify(&kind, name)?, JSON, body),
            )
            .await
        {
            Ok((Answer::Object(object), _)) => Ok(Deletion::Terminating(object.into_view())),
            Ok(_) => Ok(Deletion::Gone),
            Err(error) if error.is_not_found() => Ok(Deletion::Absent),
            Err(error)
                if error.is_conflict() && name.uid.is_some() && !options.has_preconditions() =>
            {
                Ok(Deletion::Absent)
            }
            Err(error) => Err(error),
        }
    }
}

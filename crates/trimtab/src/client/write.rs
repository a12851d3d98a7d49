//! The one way in which every write reaches the server and the cache.

use std::sync::Arc;

use trimtab_query::Kind;
use trimtab_store::{Object, View};

use super::{Name, Objects, answer::Answer, live};
use crate::{
    Result,
    api::{Reply, Request, Verb},
    cache::{KindCache, Outcome, OwnWrite, Range},
};

pub(super) const JSON: &str = "application/json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";
pub(crate) const STATUS: Option<&str> = Some("status");
const DEFAULT_FIELD_MANAGER: &str = "trimtab";

/// What the server does about unknown and duplicate fields in a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValidation {
    /// Drops them.
    Ignore,
    /// Drops them with a warning, which is logged. This is the server's default.
    Warn,
    /// Refuses the write.
    Strict,
}

/// A write that the server accepted.
pub(crate) struct Written<'a> {
    pub(crate) kind: &'a Kind,
    pub(crate) verb: Verb,
    pub(crate) subresource: Option<&'a str>,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) answer: &'a Answer,
    /// It was answered with a version that the cache had before it was sent.
    pub(crate) changed_nothing: bool,
}

/// One write, before the client's settings are applied to it.
pub(super) struct Write<'a> {
    pub(super) verb: Verb,
    /// Qualified. The name is empty only in a create that generates one.
    pub(super) name: Name<'a>,
    pub(super) subresource: Option<&'a str>,
    pub(super) content_type: &'static str,
    pub(super) body: Vec<u8>,
    pub(super) force: bool,
}

impl<'a> Write<'a> {
    pub(super) fn new(
        verb: Verb,
        name: Name<'a>,
        content_type: &'static str,
        body: Vec<u8>,
    ) -> Self {
        Self {
            verb,
            name,
            subresource: None,
            content_type,
            body,
            force: false,
        }
    }
}

impl<K: View> Objects<K> {
    /// A write whose reply is the object.
    pub(super) async fn write_object(
        &self,
        kind: &Arc<KindCache>,
        write: Write<'_>,
    ) -> Result<Object<K>> {
        match self.write(kind, write).await?.0 {
            Answer::Object(object)
            | Answer::Gone {
                last: Some(object), ..
            } => Ok(object.into_view()),
            _ => Err(trimtab_store::Error::Malformed {
                kind: kind.kind().kind.clone(),
                reason: "the reply to a write is not the object".into(),
            }
            .into()),
        }
    }

    pub(super) async fn write(
        &self,
        kind: &Arc<KindCache>,
        write: Write<'_>,
    ) -> Result<(Answer, Reply)> {
        let Write {
            verb,
            name,
            subresource,
            ..
        } = write;
        let settings = self.settings();
        let target = match (name.namespace, name.name) {
            ("", "") => Range::All,
            (namespace, "") => Range::Namespace(namespace),
            (namespace, name) => Range::Name(namespace, name),
        };
        let own = (!settings.is_dry_run).then(|| OwnWrite::begin(&settings.cache, kind, target));
        let reply = match kind.api().send(self.request(kind, write)).await {
            Ok(reply) => reply,
            Err(error) => {
                // A conflict or a miss shows that the cache is behind, so its next read catches up.
                let is_news =
                    error.is_conflict() || error.is_already_exists() || error.is_not_found();
                if let Some(own) = own.filter(|_| !error.is_outcome_unknown()) {
                    own.finish(if is_news {
                        Outcome::Contradicted
                    } else {
                        Outcome::Unchanged
                    });
                }
                return Err(error.into());
            }
        };
        let answer = Answer::of(kind, verb, subresource, &reply);
        if let Some(own) = own {
            let changed_nothing = matches!(&answer, Answer::Object(it) | Answer::Scaled(it)
                if own.version_before() == Some(it.resource_version()));
            match &answer {
                Answer::Object(object) => own.finish(Outcome::Written(object)),
                Answer::Gone { uid, .. } => own.finish(Outcome::Deleted { uid }),
                Answer::Scaled(_) | Answer::Other => drop(own),
            }
            let generated = if let Answer::Object(object) = &answer {
                object.name()
            } else {
                name.name
            };
            let (kind, namespace) = (kind.kind(), name.namespace);
            let written = Written {
                kind,
                verb,
                subresource,
                namespace,
                name: generated,
                answer: &answer,
                changed_nothing,
            };
            settings
                .on_write
                .iter()
                .for_each(|observer| observer(&written));
        }
        Ok((answer, reply))
    }

    fn request(&self, kind: &KindCache, write: Write<'_>) -> Request {
        let settings = self.settings();
        let posts_to_collection = write.verb == Verb::Create && write.subresource.is_none();
        let name = if posts_to_collection {
            Name {
                name: "",
                ..write.name
            }
        } else {
            write.name
        };
        let mut request =
            live::request(kind, write.verb, name).body(write.content_type, write.body);
        if let Some(subresource) = write.subresource {
            request = request.subresource(subresource);
        }
        if let Some(fence) = &settings.fence {
            request = request.guard(fence.clone());
        }
        let required = (write.verb == Verb::Apply).then_some(DEFAULT_FIELD_MANAGER);
        let validation = settings
            .field_validation
            .map(|validation| format!("{validation:?}"));
        let has_fields = write.verb != Verb::Delete;
        let params = [
            ("dryRun", settings.is_dry_run.then_some("All")),
            ("force", write.force.then_some("true")),
            (
                "fieldManager",
                settings
                    .field_manager
                    .as_deref()
                    .or(required)
                    .filter(|_| has_fields),
            ),
            (
                "fieldValidation",
                validation.as_deref().filter(|_| has_fields),
            ),
        ];
        let given = params
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        given.fold(request, |request, (key, value)| request.param(key, value))
    }
}

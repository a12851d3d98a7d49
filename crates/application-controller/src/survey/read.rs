//! Making a survey from the cache. Nothing here writes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use trimtab::{Client, Decoded, Error, Object, Query, api::Resource, readiness};

use super::{Item, Policy, Survey, nesting};
use crate::{
    application::{Application, GroupKind},
    kinds::{
        Kinds, Miss,
        spelling::{self, means},
    },
    ownership::{Decision, Membership, Objection, Owned, Owner},
    status,
};

/// A kind to read, and how its matches relate to the Application.
type Listed = (Arc<Resource>, Membership);

pub(crate) struct Surveyor<'a> {
    pub(crate) application: &'a Decoded<Application>,
    pub(crate) client: &'a Client,
    pub(crate) kinds: &'a Kinds,
    pub(crate) policy: &'a Policy,
}

impl Surveyor<'_> {
    pub(crate) async fn survey(&self) -> Survey {
        let mut survey = Survey {
            unchecked: status::remembered_kinds(&self.application.status),
            ..Survey::default()
        };
        let selector = match Query::new().selector(self.application.spec.selector.as_ref()) {
            Ok(selector) => selector,
            Err(error) => {
                survey
                    .errors
                    .push(format!("spec.selector is invalid: {error}"));
                return survey;
            }
        };
        let mut listed = self.listed(&mut survey).await;
        listed.extend(self.dropped(&mut survey).await);
        let reads = join_all(listed.iter().map(|kind| self.read(kind, &selector))).await;
        for ((resource, membership), read) in listed.iter().zip(reads) {
            let kind = GroupKind::from(&resource.kind);
            let is_listed = *membership != Membership::Outside;
            match read {
                Ok(items) => {
                    survey.unchecked.remove(&kind);
                    if is_listed && items.iter().all(|item| item.readiness.is_none()) {
                        survey.unmatched.push(kind);
                    }
                    survey.items.extend(items);
                }
                Err(error) if error.is_no_such_kind() => {
                    self.client.api().forget(&resource.kind);
                    survey.needs_retry = true;
                    survey
                        .unresolved
                        .extend(is_listed.then(|| absent(&kind, None)));
                }
                Err(_) if !is_listed => survey.needs_retry = true,
                Err(Error::NotSynced { cause: None, .. }) => survey.is_loading = true,
                Err(error) if error.is_forbidden() && !resource.namespaced => {
                    survey.unresolved.push(format!(
                        "{kind}: the controller may not read this cluster-scoped kind"
                    ));
                }
                Err(error) => {
                    survey.needs_retry |= selector.is_nothing();
                    survey.errors.push(error.to_string());
                }
            }
        }
        drop_aliases(&mut survey.items);
        if let Err(error) =
            nesting::regrade_cycles(self.application, self.client, &mut survey.items).await
        {
            survey.errors.push(error.to_string());
        }
        survey.items.sort_by_key(|item| item.readiness.is_none());
        survey
    }

    /// The kinds of `componentKinds`, each once.
    async fn listed(&self, survey: &mut Survey) -> Vec<Listed> {
        let entries = &self.application.spec.component_kinds;
        let resolved = join_all(entries.iter().map(|entry| self.kinds.resolve(entry))).await;
        let mut listed: Vec<Listed> = Vec::new();
        for (entry, resolved) in entries.iter().zip(resolved) {
            match resolved {
                Err(Miss::Outage(error)) => survey.errors.push(error),
                Err(Miss::Absent { likely }) => {
                    survey.unchecked.retain(|kind| !means(entry, kind));
                    survey.unresolved.push(absent(entry, likely));
                }
                Ok(resource) if !self.policy.allows(&GroupKind::from(&resource.kind)) => {
                    survey.unresolved.push(format!(
                        "{entry}: not among the controller's --allowed-kinds"
                    ));
                }
                Ok(resource) if !resource.supports("list") => {
                    survey
                        .unresolved
                        .push(format!("{entry}: the server cannot list this kind"));
                }
                Ok(resource) => {
                    let membership = match spelling::upstream_honours(entry, &resource.kind) {
                        true => Membership::Inside,
                        false => Membership::SkippedUpstream,
                    };
                    let name = GroupKind::from(&resource.kind);
                    match listed
                        .iter_mut()
                        .find(|(known, _)| GroupKind::from(&known.kind) == name)
                    {
                        Some((_, known)) if membership == Membership::Inside => *known = membership,
                        Some(_) => {}
                        None => listed.push((resource, membership)),
                    }
                }
            }
        }
        listed
    }

    /// The kinds that the Application had and no longer asks for. This goes by the entries' text,
    /// so that one which failed to resolve never looks dropped.
    async fn dropped(&self, survey: &mut Survey) -> Vec<Listed> {
        let entries = &self.application.spec.component_kinds;
        let mut dropped = Vec::new();
        for kind in survey.unchecked.clone() {
            if self.policy.allows(&kind) && entries.iter().any(|entry| means(entry, &kind)) {
                continue;
            }
            match self.kinds.resolve(&kind).await {
                Ok(resource) if GroupKind::from(&resource.kind) == kind => {
                    dropped.push((resource, Membership::Outside));
                }
                Ok(_) | Err(Miss::Absent { .. }) => drop(survey.unchecked.remove(&kind)),
                Err(Miss::Outage(_)) => {}
            }
        }
        dropped
    }

    async fn read(
        &self,
        (resource, membership): &Listed,
        selector: &Query,
    ) -> trimtab::Result<Vec<Item>> {
        let application = self.application;
        let nearby = match resource.namespaced {
            true => Query::new().namespace(application.namespace()),
            false => Query::new(),
        };
        let is_selecting = *membership != Membership::Outside && !selector.is_nothing();
        let mut selected = Vec::new();
        if is_selecting {
            let objects = self.kinds.objects(self.client, &resource.kind)?;
            selected = objects.list(&nearby.clone().and(selector.clone())).await?;
            selected.retain(|object| object.uid() != application.uid());
        }
        // The read above already reruns this when an object stops matching.
        let objects = self
            .kinds
            .objects(&self.client.untracked(), &resource.kind)?;
        let mut strays = objects.list(&nearby.owned_by(application.uid())).await?;
        let names: HashSet<&str> = selected.iter().map(Object::name).collect();
        strays.retain(|object| !names.contains(object.name()));

        let owner = Owner::new(application);
        let selected = selected.into_iter().map(|object| (object, *membership));
        let strays = strays
            .into_iter()
            .map(|object| (object, Membership::Outside));
        let item = |(object, membership): (Object<Owned>, Membership)| {
            let decision = owner.decide(&object.decode_whole()?, membership, self.policy.may_adopt);
            let readiness = (membership != Membership::Outside).then(|| readiness::grade(&object));
            Ok(Item {
                object,
                readiness,
                decision,
                failure: None,
            })
        };
        selected.chain(strays).map(item).collect()
    }
}

/// Two groups can serve one object, as with Events. The entry with the best claim on it decides,
/// or one would release what the other adopts.
fn drop_aliases(items: &mut Vec<Item>) {
    let mut best = HashMap::new();
    let mut is_alias = vec![false; items.len()];
    for (position, item) in items.iter().enumerate() {
        let (uid, name) = (item.object.uid(), item.object.name());
        if uid.is_empty() {
            continue;
        }
        let is_misspelt = matches!(
            item.decision,
            Decision::Leave(Objection::Spelling) | Decision::Release(Objection::Spelling)
        );
        let rank = (item.readiness.is_none(), is_misspelt, position);
        if let Some(rival) = best.insert((uid, name), rank) {
            best.insert((uid, name), rank.min(rival));
            let (.., loser) = rank.max(rival);
            is_alias[loser] = true;
        }
    }
    let mut is_alias = is_alias.into_iter();
    items.retain(|_| is_alias.next() == Some(false));
}

fn absent(entry: &GroupKind, likely: Option<GroupKind>) -> String {
    let hint =
        likely.map(|it| format!(" (did you mean group {:?}, kind {:?}?)", it.group, it.kind));
    format!(
        "{entry}: the server has no such kind{}",
        hint.unwrap_or_default()
    )
}

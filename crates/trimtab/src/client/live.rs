//! Reads that the server answers, with the cache's matcher for the terms that it cannot.

use std::collections::HashMap;

use trimtab_query::{Clause, Filter};
use trimtab_store::{Object, Probe, Store, wire::Encoded};

use super::{LiveList, Name};
use crate::{
    Result,
    api::{ListFrom, Request, Verb},
    cache::{KindCache, Pushdown, Range},
};

pub(super) async fn get(kind: &KindCache, name: Name<'_>) -> Result<Option<Object>> {
    match kind.api().send(request(kind, Verb::Get, name)).await {
        Ok(reply) => Ok(Some(kind.whole.wrap(Encoded::json(&reply.body))?)),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// A request about one object, whose name has been qualified.
pub(super) fn request(kind: &KindCache, verb: Verb, name: Name<'_>) -> Request {
    let namespace = Some(name.namespace).filter(|namespace| !namespace.is_empty());
    let request = Request::new(verb, kind.resource()).namespace(namespace);
    if name.name.is_empty() {
        request
    } else {
        request.name(name.name)
    }
}

/// The matching objects in a store of their own, so that order and paging are the cache's.
pub(super) async fn load(kind: &KindCache, filter: &Filter) -> Result<(Store, Vec<LiveList>)> {
    let mut store = Store::with_functions(kind.functions());
    let mut lists = Vec::new();
    for pushdown in pushdowns(kind, filter) {
        let (matching, examined) = list(kind, &pushdown, filter).await?;
        let Pushdown { selection, rest } = pushdown;
        let matched = matching.len();
        lists.push(LiveList {
            sent: selection.selectors,
            applied_locally: rest,
            examined,
            matched,
        });
        matching
            .into_iter()
            .for_each(|object| drop(store.put(object, None)));
    }
    Ok((store, lists))
}

/// Alternatives that differ only in what is tested here share one list.
fn pushdowns(kind: &KindCache, filter: &Filter) -> Vec<Pushdown> {
    let mut places = HashMap::new();
    let mut pushdowns: Vec<Pushdown> = Vec::new();
    for clause in filter.clauses() {
        for range in ranges(kind, clause) {
            let pushdown = Pushdown::new(kind.resource(), range, clause);
            let place = places.entry(pushdown.selection.selectors.clone());
            let place = *place.or_insert(pushdowns.len());
            match pushdowns.get_mut(place) {
                Some(shared) => shared.rest.extend(pushdown.rest.clauses().iter().cloned()),
                None => pushdowns.push(pushdown),
            }
        }
    }
    pushdowns
}

/// Named namespaces are listed one by one, which needs no right to the whole cluster.
fn ranges<'a>(kind: &KindCache, clause: &'a Clause) -> Vec<Range<&'a str>> {
    match clause.namespaces().filter(|_| kind.resource().namespaced) {
        Some(namespaces) => namespaces.into_iter().map(Range::Namespace).collect(),
        None => vec![Range::All],
    }
}

async fn list(
    kind: &KindCache,
    pushdown: &Pushdown,
    filter: &Filter,
) -> Result<(Vec<Object>, usize)> {
    let functions = kind.functions();
    let mut listing = kind.api().list(&pushdown.selection, ListFrom::Now).await?;
    let (mut matching, mut examined) = (Vec::new(), 0);
    loop {
        let encoded = match listing.next().await {
            Ok(Some(encoded)) => encoded,
            Ok(None) => return Ok((matching, examined)),
            Err(error) => {
                listing.restart(error).await?;
                (matching, examined) = (Vec::new(), 0);
                continue;
            }
        };
        examined += 1;
        let matches = pushdown.rest.is_everything() || {
            let object = kind.whole.wrap(encoded)?;
            let probe = Probe::new(&object, &functions);
            // An object that this list cannot test may match another alternative.
            probe
                .matches(&pushdown.rest)
                .or_else(|_| probe.matches(filter))?
        };
        if matches {
            matching.push(kind.whole.pack(encoded)?);
        }
    }
}

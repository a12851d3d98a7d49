//! Objects from a cache of the whole kind.

use anyhow::Result;
use trimtab::Query;

use super::{Get, Target};
use crate::terminal::Progress;

pub(super) async fn print(get: &mut Get<'_>, target: &Target) -> Result<()> {
    load(get, target).await?;
    let (mut query, mut objects) = (target.query.clone(), Vec::new());
    if target.names.is_empty() {
        objects = target.objects.list(&query).await?;
    } else {
        query = query.field_in("metadata.name", &target.names);
    }
    for name in &target.names {
        let namespace = target.namespace().unwrap_or_default();
        match target.objects.find((namespace, name)).await? {
            Some(object) => objects.push(object),
            None => get.problems.push(target.not_found(name)),
        }
    }
    if get.args.explain {
        get.explain(target, &target.objects.explain(&query).await?);
    }
    get.printer.sorted(target, objects)
}

/// Left to itself, the cache would load only the names and namespaces that the query can match.
pub(super) async fn load(get: &Get<'_>, target: &Target) -> Result<()> {
    let _progress = progress(get, target);
    let whole = Query::new();
    let whole = target.namespace().into_iter().fold(whole, Query::namespace);
    target.objects.count(&whole).await?;
    Ok(())
}

pub(super) fn progress(get: &Get<'_>, target: &Target) -> Progress {
    let (cache, kind) = (get.client.cache().clone(), target.objects.kind());
    Progress::start(&target.resource().plural, move || {
        let status = cache.status().into_iter().find(|it| it.kind == kind);
        status.map_or(0, |status| status.objects)
    })
}

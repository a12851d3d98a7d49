//! Objects and then their changes, from a subscription.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use trimtab::{
    Client, Object, Scope,
    cache::{Event, Subscription},
};

use super::{Get, Source, Target, cached, print::Change};
use crate::terminal;

pub(super) async fn print(get: &mut Get<'_>, target: &Target) -> Result<()> {
    let kind = target.objects.kind();
    match get.args.from {
        Source::Cache => cached::load(get, target).await?,
        Source::Server => {
            // A scope must be declared before its kind is used, and checking the query used it.
            get.client = Client::new(get.config.clone())?;
            let scope = Scope::new().matching(target.query.clone());
            get.client.cache().declare_kind(kind.clone(), scope)?;
        }
    }
    let objects = get.client.dynamic(kind.clone()).view();
    let mut subscription = objects.subscribe(&target.query);
    let existing = {
        let _progress = cached::progress(get, target);
        until_synced(&mut subscription).await?
    };
    if let ([name], []) = (&*target.names, &*existing) {
        bail!(target.not_found(name));
    }
    if get.args.explain {
        let answerer = match get.args.from {
            Source::Cache => objects,
            Source::Server => get.client.live().dynamic(kind).view(),
        };
        get.explain(target, &answerer.explain(&target.query).await?);
    }
    get.printer.sorted(target, existing)?;
    loop {
        get.printer.flush()?;
        let (change, object) = match subscription.next().await {
            Ok(Event::Added(object)) => (Change::Added, object),
            Ok(Event::Changed { new, .. }) => (Change::Modified, new),
            Ok(Event::Removed { last, .. }) => (Change::Deleted, last),
            Ok(_) => continue,
            Err(error) => {
                warn_of_delay(error);
                continue;
            }
        };
        get.printer.change = change;
        get.printer.stored(target, &object)?;
    }
}

pub(super) fn warn_of_delay(cause: impl std::fmt::Display) {
    terminal::note(format_args!("warning: {cause}; trying again"));
}

/// What exists, in the server's order.
async fn until_synced(subscription: &mut Subscription) -> Result<Vec<Object>> {
    let mut existing = BTreeMap::new();
    loop {
        match subscription.next().await? {
            Event::Synced => return Ok(existing.into_values().collect()),
            Event::Removed { last, .. } => drop(existing.remove(last.key())),
            event => existing.extend(event.object().map(|it| (it.key().to_owned(), it.clone()))),
        }
    }
}

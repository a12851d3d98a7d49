//! Objects from the server, printed as they arrive.

use std::collections::HashSet;

use anyhow::Result;
use trimtab::api::{
    Api,
    raw::{ListFrom, Selection},
};
use trimtab_store::{DecodeBudget, Packer, wire::Encoded};

use super::{Get, Tally, Target};

pub(super) async fn print(get: &mut Get<'_>, target: &Target) -> Result<()> {
    let api = get.client.api().clone();
    let mut selection = target.selection.clone();
    selection.metadata_only = get.printer.needs_only_metadata(target);
    let is_held_back = target.is_sorted() || !get.printer.streams_to_terminal();
    let mut tally = Tally::new(target, is_held_back);
    let packer = Packer::new(target.resource().kind.clone(), None, DecodeBudget::new(0));
    let mut to_sort = Vec::new();
    let mut replies = Vec::new();
    for name in &target.names {
        let reply = api.send(target.get_request(name)).await;
        replies.extend(get.found(target, name, reply)?);
    }
    let mut take = |object: Encoded<'_>| {
        match (tally.admits(object)?, target.is_sorted()) {
            (true, true) => to_sort.push(packer.pack(object)?),
            (true, false) => get.printer.object(target, object)?,
            (false, _) => {}
        }
        Ok(())
    };
    if target.names.is_empty() {
        each_object(&api, &selection, take).await?;
    } else {
        let mut objects = replies.iter().map(|reply| Encoded::json(&reply.body));
        objects.try_for_each(&mut take)?;
    }
    get.explain(target, &tally.finish());
    get.printer.sorted(target, to_sort)
}

/// Output cannot be taken back, so a list that has to start over skips the names it has given.
/// That happens when a kind turns out to need JSON, and when a pager outwaits the server.
async fn each_object(
    api: &Api,
    selection: &Selection,
    mut take: impl FnMut(Encoded<'_>) -> Result<()>,
) -> Result<()> {
    let mut given = HashSet::<Box<str>>::new();
    let mut has_restarted = false;
    let mut listing = api.list(selection, ListFrom::Now).await?;
    loop {
        match listing.next().await {
            Ok(Some(object)) => {
                let header = object.header()?;
                let key = format!("{}/{}", header.namespace, header.name);
                if given.insert(key.into()) || !has_restarted {
                    take(object)?;
                }
            }
            Ok(None) => return Ok(()),
            Err(error) => {
                listing.restart(error).await?;
                has_restarted = true;
            }
        }
    }
}

//! Random writes.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::Value;
use tokio::time::timeout;
use trimtab::{
    Client,
    client::{Deletion, Patch},
};

use crate::{
    journal::Fact,
    ledger::Ledger,
    report,
    storm::Storm,
    world::{COLOURS, Item, Key, SIZES, Sort, pick},
};

/// Somebody else, whom no proxy disturbs.
pub(crate) async fn write_from_outside(
    sort: Sort,
    client: Client,
    ledger: Ledger,
    mut storm: Storm,
) {
    while storm.lasts(0..200).await {
        let key = sort.any_key(&mut storm.rng);
        if let Some((_, Fact::Wrote(..))) = write(&client, &ledger, key, &mut storm.rng).await {
            report::count("writes from outside", 1);
        }
    }
}

/// Changes `key` in some way. Returns when that began, and what the client knows afterwards.
pub(crate) async fn write(
    client: &Client,
    ledger: &Ledger,
    key: Key,
    rng: &mut Rng,
) -> Option<(Instant, Fact)> {
    static TOKENS: AtomicU32 = AtomicU32::new(0);
    let token = format!("{:08}", TOKENS.fetch_add(1, Relaxed));
    let body = key.body(pick(rng, &COLOURS), pick(rng, &SIZES), &token);
    let objects = key.sort.objects(client).view::<Value>();
    let (name, began) = ((key.namespace, key.name), Instant::now());
    if rng.u8(..4) == 0 {
        let after = ledger.read().revision;
        let is_gone = matches!(objects.delete(name).await, Ok(Deletion::Gone));
        return is_gone.then_some((began, Fact::Deleted(key, after)));
    }
    // Some callers give up while their request is on its way.
    let patience = if rng.u8(..8) == 0 { 20 } else { 60_000 };
    let written = timeout(Duration::from_millis(patience), async {
        match rng.u8(..4) {
            0 => objects.create(&body).await,
            1 => objects.patch(name, &Patch::Merge(body)).await,
            _ => objects.force_apply(&body).await,
        }
    });
    let fact = match written.await {
        Ok(Ok(object)) => Fact::Wrote(key, Item::of(&object.into_view())),
        _ => Fact::Tried(key, token),
    };
    Some((began, fact))
}

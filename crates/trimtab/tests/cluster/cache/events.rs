//! Reading a subscription's events in tests.

use std::time::Instant;

use super::*;

pub(crate) async fn next_result<K>(events: &mut Subscription<K>) -> trimtab::Result<Event<K>> {
    let next = tokio::time::timeout(Duration::from_secs(30), events.next());
    next.await.unwrap_or_else(|_| panic!("no event came"))
}

/// The next event, past any news of a broken watch.
pub(crate) async fn next_event<K>(events: &mut Subscription<K>) -> Event<K> {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        match next_result(events).await {
            Ok(event) => return event,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
    }
}

pub(crate) fn describe<K>(event: &Event<K>) -> String {
    let what = match event {
        Event::Added(_) => "added".into(),
        Event::Changed { .. } => "changed".into(),
        Event::Removed { reason, .. } => format!("{reason:?}").to_lowercase(),
        Event::Resynced(_) => "resynced".into(),
        _ => return "synced".into(),
    };
    format!("{what} {}", event.object().unwrap().name())
}

/// The next `count` events in words, such as `added a` and `deleted b`.
pub(crate) async fn take<K>(events: &mut Subscription<K>, count: usize) -> Vec<String> {
    let mut taken = Vec::new();
    for _ in 0..count {
        taken.push(describe(&next_event(events).await));
    }
    taken
}

/// The objects that come before the synced mark.
pub(crate) async fn replay<K>(events: &mut Subscription<K>) -> Vec<Object<K>> {
    let mut objects = Vec::new();
    loop {
        match next_event(events).await {
            Event::Synced => return objects,
            Event::Added(object) => objects.push(object),
            other => panic!("{} before the synced mark", describe(&other)),
        }
    }
}

pub(crate) async fn assert_quiet<K>(events: &mut Subscription<K>) {
    if let Ok(event) = tokio::time::timeout(A_WHILE, next_event(events)).await {
        panic!("unexpected event: {}", describe(&event));
    }
}

/// The next error, past any events.
pub(crate) async fn next_error<K>(events: &mut Subscription<K>) -> Error {
    loop {
        if let Err(error) = next_result(events).await {
            return error;
        }
    }
}

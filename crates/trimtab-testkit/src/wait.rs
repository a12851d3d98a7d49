//! Waiting on conditions instead of sleeping.

use std::{fmt::Debug, time::Duration};

use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::error::{Error, Result, fail_test};

pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const INTERVAL: Duration = Duration::from_millis(25);

/// Calls `observe` until `accept` likes the state that it returns, and gives that state back.
///
/// # Panics
/// After 30 seconds, showing `claim` and the last state.
pub async fn eventually<T: Debug, F: Future<Output = T>>(
    claim: &str,
    observe: impl FnMut() -> F,
    accept: impl FnMut(&T) -> bool,
) -> T {
    eventually_within(PATIENCE, claim, observe, accept).await
}

/// [`eventually`] with another time limit.
///
/// # Panics
/// After `limit`, showing `claim` and the last state.
pub async fn eventually_within<T: Debug, F: Future<Output = T>>(
    limit: Duration,
    claim: &str,
    observe: impl FnMut() -> F,
    accept: impl FnMut(&T) -> bool,
) -> T {
    let outcome = until(limit, &format!("\"{claim}\""), observe, accept).await;
    outcome.unwrap_or_else(|error| fail_test(error))
}

/// Calls `observe` for the whole of `period`, and at least once.
///
/// # Panics
/// On the first state that `accept` dislikes, showing it, or when `observe` takes 30 seconds.
pub async fn consistently<T: Debug, F: Future<Output = T>>(
    period: Duration,
    claim: &str,
    mut observe: impl FnMut() -> F,
    mut accept: impl FnMut(&T) -> bool,
) {
    let start = Instant::now();
    loop {
        let is_last = start.elapsed() >= period;
        match timeout(PATIENCE, observe()).await {
            Ok(state) if accept(&state) => {}
            Ok(state) => fail_test(format!(
                "\"{claim}\" was false after {:?}; last state: {state:#?}",
                start.elapsed()
            )),
            Err(_) => fail_test(format!("\"{claim}\" could not be observed in {PATIENCE:?}")),
        }
        if is_last {
            return;
        }
        sleep(INTERVAL).await;
    }
}

pub(crate) async fn until<T: Debug, F: Future<Output = T>>(
    limit: Duration,
    what: &str,
    mut observe: impl FnMut() -> F,
    mut accept: impl FnMut(&T) -> bool,
) -> Result<T> {
    let deadline = Instant::now() + limit;
    let mut last = None;
    while let Ok(state) = timeout_at(deadline, observe()).await {
        if accept(&state) {
            return Ok(state);
        }
        last = Some(state);
        if Instant::now() >= deadline {
            break;
        }
        sleep(INTERVAL).await;
    }
    Err(Error::Timeout {
        what: what.to_owned(),
        limit,
        last: last.map_or_else(
            || "none, the first look never returned".to_owned(),
            |state| format!("{state:#?}"),
        ),
    })
}

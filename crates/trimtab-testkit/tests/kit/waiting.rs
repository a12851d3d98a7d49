use std::{future, time::Duration};

use trimtab_testkit::{consistently, eventually, eventually_within};

const SHORT: Duration = Duration::from_millis(50);

fn counter() -> impl FnMut() -> future::Ready<u32> {
    let mut counts = 1..;
    move || future::ready(counts.next().unwrap())
}

#[tokio::test]
async fn eventually_returns_the_accepted_state() {
    assert_eq!(
        eventually("it reaches three", counter(), |count| *count >= 3).await,
        3
    );
}

#[tokio::test]
#[should_panic(expected = "\"it is ready\"; last state: \"Pending\"")]
async fn eventually_shows_the_last_state() {
    eventually_within(
        SHORT,
        "it is ready",
        || async { "Pending" },
        |phase| *phase == "Ready",
    )
    .await;
}

#[tokio::test]
#[should_panic(expected = "never returned")]
async fn eventually_gives_up_on_a_look_that_hangs() {
    eventually_within(SHORT, "it answers", future::pending::<()>, |()| true).await;
}

#[tokio::test]
#[should_panic(expected = "last state: 3")]
async fn consistently_shows_the_first_bad_state() {
    consistently(SHORT, "it is positive", counter(), |count| *count > 0).await;
    consistently(
        Duration::from_secs(30),
        "it stays small",
        counter(),
        |count| *count < 3,
    )
    .await;
}

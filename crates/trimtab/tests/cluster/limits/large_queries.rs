use trimtab::query::limits::{ALTERNATIVES, SET_VALUES, TERMS};

use super::*;

/// `query` selects the ConfigMaps that have the value `7` and a name from `m0` to `m9`.
async fn is_answered_and_followed(query: impl Fn(Query) -> Query, also_live: bool) {
    let f = Fixture::new().await;
    let query = query(f.here());
    f.put("m1", "7").await;
    f.put("other", "no").await;
    assert_eq!(f.names(&query).await, ["m1"]);
    if also_live {
        let live = f.client.live().list::<ConfigMap>(&query).await.unwrap();
        assert_eq!(names(&live), ["m1"]);
    }

    let mut events = f.follow(&query).await;
    let (sender, mut answers) = mpsc::unbounded_channel();
    let read = move |_: Object<ConfigMap>, ctx: Context| {
        let (sender, query) = (sender.clone(), query.clone());
        async move {
            drop(sender.send(names(&ctx.list::<ConfigMap>(&query).await?)));
            Result::<_>::Ok(Action::Done)
        }
    };
    let reader = Controller::of::<ConfigMap>("reader").matching(f.here().named("other"));
    let _running = reader.reconcile(read).start(&f.client);
    assert_eq!(next(&mut answers).await, ["m1"]);
    f.put("another", "no").await;
    f.put("m2", "7").await;
    assert_eq!(take(&mut events, 1).await, ["added m2"]);
    assert_eq!(next(&mut answers).await, ["m1", "m2"]);
}

#[tokio::test]
async fn a_set_of_ten_thousand_values_works_everywhere() {
    let names = || (0..10_000).map(|n| format!("m{n}"));
    is_answered_and_followed(|it| it.label_in("v", 0..10_000), true).await;
    is_answered_and_followed(|it| it.field_in("metadata.name", names()), true).await;
    let others = || names().chain(["other".into(), "another".into()]).skip(10);
    is_answered_and_followed(|it| it.field_not_in("metadata.name", others()), true).await;
}

#[tokio::test]
async fn the_largest_set_works_everywhere() {
    is_answered_and_followed(|it| it.field_in("data.v", 0..SET_VALUES), true).await;
}

#[tokio::test]
async fn the_most_terms_work_everywhere() {
    let widen = |query: Query, n| query.label_not_in(&format!("k{n}"), ["a"]);
    is_answered_and_followed(|it| (2..TERMS).fold(it.label_eq("v", 7), widen), true).await;
    let repeat = |query: Query, n| query.label_in("v", [7, n]);
    is_answered_and_followed(|it| (1..TERMS).fold(it, repeat), true).await;
}

#[tokio::test]
async fn alternatives_that_ask_the_server_the_same_share_one_live_list() {
    let f = Fixture::new().await;
    f.put("a", "7").await;
    f.put("b", "no").await;
    let or = |query: Query, n| query.or(f.here().field_eq("data.v", n));
    let any = (0..ALTERNATIVES).fold(Query::nothing(), or);
    let live = f.client.live().list::<ConfigMap>(&any).await.unwrap();
    assert_eq!(names(&live), ["a"]);
    assert_eq!(
        f.proxy.requests().iter().filter(|it| is_load(it)).count(),
        1
    );
}

#[tokio::test]
async fn the_most_alternatives_work_in_the_cache() {
    let or = |query: Query, n| query.or(Query::new().label_eq("v", n));
    let any = (0..ALTERNATIVES).fold(Query::nothing(), or);
    is_answered_and_followed(|it| it.and(any.clone()), false).await;
}

#[tokio::test]
async fn a_client_may_open_as_many_watches_as_the_hard_limit_on_files_allows() {
    use rustix::process::{Resource::Nofile, getrlimit, setrlimit};
    let config = plane().await.config();
    // Barely lowered, because the other tests share this process.
    let mut lowered = getrlimit(Nofile);
    lowered.current = lowered.current.map(|files| files - 1);
    setrlimit(Nofile, lowered).unwrap();
    trimtab::Client::new(config).unwrap();
    assert_eq!(getrlimit(Nofile).current, lowered.maximum);
}

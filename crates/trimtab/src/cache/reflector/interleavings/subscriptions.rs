use shuttle::thread;
use trimtab_query::Filter;

use super::{NAMESPACE, Stage};
use crate::{
    api,
    cache::{Event, Range, Removal, listeners::subscription::Attached},
    sync::explore,
};

fn subscribe(stage: &Stage) -> Attached {
    Attached::new(&stage.kind, Filter::everything(), false).unwrap()
}

fn heard_by(subscriber: &Attached) -> Vec<Event> {
    let events = std::iter::from_fn(|| subscriber.try_next());
    events.map(Result::unwrap).collect()
}

#[test]
fn a_subscription_that_ends_takes_no_other_with_it() {
    explore(100, |client| {
        let stage = Stage::loading(client, Range::All);
        let old = subscribe(&stage);
        let new = thread::scope(|scope| {
            scope.spawn(|| drop(old));
            subscribe(&stage)
        });
        stage.list(&stage.reflector(Range::All), || {});
        assert!(matches!(heard_by(&new)[..], [Event::Synced]));
    });
}

#[test]
fn a_list_that_is_older_than_a_dropped_feed_deletes_nothing() {
    explore(1, |client| {
        let name = Range::Name(NAMESPACE, "web");
        let stage = Stage::loading(client, name);
        stage.write("other", Some("red"));
        let wide = stage.reflector(Range::All);
        let mut subscriber = None;
        stage.list(&wide, || {
            stage.write("web", Some("red"));
            stage.relist();
            stage.kind.mutate(|state| state.drop_feed(&name.owned()));
            subscriber = Some(subscribe(&stage));
        });
        stage.list(&wide, || {});

        let heard = heard_by(&subscriber.unwrap());
        let is_deletion = |it: &Event| {
            matches!(
                it,
                Event::Removed {
                    reason: Removal::Deleted,
                    ..
                }
            )
        };
        assert!(!heard.iter().any(is_deletion), "{heard:?}");
        assert!(matches!(&heard[..], [.., Event::Added(it), Event::Synced] if it.name() == "web"));
    });
}

#[test]
fn a_list_that_is_older_than_a_refused_feed_brings_nothing_back() {
    explore(1, |client| {
        let name = Range::Name(NAMESPACE, "web");
        let stage = Stage::loading(client, name);
        stage.write("web", Some("red"));
        stage.list(&stage.reflector(Range::All), || {
            stage.write("web", None);
            stage.relist();
            let lane = stage.watch.lock().unwrap().0.lane.clone();
            let refusal = api::Error::NoSuchKind {
                name: String::new(),
                nearest: None,
            }
            .into();
            stage
                .kind
                .mutate(|state| stage.kind.report_trouble(state, &lane, &refusal));
        });
        assert!(stage.kind.state.read().shown(name).is_none());
    });
}

use futures::FutureExt;
use shuttle::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};
use trimtab_store::Store;

use super::{NAMESPACE, Stage, pick};
use crate::{
    cache::{Outcome, OwnWrite, Range, Want},
    sync::explore,
};

const NAME: &str = "web";

#[test]
fn no_read_is_older_than_an_own_write_or_an_earlier_read() {
    explore(600, |client| {
        let stage = Stage::new(client, &[NAME]);
        let floor = AtomicUsize::new(1);
        let any_write = || pick(&[Some("red"), Some("blue"), None]);
        let write_and_read = || {
            for _ in 0..2 {
                let written = stage.own_write(NAME, any_write());
                floor.fetch_max(written.map_or(0, |it| it.revision), SeqCst);
                read(&stage, &floor);
            }
        };
        thread::scope(|scope| {
            scope.spawn(write_and_read);
            scope.spawn(write_and_read);
            scope.spawn(|| stage.write(NAME, any_write()));
            for _ in 0..4 {
                pick(&[Stage::follow, Stage::follow, Stage::relist])(&stage);
                read(&stage, &floor);
            }
        });
        // Nothing that is left in the overlay may hide the last write, or the one after it.
        for _ in 0..2 {
            stage.follow();
            let history = stage.history();
            let latest = history.living().next().map(|it| it.revision);
            assert_eq!(
                shown(stage.kind.state.read().store()),
                latest,
                "{:?}",
                history.0
            );
            stage.write(NAME, Some("red"));
        }
        stage.relist();
        assert_eq!(stage.kind.state.read().overlay().len(), 0);
    });
}

fn shown(store: &Store) -> Option<usize> {
    store.get(NAMESPACE, NAME)?.resource_version().parse().ok()
}

/// The answer must be a state from `floor` on, and raises it to that.
fn read(stage: &Stage, floor: &AtomicUsize) {
    let (from, want) = (floor.load(SeqCst), Range::Name(NAMESPACE, NAME));
    let read = stage.kind.read(Want::Range(want), None, |it| Ok(shown(it)));
    // A read in doubt waits for the server, which is never wrong.
    let Some(seen) = read.now_or_never().map(Result::unwrap) else {
        return;
    };
    let history = stage.history();
    let fits = |&at: &usize| history.as_of(at, NAME).map(|it| it.revision) == seen;
    let fit = (from..=history.0.len()).find(fits);
    assert!(fit.is_some(), "{seen:?} after {from} in {:?}", history.0);
    floor.fetch_max(fit.unwrap(), SeqCst);
}

#[test]
fn a_deletion_is_not_undone_by_a_feed_that_started_over_while_it_was_on_its_way() {
    explore(1, |client| {
        let key = Range::Name(NAMESPACE, "web");
        let stage = Stage::loading(client, key);
        let uid = stage.write("web", Some("red")).unwrap().uid.to_string();
        stage.relist();
        let deletion = OwnWrite::begin(&stage.cache, &stage.kind, key);
        stage.kind.mutate(|state| state.drop_feed(&key.owned()));
        stage.list(&stage.reflector(key), || {
            stage.write("web", None);
            deletion.finish(Outcome::Deleted { uid: &uid });
        });
        let state = stage.kind.state.read();
        assert!(state.shown(key).is_none() || state.overlay().doubts.contains_key(&key));
    });
}

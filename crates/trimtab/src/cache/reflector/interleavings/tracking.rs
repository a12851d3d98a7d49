use std::{collections::BTreeSet, sync::Arc};

use shuttle::{
    future::block_on,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};
use trimtab_query::Query;
use trimtab_store::{Object, Store};

use super::{NAMESPACE, Stage, pick};
use crate::{
    cache::{Purpose, Range, Reader, Reads, Tracking, Wake, Want},
    sync::explore,
};

/// A run gets this object, then lists those of its colour, so that what it reads varies.
const GUIDE: &str = "guide";
const NAMES: [&str; 2] = [GUIDE, "web"];

struct Alarm(AtomicBool);

impl Reader for Alarm {
    fn wake(&self, _: Wake) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_reader_is_woken_until_it_has_read_the_final_answer() {
    explore(300, |client| {
        let stage = Stage::new(client, &NAMES);
        let alarm = Arc::new(Alarm(AtomicBool::new(true)));
        let tracking = Tracking {
            reads: Reads::new(alarm.clone()),
            purpose: Purpose::Answer,
        };
        let mut answer = BTreeSet::new();
        let mut run_if_woken = || {
            if alarm.0.swap(false, SeqCst) {
                answer = run(&stage, &tracking);
            }
        };
        let any_write = || pick(&[Some("red"), Some("blue"), Some("blue"), None]);
        thread::scope(|scope| {
            scope.spawn(|| stage.own_write(pick(&NAMES), any_write()));
            scope.spawn(|| {
                for _ in 0..2 {
                    stage.write(pick(&NAMES), any_write());
                    pick(&[Stage::follow, Stage::relist])(&stage);
                }
            });
            (0..3).for_each(|_| run_if_woken());
        });
        stage.follow();
        run_if_woken();

        let history = stage.history();
        let colour = history.as_of(history.0.len(), GUIDE).map(|it| it.colour);
        let alike = history.living().filter(|it| Some(it.colour) == colour);
        let truth = alike.map(|it| it.revision.to_string()).collect();
        assert_eq!(answer, truth, "{:?}", history.0);
        drop(tracking);
        assert_eq!(stage.kind.status().listeners, 0);
    });
}

/// The versions of the objects that have the guide's colour.
fn run(stage: &Stage, tracking: &Tracking) -> BTreeSet<String> {
    let kind = &stage.kind;
    tracking.reads.begin_run();
    let want = Want::Range(Range::Name(NAMESPACE, GUIDE));
    let get = |store: &Store| Ok(store.get(NAMESPACE, GUIDE).cloned());
    let mut alike: Vec<Object> = Vec::new();
    if let Some(guide) = block_on(kind.read(want, Some(tracking), get)).unwrap() {
        let revision: usize = guide.resource_version().parse().unwrap();
        let query = Query::new().label_eq("colour", stage.history().0[revision - 1].colour);
        let filter = block_on(kind.resolve(|dialect| query.resolve(dialect))).unwrap();
        let list = |store: &Store| store.select(&filter);
        alike = block_on(kind.read(Want::Filter(&filter), Some(tracking), list)).unwrap();
    }
    tracking.reads.forget_earlier_runs();
    alike
        .iter()
        .map(|it| it.resource_version().into())
        .collect()
}

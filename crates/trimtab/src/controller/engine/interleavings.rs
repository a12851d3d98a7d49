//! Workers and triggers on different threads, in the orders that shuttle finds.

use std::sync::Arc;

use shuttle::{
    future::{block_on, yield_now},
    rand::{Rng, thread_rng},
    sync::{Condvar, Mutex},
    thread,
};
use tokio_util::sync::CancellationToken;

use super::{Engine, worker::work};
use crate::{
    Action, Client, Context, Controller, Result,
    controller::{
        Cause, Key,
        schedule::echoes::{Mark, Signal},
    },
    sync::explore,
};

const KEYS: usize = 2;
const WORKERS: usize = 2;

#[derive(Default)]
struct Board {
    keys: Mutex<[Tally; KEYS]>,
    changed: Condvar,
}

#[derive(Default)]
struct Tally {
    triggers: u32,
    /// The triggers that there were when the last complete run began.
    served: u32,
    running: u32,
    most_running: u32,
}

impl Board {
    fn edit<T>(&self, key: usize, change: impl FnOnce(&mut Tally) -> T) -> T {
        let result = change(&mut self.keys.lock().unwrap()[key]);
        self.changed.notify_all();
        result
    }

    /// If it never comes to that, shuttle reports a deadlock.
    fn wait_until_served(&self) {
        let is_busy = |it: &Tally| it.served < it.triggers || it.running > 0;
        let is_early = |keys: &mut [Tally; KEYS]| keys.iter().any(is_busy);
        drop(self.changed.wait_while(self.keys.lock().unwrap(), is_early));
    }

    fn trigger(&self, engine: &Engine, key: usize) {
        let number = self.edit(key, |it| {
            it.triggers += 1;
            it.triggers
        });
        let mut signal = Signal::from(Cause::Stream);
        // One that could be an echo is held back until the run ends; any other is queued at once.
        let mark = Mark::removal(&number.to_string());
        signal.trigger.mark = thread_rng().gen_bool(0.5).then_some(mark);
        engine.signal(&Key::erase(key), signal);
    }

    async fn reconcile(self: Arc<Self>, key: usize) -> Result<Action> {
        let triggers = self.edit(key, |it| {
            it.running += 1;
            it.most_running = it.most_running.max(it.running);
            it.triggers
        });
        yield_now().await;
        self.edit(key, |it| {
            (it.running, it.served) = (it.running - 1, triggers)
        });
        Ok(Action::Done)
    }
}

#[test]
fn each_trigger_is_followed_by_a_run_and_no_key_runs_twice_at_once() {
    explore(300, |client: &Client| {
        let board = Arc::<Board>::default();
        let shared = board.clone();
        let running = Controller::keyed::<usize>("explored")
            .workers(WORKERS)
            .reconcile(move |key: usize, _: Context| shared.clone().reconcile(key))
            .start(client);
        let (engine, stop) = (&running.engine, CancellationToken::new());
        thread::scope(|scope| {
            for _ in 0..WORKERS {
                let work = work(engine.clone(), client.clone(), stop.clone());
                scope.spawn(|| block_on(stop.run_until_cancelled(work)));
            }
            let triggers = |keys: [usize; 3]| keys.map(|key| board.trigger(engine, key));
            let other = scope.spawn(move || triggers([0, 1, 0]));
            triggers([0, 0, 1]);
            other.join().unwrap();
            board.wait_until_served();
            // This one races with the workers' falling asleep.
            board.trigger(engine, 0);
            board.wait_until_served();
            stop.cancel();
        });
        for key in 0..KEYS {
            assert_eq!(board.edit(key, |it| it.most_running), 1);
        }
    });
}

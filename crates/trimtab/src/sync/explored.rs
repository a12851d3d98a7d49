//! Locks at which shuttle chooses the next thread during [`explore`]. Elsewhere they are plain.

use std::{
    cell::Cell,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use parking_lot::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use shuttle::{
    Config, Runner,
    scheduler::{PctScheduler, RandomScheduler},
};

use crate::Client;

const SEED: u64 = 1;
/// The most thread switches that a fault may need in order for the second scheduler to aim at it.
const DEPTH: usize = 4;

thread_local! {
    /// All of shuttle's threads are this one thread of the system.
    static IS_EXPLORING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `scenario` in `schedules` interleavings from each of two schedulers.
///
/// The client's runtime never runs, so no request is sent and no timer fires.
pub(crate) fn explore(schedules: usize, scenario: impl Fn(&Client) + Send + Sync + 'static) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().unwrap();
    let _inside = runtime.enter();
    let client = Client::new(kube::Config::new("http://127.0.0.1:0".parse().unwrap())).unwrap();
    let once = Arc::new(move || {
        let _exploring = Exploring::begin();
        scenario(&client);
    });
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    let again = once.clone();
    let random = RandomScheduler::new_from_seed(SEED, schedules);
    Runner::new(random, config.clone()).run(move || once());
    let aimed = PctScheduler::new_from_seed(SEED, DEPTH, schedules);
    Runner::new(aimed, config).run(move || again());
}

struct Exploring;

impl Exploring {
    fn begin() -> Self {
        IS_EXPLORING.set(true);
        Self
    }
}

impl Drop for Exploring {
    fn drop(&mut self) {
        IS_EXPLORING.set(false);
    }
}

#[derive(Default)]
pub(crate) struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }

    pub(crate) fn lock(&self) -> Guard<MutexGuard<'_, T>> {
        acquire(|| self.0.try_lock(), || self.0.lock())
    }
}

pub(crate) struct RwLock<T>(parking_lot::RwLock<T>);

impl<T> RwLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    pub(crate) fn read(&self) -> Guard<RwLockReadGuard<'_, T>> {
        acquire(|| self.0.try_read(), || self.0.read())
    }

    pub(crate) fn write(&self) -> Guard<RwLockWriteGuard<'_, T>> {
        acquire(|| self.0.try_write(), || self.0.write())
    }
}

fn acquire<G>(attempt: impl Fn() -> Option<G>, block: impl FnOnce() -> G) -> Guard<G> {
    if !may_switch() {
        return Guard(block(), SwitchAfter);
    }
    switch();
    loop {
        match attempt() {
            Some(guard) => return Guard(guard, SwitchAfter),
            None => shuttle::thread::yield_now(),
        }
    }
}

fn may_switch() -> bool {
    IS_EXPLORING.get() && !std::thread::panicking()
}

/// Unlike a yield, this does not ask the scheduler to prefer another thread.
fn switch() {
    shuttle::thread::sleep(Duration::ZERO);
}

pub(crate) struct Guard<G>(G, SwitchAfter);

struct SwitchAfter;

impl Drop for SwitchAfter {
    fn drop(&mut self) {
        if may_switch() {
            switch();
        }
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.0
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.0
    }
}

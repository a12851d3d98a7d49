use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use crate::controller::schedule::queue::{Priority, Queue, Tenanted};

/// A tenant and a name.
type Item = (u64, u32);

impl Tenanted for Item {
    fn tenant(&self) -> u64 {
        self.0
    }
}

fn drain(queue: &mut Queue<Item>, now: Instant) -> Vec<Item> {
    std::iter::from_fn(|| Some(queue.pop(now)?.0)).collect()
}

#[test]
fn fresh_keys_go_first_but_the_backlog_gets_every_fourth_turn() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    (10..13).for_each(|name| queue.add(&(0, name), Priority::Backlog, now));
    (0..7).for_each(|name| queue.add(&(0, name), Priority::Fresh, now));
    let order: Vec<u32> = drain(&mut queue, now).iter().map(|it| it.1).collect();
    assert_eq!(order, [0, 1, 2, 10, 3, 4, 5, 11, 6, 12]);
}

#[test]
fn tenants_take_turns() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    (0..1000).for_each(|name| queue.add(&(1, name), Priority::Fresh, now));
    (0..2).for_each(|name| queue.add(&(2, name), Priority::Fresh, now));
    assert_eq!(
        drain(&mut queue, now)[..5],
        [(1, 0), (2, 0), (1, 1), (2, 1), (1, 2)]
    );
}

#[test]
fn the_earliest_timer_wins_and_a_run_ends_it() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    let at = |seconds| now + Duration::from_secs(seconds);
    [5, 2, 9]
        .into_iter()
        .for_each(|it| queue.add_at(&(0, 0), at(it)));
    assert_eq!(queue.release_due(at(1)), Some(at(2)));
    assert_eq!(queue.pop(at(1)), None);
    assert_eq!(queue.release_due(at(2)), None);
    assert_eq!(queue.pop(at(3)), Some(((0, 0), Duration::from_secs(1))));
}

#[test]
fn under_random_use_no_key_runs_twice_at_once_and_no_request_is_lost_or_invented() {
    for seed in 0..200 {
        let (mut random, mut now) = (fastrand::Rng::with_seed(seed), Instant::now());
        let mut queue = Queue::default();
        let (mut owed, mut running) = (BTreeSet::<Item>::new(), BTreeSet::<Item>::new());
        for _ in 0..300 {
            let key = (random.u64(..2), random.u32(..3));
            now += Duration::from_millis(1);
            match random.u8(..7) {
                priority @ (0 | 1) => {
                    queue.add(
                        &key,
                        [Priority::Fresh, Priority::Backlog][usize::from(priority)],
                        now,
                    );
                    owed.insert(key);
                }
                2 if !running.contains(&key) => {
                    queue.add_at(&key, now + Duration::from_millis(random.u64(..20)));
                    owed.insert(key);
                }
                3 => {
                    queue.cancel(&key);
                    owed.remove(&key);
                }
                4 if running.remove(&key) => queue.done(&key, now),
                _ => {
                    queue.release_due(now);
                    if let Some((key, _)) = queue.pop(now) {
                        assert!(owed.remove(&key) && running.insert(key), "seed {seed}");
                    }
                }
            }
        }
        running.iter().for_each(|key| queue.done(key, now));
        queue.release_due(now + Duration::from_secs(1));
        let mut rest = drain(&mut queue, now);
        rest.sort_unstable();
        assert_eq!(rest, Vec::from_iter(owed), "seed {seed}");
    }
}

//! A short, repeatable run of each target, so that none rots between real ones.

use std::panic::catch_unwind;

use fastrand::Rng;
use trimtab_fuzz::TARGETS;

fn damage(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut input = seed.to_vec();
    let (at, from) = (random.usize(..seed.len()), random.usize(..seed.len()));
    match random.u8(..4) {
        0 => input[at] = random.u8(..),
        1 => input[at] = seed[from],
        2 => input.insert(at, seed[from]),
        _ => drop(input.drain(at.min(from)..at.max(from))),
    }
    input
}

#[test]
fn every_target_passes_on_its_seeds_and_on_damaged_ones() {
    let mut random = Rng::with_seed(1);
    for target in TARGETS {
        for seed in (target.seeds)() {
            let damaged = (0..100).map(|_| damage(&seed, &mut random));
            for input in [seed.clone()].into_iter().chain(damaged) {
                let passed = catch_unwind(|| (target.check)(&input)).is_ok();
                assert!(passed, "{}: {}", target.name, input.escape_ascii());
            }
        }
    }
}

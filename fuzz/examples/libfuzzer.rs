//! Runs one target under libFuzzer. `fuzz/run` builds and starts it.

#![no_main]
#![allow(clippy::expect_used, reason = "a panic is how a fuzzer reports")]

use std::{env, fs, sync::LazyLock};

use trimtab_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.expect("no target has that name")
});

fn write_seeds() {
    let folder = env::var("FUZZ_CORPUS").expect("start this with fuzz/run");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("{folder}/seed-{number}"), seed).expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.check)(input));

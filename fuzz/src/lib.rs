//! Fuzz targets for the parsers that trimtab writes itself.
//!
//! Private parsers are compiled into this crate by `#[path]`, under the module names that they
//! have in `trimtab`, so that none has to be public.

#![allow(
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a target reports"
)]
#![allow(
    dead_code,
    unreachable_pub,
    reason = "borrowed modules are used in part"
)]

mod api;
mod paths;
mod protobuf;
#[path = "../../crates/trimtab/src/rebase/mod.rs"]
mod rebase;
#[path = "../../crates/trimtab-store/tests/store/wire/sample.rs"]
mod sample;
mod selectors;
mod webhook;

use trimtab::{Client, Typed, kind_of};

/// One parser under test.
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the parser mishandles the input.
    pub check: fn(&[u8]),
}

macro_rules! targets {
    ($($name:literal => $module:ident),*) => {
        [$(Target { name: $name, seeds: $module::seeds, check: $module::check }),*]
    };
}

/// Every target.
pub static TARGETS: &[Target] = &targets![
    "selectors" => selectors,
    "paths" => paths,
    "protobuf" => protobuf,
    "framing" => api,
    "admission" => webhook
];

/// Separates the texts of one input. UTF-8 never holds it.
const SEPARATOR: u8 = 0xff;

fn join(texts: &[&str]) -> Vec<u8> {
    let parts: Vec<_> = texts.iter().map(|text| text.as_bytes()).collect();
    parts.join(&SEPARATOR)
}

/// The first `N` texts of an input. Missing and malformed ones are empty.
fn split<const N: usize>(input: &[u8]) -> [&str; N] {
    let mut parts = input.split(|&byte| byte == SEPARATOR);
    std::array::from_fn(|_| str::from_utf8(parts.next().unwrap_or_default()).unwrap_or_default())
}

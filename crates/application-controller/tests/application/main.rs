//! The program, on a real API server with the real garbage collector.

#![allow(clippy::unwrap_used, reason = "helpers fail the test by panicking")]

mod adoption;
mod kinds;
mod process;
mod races;
mod release;
mod running;
mod scene;
mod status;

use std::time::Duration;

use serde_json::{Value, json};
use trimtab_testkit::{Fault, Permission, Reply, consistently, eventually, proxy::Request};

use self::scene::*;

/// Long enough for a wrong write to show.
const A_WHILE: Duration = Duration::from_millis(400);

//! The wire formats, on bytes written here. `trimtab`'s `protobuf` test has the real server's.
#![allow(clippy::unwrap_used, reason = "test helpers")]

mod damage;
mod odd_objects;
mod sample;
mod table;
mod views;

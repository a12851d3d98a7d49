//! The wire formats, on bytes written here. `trimtab`'s `protobuf` test has the real server's.

mod damage;
mod odd_objects;
mod sample;
mod table;
mod views;

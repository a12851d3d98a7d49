//! What can be shown without a server.

mod queue;
mod schedule;
mod terms;

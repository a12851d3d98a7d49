//! Controllers: a function that is run for each object, and again whenever the object or anything
//! that the function read changes.
//!
//! Start with [`Controller::of`]. `docs/controllers.md` is the guide.

mod action;
mod builder;
mod children;
mod conditions;
mod context;
mod deletions;
mod echoes;
mod engine;
mod events;
mod finalizer;
mod gate;
mod handler;
mod history;
mod json;
mod key;
mod mapping;
mod metrics;
mod outline;
mod places;
mod predicate;
mod queue;
mod reconciled;
pub(crate) mod rights;
mod run;
mod running;
mod schedule;
mod source;
mod status;
mod strays;
#[cfg(test)]
mod tests;
mod text;
mod trigger;
mod watch;
mod worker;

pub use self::{
    action::Action,
    builder::{Builder, Controller, Gone, Keyed, Of, Subject},
    children::Applied,
    conditions::Condition,
    context::Context,
    events::EventType,
    handler::{BoxError, Handler, Reconciled},
    history::RunReport,
    key::{CustomKey, Key},
    predicate::{Change, Predicate},
    rights::Rights,
    running::{Running, Status},
    trigger::{Cause, Trigger},
    watch::{Route, Watch},
};
pub(crate) use self::{
    gate::{Gate, Term},
    metrics::Metrics,
};

//! Controllers: a function that is run for each object, and again whenever the object or anything
//! that the function read changes.
//!
//! Start with [`Controller::of`]. `docs/controllers.md` is the guide.

mod action;
mod builder;
mod children;
mod context;
mod engine;
mod events;
mod finalizer;
mod json;
mod key;
mod outline;
mod schedule;
mod source;
mod status;
#[cfg(test)]
mod tests;
mod text;

pub use self::{
    action::Action,
    builder::{
        Builder, Controller, Gone, Keyed, Of, Subject,
        handler::{BoxError, Handler, Reconciled},
        predicate::{Change, Predicate},
        rights::Rights,
        watch::{Route, Watch},
    },
    children::Applied,
    context::Context,
    engine::{
        history::RunReport,
        running::{Running, Status},
    },
    events::EventType,
    key::{CustomKey, Key},
    schedule::trigger::{Cause, Trigger},
    status::conditions::Condition,
};
pub(crate) use self::{
    builder::rights::Reach,
    engine::{
        gate::{Gate, Term},
        metrics::Metrics,
    },
};

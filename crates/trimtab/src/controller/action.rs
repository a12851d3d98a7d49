//! What a run asks for next.

use std::{fmt, time::Duration};

/// How a run ended. Returning an error instead is a [`Retry`](Self::Retry) that is also reported.
///
/// Whatever the action, someone else's change to the object or to what was read runs it again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing is left to do.
    Done,
    /// Run again after this long, at the latest.
    After(Duration),
    /// Run again after the backoff, which grows until a run ends otherwise.
    Retry,
    /// Trying again cannot help, for this reason. It is reported as an error.
    GiveUp(String),
    /// As [`Done`](Self::Done), and stop following what this key's runs read. A
    /// [keyed](super::Controller::keyed) controller says so of a key that has ceased to exist.
    Forget,
}

impl Action {
    /// [`GiveUp`](Self::GiveUp), with an error or a message as the reason.
    pub fn give_up(reason: impl fmt::Display) -> Self {
        Self::GiveUp(format!("{reason:#}"))
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self, Self::Done | Self::Forget)
    }
}

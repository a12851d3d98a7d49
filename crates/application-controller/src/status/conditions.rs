//! Updating a list of conditions that other writers share.

use crate::application::Condition;

/// What one condition should be.
pub(super) enum Finding {
    /// It is this controller's, whoever wrote it last.
    Always(&'static str, Verdict),
    /// An addition to upstream's conditions, absent without a verdict. One of the same type that
    /// gives none of these reasons is another writer's, and stays.
    Extra(&'static str, &'static [&'static str], Option<Verdict>),
}

/// A status, a reason and a message.
pub(super) struct Verdict(
    pub(super) &'static str,
    pub(super) &'static str,
    pub(super) String,
);

impl Finding {
    pub(super) fn apply_to(self, conditions: &mut Vec<Condition>, now: &str) {
        let (Self::Always(name, ..) | Self::Extra(name, ..)) = self;
        let held = conditions.iter().position(|it| it.r#type == name);
        let reason = held.map(|at| conditions[at].reason.as_deref().unwrap_or_default());
        let Verdict(status, reason, message) = match self {
            Self::Extra(_, ours, _) if reason.is_some_and(|it| !ours.contains(&it)) => return,
            Self::Always(_, verdict) | Self::Extra(.., Some(verdict)) => verdict,
            Self::Extra(.., None) => return conditions.retain(|it| it.r#type != name),
        };
        let condition = match held {
            Some(at) => &mut conditions[at],
            None => conditions.push_mut(Condition {
                r#type: name.into(),
                ..Condition::default()
            }),
        };
        let (reason, message) = (Some(reason.to_owned()), Some(message));
        if condition.status != status {
            condition.last_transition_time = Some(now.into());
        } else if (&condition.reason, &condition.message) == (&reason, &message) {
            return;
        }
        condition.last_update_time = Some(now.into());
        (condition.status, condition.reason, condition.message) = (status.into(), reason, message);
    }
}

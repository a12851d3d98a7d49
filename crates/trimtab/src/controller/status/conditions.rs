//! Status conditions, and merging them into those that an object has.

use serde_json::{Value, json};

use crate::controller::text;

const MESSAGE_BYTES: usize = 32_768;

/// One aspect of an object's state, for [`Context::set_status`](crate::Context::set_status).
/// Its transition time and observed generation are filled in when it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Condition {
    type_: String,
    status: &'static str,
    reason: String,
    message: String,
}

impl Condition {
    /// A condition such as `Ready` that holds or does not, for a `reason` in CamelCase.
    pub fn new(type_: impl Into<String>, holds: bool, reason: impl Into<String>) -> Self {
        Self {
            status: if holds { "True" } else { "False" },
            ..Self::unknown(type_, reason)
        }
    }

    /// A condition of which the controller cannot tell whether it holds.
    pub fn unknown(type_: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            type_: type_.into(),
            status: "Unknown",
            reason: reason.into(),
            message: String::new(),
        }
    }

    /// Details for people, cut to 32 KiB.
    pub fn message(self, message: impl ToString) -> Self {
        Self {
            message: text::cut(&message.to_string(), MESSAGE_BYTES).into(),
            ..self
        }
    }

    /// Adds this to `status.conditions`, or updates the one of its type in place.
    pub(super) fn merge_into(&self, status: &mut Value, generation: Option<i64>) {
        let mut all = match status["conditions"].take() {
            Value::Array(all) => all,
            _ => Vec::new(),
        };
        let at = all.iter().position(|it| it["type"] == self.type_);
        let at = at.unwrap_or_else(|| {
            all.push(json!({ "type": self.type_, "message": "", "reason": "" }));
            all.len() - 1
        });
        let stored = &mut all[at];
        if stored["status"] != self.status {
            stored["status"] = self.status.into();
            stored["lastTransitionTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
        }
        for (field, text) in [("reason", &self.reason), ("message", &self.message)] {
            // Some kinds leave an empty text out.
            if stored[field].as_str().unwrap_or("") != text {
                stored[field] = text.as_str().into();
            }
        }
        if let Some(generation) = generation {
            stored["observedGeneration"] = generation.into();
        }
        status["conditions"] = all.into();
    }
}

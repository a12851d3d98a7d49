//! What grading reads of an object, in whatever shape it comes.

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Facts {
    metadata: Generation,
    pub(super) spec: Value,
    pub(super) status: Value,
}

#[derive(Default, Deserialize)]
struct Generation {
    generation: Option<i64>,
}

impl Facts {
    /// Whether the status is of the current spec; `None` if the object does not say.
    pub(super) fn is_observed(&self) -> Option<bool> {
        Some(self.status["observedGeneration"].as_i64()? == self.metadata.generation?)
    }

    pub(super) fn wanted_replicas(&self) -> i64 {
        self.spec["replicas"].as_i64().unwrap_or(1)
    }

    /// A counter of the status. Servers leave out zeros.
    pub(super) fn count(&self, name: &str) -> i64 {
        self.status[name].as_i64().unwrap_or(0)
    }

    pub(super) fn all_reach(&self, wanted: i64, counters: &[&str]) -> bool {
        counters.iter().all(|name| self.count(name) >= wanted)
    }

    /// The first condition of this type.
    pub(super) fn condition(&self, name: &str) -> Option<&Value> {
        items(&self.status["conditions"]).find(|condition| condition["type"] == name)
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        self.reason_if(name, "True").is_some()
    }

    /// If the condition has this status, its reason, or for want of one its type.
    pub(super) fn reason_if<'a>(&'a self, name: &'a str, status: &str) -> Option<&'a str> {
        let condition = self.condition(name).filter(|it| it["status"] == status)?;
        Some(text(&condition["reason"]).unwrap_or(name))
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string that is not blank.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

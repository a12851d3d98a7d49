//! Where in an object the leader's record is stored.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_query::Kind;

/// Who leads, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockRecord {
    /// The leader's identity; empty if the lock is free.
    pub holder: String,
    /// How long a candidate waits after it last saw this record change.
    pub duration: Duration,
    /// When the holder took the lock.
    pub acquired: Option<Timestamp>,
    /// When the holder last renewed it.
    pub renewed: Option<Timestamp>,
    /// How often the holder has changed.
    pub transitions: u32,
}

/// A way to keep a [`LockRecord`] in a namespaced object.
///
/// The manager gets, creates, updates and watches the object, and keeps its other fields.
pub trait Lock: Send + Sync + 'static {
    /// The object's kind.
    fn kind(&self) -> Kind;

    /// The record in an object: the default if it has none, and `None` if it is unreadable.
    /// An unreadable record counts as another's claim.
    fn read(&self, object: &Value) -> Option<LockRecord>;

    /// A JSON merge patch that stores the record.
    fn patch(&self, record: &LockRecord) -> Value;
}

/// The record as a Lease's `spec`.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeaseLock;

impl Lock for LeaseLock {
    fn kind(&self) -> Kind {
        Kind::new("coordination.k8s.io", "v1", "Lease")
    }

    fn read(&self, object: &Value) -> Option<LockRecord> {
        Some(LEASE.read(&object["spec"]))
    }

    fn patch(&self, record: &LockRecord) -> Value {
        json!({ "spec": LEASE.write(record) })
    }
}

/// The record in a ConfigMap's `control-plane.alpha.kubernetes.io/leader` annotation, where old
/// releases of client-go keep it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConfigMapLock;

const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

impl Lock for ConfigMapLock {
    fn kind(&self) -> Kind {
        Kind::new("", "v1", "ConfigMap")
    }

    fn read(&self, object: &Value) -> Option<LockRecord> {
        let Some(text) = object["metadata"]["annotations"][LEADER_ANNOTATION].as_str() else {
            return Some(LockRecord::default());
        };
        let fields = serde_json::from_str(text).ok().filter(Value::is_object)?;
        Some(ANNOTATION.read(&fields))
    }

    fn patch(&self, record: &LockRecord) -> Value {
        let text = ANNOTATION.write(record).to_string();
        json!({ "metadata": { "annotations": { LEADER_ANNOTATION: text } } })
    }
}

/// The two locks store the same fields, but for these differences.
struct Spelling {
    transitions: &'static str,
    second_digits: usize,
}

/// The server refuses a Lease's times with any other number of digits.
const LEASE: Spelling = Spelling {
    transitions: "leaseTransitions",
    second_digits: 6,
};
const ANNOTATION: Spelling = Spelling {
    transitions: "leaderTransitions",
    second_digits: 0,
};

impl Spelling {
    fn read(&self, fields: &Value) -> LockRecord {
        let time = |name| fields[name].as_str()?.parse().ok();
        let count = |name| fields[name].as_u64().unwrap_or(0).min(i32::MAX as u64);
        LockRecord {
            holder: fields["holderIdentity"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            duration: Duration::from_secs(count("leaseDurationSeconds")),
            acquired: time("acquireTime"),
            renewed: time("renewTime"),
            transitions: count(self.transitions) as u32,
        }
    }

    fn write(&self, record: &LockRecord) -> Value {
        let time = |at: Timestamp| format!("{at:.*}", self.second_digits);
        json!({
            "holderIdentity": record.holder,
            "leaseDurationSeconds": record.duration.as_secs_f64().ceil() as i32,
            "acquireTime": record.acquired.map(time),
            "renewTime": record.renewed.map(time),
            self.transitions: i32::try_from(record.transitions).unwrap_or(i32::MAX),
        })
    }
}

//! The rules for Pods and the kinds that run them.

use super::{
    Readiness,
    facts::{Facts, items, text},
    rules::Rule,
};

const NO_DEADLINE: i64 = i32::MAX as i64;

pub(super) const DEPLOYMENT: Rule = Rule {
    reads: &[
        "spec.replicas",
        "spec.progressDeadlineSeconds",
        "status.replicas",
        "status.updatedReplicas",
        "status.readyReplicas",
        "status.availableReplicas",
    ],
    grade: Some(|facts| {
        const TOO_LATE: &str = "ProgressDeadlineExceeded";
        let progressing = facts.condition("Progressing");
        if progressing.is_some_and(|condition| condition["reason"] == TOO_LATE) {
            return Readiness::given_up(TOO_LATE);
        }
        let deadline = facts.spec["progressDeadlineSeconds"].as_i64();
        let is_rolled_out = deadline.is_none_or(|seconds| seconds == NO_DEADLINE)
            || facts.reason_if("Progressing", "True") == Some("NewReplicaSetAvailable");
        let is_serving = is_rolled_out && facts.is_true("Available");
        replicated(facts, "updatedReplicas", is_serving)
    }),
};

pub(super) const REPLICA_SET: Rule = Rule {
    reads: &[
        "spec.replicas",
        "status.replicas",
        "status.fullyLabeledReplicas",
        "status.readyReplicas",
        "status.availableReplicas",
    ],
    grade: Some(|facts| replicated(facts, "fullyLabeledReplicas", true)),
};

/// Exactly the wanted replicas, all ready, available and counted by `up_to_date`.
fn replicated(facts: &Facts, up_to_date: &str, is_otherwise_ready: bool) -> Readiness {
    if let Some(reason) = facts.reason_if("ReplicaFailure", "True") {
        return Readiness::failed(reason);
    }
    let wanted = facts.wanted_replicas();
    Readiness::ready_if(
        is_otherwise_ready
            && facts.count("replicas") == wanted
            && facts.all_reach(wanted, &[up_to_date, "readyReplicas", "availableReplicas"]),
    )
}

pub(super) const STATEFUL_SET: Rule = Rule {
    reads: &[
        "spec.replicas",
        "spec.updateStrategy",
        "status.replicas",
        "status.readyReplicas",
        "status.currentReplicas",
        "status.updatedReplicas",
        "status.currentRevision",
        "status.updateRevision",
    ],
    grade: Some(|facts| {
        let wanted = facts.wanted_replicas();
        let is_updated = match facts.spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64() {
            _ if updates_on_delete(facts) => true,
            Some(partition) => facts.count("updatedReplicas") >= wanted.saturating_sub(partition),
            None => {
                facts.count("currentReplicas") >= wanted
                    && facts.status["currentRevision"] == facts.status["updateRevision"]
            }
        };
        Readiness::ready_if(
            facts.is_observed() == Some(true)
                && facts.count("replicas") == wanted
                && facts.count("readyReplicas") >= wanted
                && is_updated,
        )
    }),
};

pub(super) const DAEMON_SET: Rule = Rule {
    reads: &[
        "spec.updateStrategy.type",
        "status.desiredNumberScheduled",
        "status.currentNumberScheduled",
        "status.updatedNumberScheduled",
        "status.numberAvailable",
        "status.numberReady",
    ],
    grade: Some(|facts| {
        let wanted = facts.count("desiredNumberScheduled");
        let running = ["currentNumberScheduled", "numberAvailable", "numberReady"];
        Readiness::ready_if(
            facts.is_observed() == Some(true)
                && facts.all_reach(wanted, &running)
                && (updates_on_delete(facts) || facts.count("updatedNumberScheduled") >= wanted),
        )
    }),
};

fn updates_on_delete(facts: &Facts) -> bool {
    facts.spec["updateStrategy"]["type"] == "OnDelete"
}

pub(super) const POD: Rule = Rule {
    reads: &[
        "status.phase",
        "status.reason",
        "status.containerStatuses[].state.waiting.reason",
        "status.initContainerStatuses[].state.waiting.reason",
    ],
    grade: Some(|facts| {
        const CRASH_LOOP: &str = "CrashLoopBackOff";
        let status = &facts.status;
        let is_crashing = items(&status["containerStatuses"])
            .chain(items(&status["initContainerStatuses"]))
            .any(|container| container["state"]["waiting"]["reason"] == CRASH_LOOP);
        match status["phase"].as_str() {
            Some("Succeeded") => Readiness::Ready,
            Some("Failed") => Readiness::failed(text(&status["reason"]).unwrap_or("Failed")),
            _ if facts.is_true("Ready") => Readiness::Ready,
            _ if is_crashing => Readiness::failed(CRASH_LOOP),
            _ => Readiness::InProgress,
        }
    }),
};

pub(super) const JOB: Rule = Rule {
    reads: &["status.startTime"],
    grade: Some(|facts| match facts.reason_if("Failed", "True") {
        Some(reason) => Readiness::given_up(reason),
        None => Readiness::ready_if(
            facts.is_true("Complete")
                || facts.is_true("Suspended")
                || text(&facts.status["startTime"]).is_some(),
        ),
    }),
};

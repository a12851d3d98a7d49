//! Which rule grades which kind, the tests that come before all of them, and the simple rules.

use serde_json::Value;
use trimtab_query::Kind;

use super::{
    Readiness,
    facts::{Facts, items, text},
    workloads,
};

const READ_BY_ALL: [&str; 4] = [
    "status.observedGeneration",
    "status.conditions[].type",
    "status.conditions[].status",
    "status.conditions[].reason",
];

pub(super) struct Rule {
    /// The paths that `grade` reads beyond [`READ_BY_ALL`].
    pub(super) reads: &'static [&'static str],
    /// `None` for a kind that works by existing.
    pub(super) grade: Option<fn(&Facts) -> Readiness>,
}

impl Rule {
    pub(super) fn of(kind: &Kind) -> &'static Self {
        match (kind.group.as_str(), kind.kind.as_str()) {
            ("apps", "Deployment") => &workloads::DEPLOYMENT,
            ("apps", "StatefulSet") => &workloads::STATEFUL_SET,
            ("apps", "DaemonSet") => &workloads::DAEMON_SET,
            ("apps", "ReplicaSet") | ("", "ReplicationController") => &workloads::REPLICA_SET,
            ("", "Pod") => &workloads::POD,
            ("batch", "Job") => &workloads::JOB,
            ("", "PersistentVolumeClaim") => &CLAIM,
            ("", "Service") => &SERVICE,
            ("policy", "PodDisruptionBudget") => &DISRUPTION_BUDGET,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => &DEFINITION,
            ("", "ConfigMap" | "Secret")
            | ("batch", "CronJob")
            | ("networking.k8s.io", "Ingress") => &ALWAYS,
            _ => &OTHER,
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &'static str> {
        let common = READ_BY_ALL.iter().filter(|_| self.grade.is_some());
        common.chain(self.reads).copied()
    }

    pub(super) fn apply(&self, facts: &Facts) -> Readiness {
        let Some(grade) = self.grade else {
            return Readiness::Ready;
        };
        if facts.is_observed() == Some(false) {
            return Readiness::InProgress;
        }
        if !matches!(facts.status["conditions"], Value::Null | Value::Array(_)) {
            let problem = "status.conditions is not a list".into();
            return Readiness::Unknown { problem };
        }
        if facts.is_true("Reconciling") {
            return Readiness::InProgress;
        }
        match facts.reason_if("Stalled", "True") {
            Some(reason) => Readiness::given_up(reason),
            None => grade(facts),
        }
    }
}

const ALWAYS: Rule = Rule {
    reads: &[],
    grade: None,
};

const OTHER: Rule = Rule {
    reads: &[],
    grade: Some(|facts| {
        let says_ready = facts.condition("Ready").is_none() || facts.is_true("Ready");
        Readiness::ready_if(says_ready && !facts.is_true("InProgress"))
    }),
};

const CLAIM: Rule = Rule {
    reads: &["status.phase"],
    grade: Some(|facts| match facts.status["phase"].as_str() {
        Some("Lost") => Readiness::failed("Lost"),
        phase => Readiness::ready_if(phase == Some("Bound")),
    }),
};

const SERVICE: Rule = Rule {
    reads: &[
        "spec.type",
        "status.loadBalancer.ingress[].ip",
        "status.loadBalancer.ingress[].hostname",
    ],
    grade: Some(|facts| {
        let has_address = items(&facts.status["loadBalancer"]["ingress"])
            .any(|entry| text(&entry["ip"]).or(text(&entry["hostname"])).is_some());
        Readiness::ready_if(facts.spec["type"] != "LoadBalancer" || has_address)
    }),
};

const DISRUPTION_BUDGET: Rule = Rule {
    reads: &["status.currentHealthy", "status.desiredHealthy"],
    grade: Some(|facts| {
        let is_healthy = facts.count("currentHealthy") >= facts.count("desiredHealthy");
        Readiness::ready_if(facts.is_observed() == Some(true) && is_healthy)
    }),
};

const DEFINITION: Rule = Rule {
    reads: &[],
    grade: Some(|facts| {
        let not_established = facts.reason_if("Established", "False");
        let refusal = facts.reason_if("NamesAccepted", "False");
        match refusal.or(not_established.filter(|&reason| reason != "Installing")) {
            Some(reason) => Readiness::failed(reason),
            None => Readiness::ready_if(facts.is_true("Established")),
        }
    }),
};

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_query::Kind;
use trimtab_store::{DecodeBudget, Kept, Packer, wire::Encoded};

use super::{
    Facts,
    Readiness::{self, InProgress, Ready, Terminating, Unknown},
    Rule, grade,
};

/// An object at generation 2.
#[derive(Clone)]
struct Case(Kind, Value);

fn case(api_version: &str, kind: &str, body: Value) -> Case {
    let header = json!({ "metadata": { "name": "a", "generation": 2 } });
    Case(Kind::from_api_version(api_version, kind), header).with(body)
}

impl Case {
    fn with(&self, patch: Value) -> Self {
        let mut changed = self.clone();
        json_patch::merge(&mut changed.1, &patch);
        changed
    }

    fn status(&self, patch: Value) -> Self {
        self.with(json!({ "status": patch }))
    }

    /// Each is `Type=Status` or `Type=Status:Reason`.
    fn conditions(&self, conditions: &[&str]) -> Self {
        let parse = |text: &&str| {
            let mut parts = text.split(['=', ':']);
            json!({ "type": parts.next(), "status": parts.next(), "reason": parts.next() })
        };
        self.status(json!({ "conditions": conditions.iter().map(parse).collect::<Value>() }))
    }

    fn grade_keeping(&self, kept: Option<Kept>) -> Readiness {
        let packer = Packer::new(self.0.clone(), kept.map(Arc::new), DecodeBudget::new(0));
        let json = self.1.to_string();
        grade(&packer.wrap(Encoded::json(json.as_bytes())).unwrap())
    }

    /// Holds for the whole object, and for what `keep` leaves of it.
    #[track_caller]
    fn is(&self, expected: Readiness) {
        let paths = Rule::of(&self.0).paths().map(|path| path.parse().unwrap());
        let kept = paths.fold(Kept::header().viewed_as::<Facts>(), |k, p| k.with(&p));
        assert_eq!(self.grade_keeping(None), expected, "{}", self.1);
        assert_eq!(self.grade_keeping(Some(kept)), expected, "cut {}", self.1);
    }

    /// It is ready, and would not be with any of these counters at 2.
    #[track_caller]
    fn needs_all(&self, counters: &[&str]) {
        self.is(Ready);
        for counter in counters {
            self.status(json!({ *counter: 2 })).is(InProgress);
        }
    }
}

fn widget() -> Case {
    case("example.com/v1", "Widget", json!({}))
}

fn replicated(api_version: &str, kind: &str) -> Case {
    case(api_version, kind, json!({ "spec": { "replicas": 3 } })).status(json!({
        "observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "availableReplicas": 3,
        "updatedReplicas": 3, "currentReplicas": 3, "fullyLabeledReplicas": 3,
    }))
}

const ROLLED_OUT: [&str; 2] = ["Available=True", "Progressing=True:NewReplicaSetAvailable"];

fn deployment() -> Case {
    replicated("apps/v1", "Deployment")
        .with(json!({ "spec": { "progressDeadlineSeconds": 600 } }))
        .conditions(&ROLLED_OUT)
}

#[test]
fn deletion_a_stale_status_and_the_standard_conditions_come_before_any_rule() {
    let deleted = json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } });
    case("v1", "Secret", deleted.clone()).is(Terminating);
    for ready in [widget(), replicated("apps/v1", "ReplicaSet")] {
        ready.with(deleted.clone()).is(Terminating);
        ready.conditions(&["Reconciling=True"]).is(InProgress);
        ready.conditions(&["Stalled=False"]).is(Ready);
        let stalled = ready.conditions(&["Stalled=True:NoQuota"]);
        stalled.is(Readiness::given_up("NoQuota"));
        let stale = json!({ "observedGeneration": 1 });
        stalled.status(stale).is(InProgress);
        ready.status(json!({ "observedGeneration": "1" })).is(Ready);
    }
}

#[test]
fn a_deployment_is_ready_once_rolled_out_and_fails_at_its_deadline() {
    let ready = deployment();
    ready.needs_all(&[
        "replicas",
        "updatedReplicas",
        "readyReplicas",
        "availableReplicas",
    ]);
    ready.status(json!({ "replicas": 4 })).is(InProgress);
    ready.conditions(&ROLLED_OUT[1..]).is(InProgress);
    let rolling = ready.conditions(&["Available=True", "Progressing=True:ReplicaSetUpdated"]);
    rolling.is(InProgress);
    let no_deadline = json!({ "spec": { "progressDeadlineSeconds": i32::MAX } });
    rolling.with(no_deadline).is(Ready);
    ready
        .conditions(&["Progressing=False:ProgressDeadlineExceeded"])
        .is(Readiness::given_up("ProgressDeadlineExceeded"));
    ready
        .conditions(&[
            ROLLED_OUT[0],
            ROLLED_OUT[1],
            "ReplicaFailure=True:FailedCreate",
        ])
        .is(Readiness::failed("FailedCreate"));
}

#[test]
fn a_deployment_scaled_to_zero_is_ready() {
    let scaled = case(
        "apps/v1",
        "Deployment",
        json!({ "spec": { "replicas": 0 } }),
    );
    scaled.conditions(&ROLLED_OUT).is(Ready);
}

#[test]
fn a_stateful_set_needs_its_replicas_and_only_the_updates_that_its_strategy_makes() {
    let ready = replicated("apps/v1", "StatefulSet");
    ready.needs_all(&["replicas", "readyReplicas", "currentReplicas"]);
    ready.status(json!({ "replicas": 4 })).is(InProgress);
    ready
        .status(json!({ "observedGeneration": null }))
        .is(InProgress);
    let updating = ready.status(json!({ "currentRevision": "a", "updateRevision": "b" }));
    updating.is(InProgress);

    let begun = updating.status(json!({ "currentReplicas": 2, "updatedReplicas": 1 }));
    let by = |strategy: Value| begun.with(json!({ "spec": { "updateStrategy": strategy } }));
    by(json!({ "rollingUpdate": { "partition": 2 } })).is(Ready);
    by(json!({ "rollingUpdate": { "partition": 1 } })).is(InProgress);
    by(json!({ "type": "OnDelete" })).needs_all(&["replicas", "readyReplicas"]);
}

#[test]
fn a_daemon_set_needs_every_node_and_updates_unless_on_delete() {
    let ready = case("apps/v1", "DaemonSet", json!({})).status(json!({
        "observedGeneration": 2, "desiredNumberScheduled": 3, "currentNumberScheduled": 3,
        "updatedNumberScheduled": 3, "numberAvailable": 3, "numberReady": 3,
    }));
    let running = ["currentNumberScheduled", "numberAvailable", "numberReady"];
    ready.needs_all(&running);
    ready
        .status(json!({ "observedGeneration": null }))
        .is(InProgress);
    let outdated = ready.status(json!({ "updatedNumberScheduled": 1 }));
    outdated.is(InProgress);
    let on_delete = json!({ "spec": { "updateStrategy": { "type": "OnDelete" } } });
    outdated.with(on_delete).needs_all(&running);
}

#[test]
fn a_replica_set_and_a_replication_controller_need_exactly_their_replicas() {
    for (api_version, kind) in [("apps/v1", "ReplicaSet"), ("v1", "ReplicationController")] {
        let ready = replicated(api_version, kind);
        ready.needs_all(&["fullyLabeledReplicas", "readyReplicas", "availableReplicas"]);
        ready.status(json!({ "replicas": 4 })).is(InProgress);
        let failing = ready.conditions(&["ReplicaFailure=True"]);
        failing.is(Readiness::failed("ReplicaFailure"));
    }
}

#[test]
fn a_pod_is_ready_or_succeeded_and_fails_by_its_phase_or_a_crash_loop() {
    let pod = |phase: &str| case("v1", "Pod", json!({ "status": { "phase": phase } }));
    pod("Succeeded").conditions(&["Ready=False"]).is(Ready);
    pod("Running").conditions(&["Ready=True"]).is(Ready);
    pod("Running").conditions(&["Ready=False"]).is(InProgress);
    let unschedulable = ["PodScheduled=False:Unschedulable"];
    pod("Pending").conditions(&unschedulable).is(InProgress);
    let evicted = pod("Failed").status(json!({ "reason": "Evicted" }));
    evicted.is(Readiness::failed("Evicted"));
    let completed = pod("Failed").conditions(&["Ready=False:PodCompleted"]);
    completed.is(Readiness::failed("Failed"));
    let states = json!([{}, { "state": { "waiting": { "reason": "CrashLoopBackOff" } } }]);
    for list in ["containerStatuses", "initContainerStatuses"] {
        let crashing = pod("Running").status(json!({ list: states }));
        crashing.is(Readiness::failed("CrashLoopBackOff"));
    }
}

#[test]
fn a_job_is_ready_once_started_or_suspended_unless_it_failed() {
    let job = case("batch/v1", "Job", json!({}));
    job.is(InProgress);
    job.conditions(&["Complete=True"]).is(Ready);
    job.conditions(&["Suspended=True"]).is(Ready);
    let started = job.status(json!({ "startTime": "2026-01-01T00:00:00Z" }));
    started.is(Ready);
    let failed = started.conditions(&["Failed=True:BackoffLimitExceeded"]);
    failed.is(Readiness::given_up("BackoffLimitExceeded"));
}

#[test]
fn a_claim_is_ready_when_bound_and_fails_when_lost() {
    let claim = case("v1", "PersistentVolumeClaim", json!({}));
    claim.status(json!({ "phase": "Bound" })).is(Ready);
    claim.status(json!({ "phase": "Pending" })).is(InProgress);
    claim
        .status(json!({ "phase": "Lost" }))
        .is(Readiness::failed("Lost"));
}

#[test]
fn only_a_load_balancer_service_waits_for_an_address() {
    let service = |kind: &str| case("v1", "Service", json!({ "spec": { "type": kind } }));
    for kind in ["ClusterIP", "NodePort", "ExternalName"] {
        service(kind).is(Ready);
    }
    let balancer = service("LoadBalancer");
    let at = |entry: Value| balancer.status(json!({ "loadBalancer": { "ingress": [entry] } }));
    balancer.is(InProgress);
    at(json!({ "ip": "" })).is(InProgress);
    at(json!({ "ip": "192.0.2.1" })).is(Ready);
    at(json!({ "hostname": "lb.example.com" })).is(Ready);
}

#[test]
fn a_disruption_budget_needs_enough_healthy_pods() {
    let budget = case("policy/v1", "PodDisruptionBudget", json!({}));
    budget.is(InProgress);
    budget
        .status(json!({ "observedGeneration": 2, "currentHealthy": 3, "desiredHealthy": 3 }))
        .needs_all(&["currentHealthy"]);
}

#[test]
fn a_definition_is_ready_when_established_and_fails_when_refused() {
    let crd = case(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        json!({}),
    );
    crd.is(InProgress);
    crd.conditions(&["Established=False:Installing"])
        .is(InProgress);
    crd.conditions(&["NamesAccepted=True", "Established=True"])
        .is(Ready);
    crd.conditions(&["NamesAccepted=False:KindConflict", "Established=True"])
        .is(Readiness::failed("KindConflict"));
    crd.conditions(&["Established=False:NotAccepted"])
        .is(Readiness::failed("NotAccepted"));
}

#[test]
fn config_maps_secrets_cron_jobs_and_ingresses_are_ready_by_their_header_alone() {
    for (api_version, kind) in [
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("batch/v1", "CronJob"),
        ("networking.k8s.io/v1", "Ingress"),
    ] {
        let object = case(api_version, kind, json!({}));
        object.is(Ready);
        assert_eq!(Rule::of(&object.0).paths().count(), 0);
    }
}

#[test]
fn any_other_kind_is_ready_unless_its_conditions_say_otherwise() {
    for other in [widget(), case("example.com/v1", "Deployment", json!({}))] {
        other.is(Ready);
        other.conditions(&["Ready=True", "Ready=False"]).is(Ready);
        other.conditions(&["Ready=False"]).is(InProgress);
        other.conditions(&["Ready=Unknown"]).is(InProgress);
        other
            .conditions(&["Ready=True", "InProgress=True"])
            .is(InProgress);
    }
}

#[test]
fn a_status_of_any_shape_gets_a_grade() {
    widget().status(json!("fine")).is(Ready);
    widget().conditions(&["Ready"]).is(InProgress);
    widget()
        .status(json!({ "conditions": [1, null, []] }))
        .is(Ready);
    for conditions in [json!("Ready"), json!({ "Ready": true })] {
        let problem = "status.conditions is not a list".into();
        widget()
            .status(json!({ "conditions": conditions }))
            .is(Unknown { problem });
    }
}

#[test]
fn an_object_cached_without_its_status_is_not_mistaken_for_ready() {
    let unready = widget().conditions(&["Ready=False"]);
    let grade = unready.grade_keeping(Some(Kept::metadata()));
    assert!(matches!(grade, Unknown { .. }), "{grade:?}");
}

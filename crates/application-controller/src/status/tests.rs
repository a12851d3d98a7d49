use serde_json::{Value, json};
use trimtab::{Kind, readiness::Readiness};
use trimtab_store::{DecodeBudget, Packer, wire::Encoded};

use super::{MAX_COMPONENTS, build, remembered_kinds};
use crate::{
    application::{Application, GroupKind, Status},
    ownership::{Decision, Objection},
    survey::{Item, Survey},
};

fn item(kind: &str, name: &str, readiness: Readiness) -> Item {
    let packer = Packer::new(Kind::new("", "v1", kind), None, DecodeBudget::new(0));
    let json = json!({ "metadata": { "name": name } }).to_string();
    Item {
        object: packer
            .wrap(Encoded::json(json.as_bytes()))
            .unwrap()
            .into_view(),
        readiness: Some(readiness),
        decision: Decision::Leave(Objection::NotAsked),
        failure: None,
    }
}

fn pods(grades: impl IntoIterator<Item = Readiness>) -> Survey {
    let items = grades.into_iter().map(|grade| item("Pod", "a", grade));
    Survey {
        items: items.collect(),
        ..Survey::default()
    }
}

fn next(survey: &Survey, old: &Status, now: &str) -> Status {
    build(&Application::default(), survey, old, now)
}

/// Each condition as `type=status reason: message`.
fn said(status: &Status) -> Vec<String> {
    let conditions = status.conditions.iter().flatten().cloned();
    let conditions = conditions.map(|it| {
        (
            it.r#type,
            it.status,
            it.reason.unwrap(),
            it.message.unwrap(),
        )
    });
    conditions
        .map(|(name, status, reason, message)| format!("{name}={status} {reason}: {message}"))
        .collect()
}

fn fresh(survey: &Survey) -> Vec<String> {
    said(&next(survey, &Status::default(), "now"))
}

fn failed(reason: &str, is_terminal: bool) -> Readiness {
    Readiness::Failed {
        reason: reason.into(),
        is_terminal,
    }
}

#[test]
fn ready_and_error_have_upstreams_words() {
    let no_error = "Error=False NoError: No error seen";
    assert_eq!(
        fresh(&pods([Readiness::Ready])),
        ["Ready=True ComponentsReady: all components ready", no_error]
    );
    assert_eq!(
        fresh(&pods([Readiness::Ready, Readiness::Terminating])),
        [
            "Ready=False ComponentsNotReady: 1 components not ready",
            no_error
        ]
    );
    let unknown = "Ready=Unknown ComponentsReadyUnknown: failed to aggregate all components' statuses, \
                   check the Error condition for details";
    let mut survey = pods([Readiness::Unknown {
        problem: "odd".into(),
    }]);
    assert_eq!(
        fresh(&survey),
        [unknown, "Error=True ErrorSeen: Pod/a: odd"]
    );
    survey.errors = vec!["first".into(), "first".into()];
    assert_eq!(
        fresh(&survey),
        [unknown, "Error=True ErrorSeen: [first, Pod/a: odd]"]
    );
}

#[test]
fn only_a_pending_or_failed_assembly_holds_ready_at_false() {
    for (phase, expected) in [
        ("Pending", "Ready=False AssemblyPending"),
        ("Failed", "Ready=False AssemblyFailed"),
        ("Succeeded", "Ready=True"),
        ("Success", "Ready=True"),
    ] {
        let mut application = Application::default();
        application.spec.assembly_phase = phase.into();
        let status = build(
            &application,
            &pods([Readiness::Ready]),
            &Status::default(),
            "now",
        );
        assert!(
            said(&status)[0].starts_with(expected),
            "{phase}: {status:?}"
        );
    }
}

#[test]
fn times_move_only_with_what_they_date() {
    let mut status = Status::default();
    for (unready, now, updated, changed) in [
        (1, "1", "1", "1"),
        (1, "2", "1", "1"),
        (2, "3", "3", "1"),
        (0, "4", "4", "4"),
    ] {
        status = next(&pods(vec![Readiness::InProgress; unready]), &status, now);
        let ready = status.condition("Ready").unwrap();
        assert_eq!(ready.last_update_time.as_deref(), Some(updated));
        assert_eq!(ready.last_transition_time.as_deref(), Some(changed));
    }
}

#[test]
fn only_a_terminal_failure_stalls_and_both_conditions_go_with_it() {
    let crashing = fresh(&pods([failed("CrashLoopBackOff", false)]));
    assert_eq!(
        crashing[2..],
        ["Degraded=True ComponentsFailed: Pod/a: CrashLoopBackOff"]
    );
    let stalled = next(&pods([failed("TooLate", true)]), &Status::default(), "1");
    assert_eq!(
        said(&stalled)[3],
        "Stalled=True ComponentsFailed: Pod/a: TooLate"
    );
    assert_eq!(stalled.components()[0].status, "InProgress");
    assert_eq!(
        said(&next(&pods([Readiness::Ready]), &stalled, "2")).len(),
        2
    );
}

#[test]
fn other_writers_conditions_stay_even_with_a_type_that_we_use() {
    let theirs = [
        json!({ "type": "Settled", "status": "True", "severity": "Info" }),
        json!({ "type": "Stalled", "status": "True", "reason": "NoLicence" }),
    ];
    let old = serde_json::from_value(json!({ "conditions": theirs })).unwrap();
    for grade in [Readiness::Ready, failed("TooLate", true)] {
        let conditions: Vec<Value> = next(&pods([grade]), &old, "1")
            .conditions
            .iter()
            .flatten()
            .map(|it| json!(it))
            .collect();
        assert_eq!(conditions[..2], theirs);
    }
}

#[test]
fn a_huge_application_keeps_true_counts_and_every_kind_in_a_bounded_status() {
    let mut survey = pods(vec![failed(&"é".repeat(5000), false); MAX_COMPONENTS + 5]);
    survey
        .items
        .extend(["a", "b"].map(|name| item("Secret", name, Readiness::Ready)));
    survey
        .unchecked
        .insert(GroupKind::new("example.com", "Widget"));
    let status = next(&survey, &Status::default(), "1");
    assert_eq!(status.components_ready.as_deref(), Some("2/2007"));
    assert_eq!(status.components().len(), MAX_COMPONENTS + 1);
    let kinds: Vec<_> = remembered_kinds(&status)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(kinds, ["Pod", "Secret", "Widget.example.com"]);
    assert!(said(&status).concat().len() < 12_000);
}

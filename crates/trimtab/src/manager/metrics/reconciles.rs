//! `/debug/reconciles`: why an object was reconciled, and what came of it.

use bytes::Bytes;
use http::{Response, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    controller::{RunReport, Running},
    manager::shared::Shared,
    serve::{reply, text},
};

const LISTED_RUNS: usize = 50;

pub(super) fn answer(shared: &Shared, query: &str) -> Response<Bytes> {
    let parameter = |name: &str| {
        let mut pairs = form_urlencoded::parse(query.as_bytes());
        pairs
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    };
    let mut controllers = shared.controllers();
    if let Some(wanted) = parameter("controller") {
        controllers.retain(|name, _| *name == wanted);
        if controllers.is_empty() {
            return text(StatusCode::NOT_FOUND, "no controller has that name\n");
        }
    }
    let key = parameter("key");
    let mut runs = Vec::new();
    for (name, controller) in &controllers {
        let reports = key
            .as_ref()
            .map_or_else(|| controller.recent_runs(), |key| controller.history(key));
        runs.extend(reports.into_iter().map(|report| (name, report)));
    }
    runs.sort_by_key(|(_, report)| std::cmp::Reverse(report.ended));
    let runs = runs
        .iter()
        .take(LISTED_RUNS)
        .map(|(name, report)| describe_run(name, report));
    let page = json!({
        "leader": shared.is_leader(),
        "controllers": Value::from_iter(controllers.values().map(|it| describe_controller(it))),
        "runs": Value::from_iter(runs),
    });
    reply(StatusCode::OK, "application/json", format!("{page:#}\n"))
}

fn describe_controller(controller: &Running) -> Value {
    let status = controller.status();
    json!({
        "name": controller.name(),
        "waitingFor": status.waiting_for,
        "lastError": status.last_error,
        "keys": status.keys,
        "queued": status.queued,
        "running": status.running,
    })
}

fn describe_run(controller: &str, report: &RunReport) -> Value {
    json!({
        "controller": controller,
        "id": report.id,
        "key": report.key,
        "ended": Timestamp::try_from(report.ended).ok().map(|at| format!("{at:.3}")),
        "seconds": report.duration.as_secs_f64(),
        "triggers": report.triggers,
        "reads": report.reads,
        "writes": report.writes,
        "outcome": report.outcome,
        "error": report.error,
    })
}

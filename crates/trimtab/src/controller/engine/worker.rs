//! Taking jobs from the schedule during a term, and accounting for how they ended.

use std::{
    pin::pin,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Engine, run::Run};
use crate::{
    Client,
    controller::{
        Action, Cause, RunReport, Term,
        builder::handler::{Failure, contain},
        schedule::{FREE_ECHOES, Finished, Job},
    },
};

/// Works during each term, until `stop`. After `drain` it starts no further run.
pub(super) async fn serve_terms(
    engine: Arc<Engine>,
    drain: CancellationToken,
    stop: CancellationToken,
) {
    let mut gate = engine.gate.clone();
    while let Some(Some(term)) = stop.run_until_cancelled(Term::next(&mut gate)).await {
        engine.update(|schedule, now| schedule.signal_all(Cause::Start, now));
        // A task that a run spawned may outlive it, with a copy of its client.
        let (fence, ended, stopped) = (term.fence, term.ended.clone(), stop.clone());
        let may_write = move || !ended.is_cancelled() && !stopped.is_cancelled() && fence();
        let client = engine.client.fenced(Arc::new(may_write));
        let mut workers = JoinSet::new();
        for _ in 0..engine.spec.workers {
            let work = work(engine.clone(), client.clone(), drain.clone());
            workers.spawn(term.ended.clone().run_until_cancelled_owned(work));
        }
        stop.run_until_cancelled(term.ended.cancelled()).await;
        workers.shutdown().await;
        engine.update(|schedule, now| schedule.abandon_runs(now));
    }
}

pub(super) async fn work(engine: Arc<Engine>, client: Client, drain: CancellationToken) {
    loop {
        let ready = pin!(engine.work_is_ready.notified());
        // Asked under the schedule's lock, so that no run starts once a drain has seen none.
        let job =
            engine.update(|schedule, now| (!drain.is_cancelled()).then(|| schedule.start(now)));
        match job {
            None => return,
            Some(None) => ready.await,
            Some(Some(job)) => {
                let (controller, id) = (&*engine.spec.name, engine.next_run_id());
                let span = tracing::info_span!("reconcile", controller, key = %job.key, run = id);
                perform(&engine, &client, job, id).instrument(span).await;
                tokio::task::coop::consume_budget().await;
            }
        }
    }
}

async fn perform(engine: &Arc<Engine>, client: &Client, job: Job, id: u64) {
    let started = Instant::now();
    engine.series.queue_time.observe(job.waited.as_secs_f64());
    job.reads.iter().for_each(|reads| reads.begin_run());
    let run = Arc::new(Run {
        triggers: job.triggers,
        depth: job.depth,
        is_tracked: job.gone.is_none(),
        reads: job.reads.map(OnceLock::from).unwrap_or_default(),
        ..Run::new(engine, client, job.key)
    });
    let result = contain(engine.spec.timeout, run.execute(job.gone, job.incarnation)).await;
    let is_complete = matches!(result, Ok(Some(_)));
    let action = match result.transpose() {
        Some(result) => account(&run, id, started, result),
        None => Action::Forget,
    };
    let reads = run.reads.get().filter(|_| action != Action::Forget);
    if is_complete {
        reads.iter().for_each(|reads| reads.forget_earlier_runs());
    }
    let needs_polling = reads.is_some_and(|reads| reads.needs_polling());
    let finished = Finished {
        poll_after: needs_polling.then(|| client.cache().options().poll_interval),
        reads: reads.filter(|reads| !reads.is_empty()).cloned(),
        action,
    };
    engine.update(|schedule, now| schedule.finish(&run.key, finished, now));
}

/// Logs, counts and remembers a run. A failure becomes a retry.
fn account(run: &Run, id: u64, started: Instant, result: Result<Action, Failure>) -> Action {
    let (engine, duration) = (&run.engine, started.elapsed());
    let series = &engine.series;
    let (outcome, total, special) = match &result {
        Ok(Action::Done | Action::Forget) => ("done", &series.succeeded, None),
        Ok(Action::After(_)) => ("after", &series.requeued_after, None),
        Ok(Action::Retry) => ("retry", &series.requeued, None),
        Ok(Action::GiveUp(_)) => ("gave up", &series.failed, Some(&series.given_up)),
        Err(Failure::Error(_)) => ("error", &series.failed, None),
        Err(Failure::Panic(_)) => ("panic", &series.failed, Some(&series.panics)),
        Err(Failure::Timeout(_)) => ("timeout", &series.failed, Some(&series.timeouts)),
    };
    let (action, error) = match result {
        Ok(Action::GiveUp(reason)) => (Action::GiveUp(reason.clone()), Some(reason)),
        Ok(action) => (action, None),
        Err(failure) => (Action::Retry, Some(failure.to_string())),
    };
    let is_slowed = run.depth > FREE_ECHOES;
    let counters = [
        Some(total),
        special,
        error.is_some().then_some(&series.errors),
        matches!(action, Action::Retry | Action::After(_)).then_some(&series.retries),
        is_slowed.then_some(&series.slowed),
    ];
    let causes = run
        .triggers
        .iter()
        .map(|it| &series.triggers[it.cause as usize]);
    for counter in counters.into_iter().flatten().chain(causes) {
        counter.inc();
    }
    series.run_time.observe(duration.as_secs_f64());
    series.work_time.observe(duration.as_secs_f64());

    let triggers: Vec<String> = run.triggers.iter().map(ToString::to_string).collect();
    let written = run.triggers.iter().find_map(|it| it.object.as_ref());
    if let Some(written) = written.filter(|_| is_slowed) {
        let (key, kind, name) = (&run.key, &written.kind().kind, written.key());
        engine.report(format!(
            "{key} keeps rerunning for the controller's own writes to {kind} {name}, and is being \
             slowed; write only what differs"
        ));
    }
    if let Some(error) = &error {
        tracing::error!(outcome, ?triggers, error, "reconcile failed");
        engine.health.lock().last_error = Some(format!("{}: {error}", run.key));
    } else {
        tracing::debug!(outcome, ?triggers, ?duration, "reconciled");
    }
    let report = RunReport {
        id,
        key: run.key.to_string(),
        ended: SystemTime::now(),
        duration,
        triggers,
        reads: run.reads.get().map(|it| it.describe()).unwrap_or_default(),
        writes: run.writes(),
        outcome,
        error,
    };
    engine.history.lock().record(report);
    action
}

//! Controllers, through the fault proxy.

mod faults;
mod finalizers;
mod lifetime;
mod own_writes;
mod predicates;
mod queueing;
mod tracking;
mod triggers;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::DynamicObject;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use trimtab::{
    Action, Context, Controller, Decoded, Kind, Object, Query, Result, Scope,
    client::Patch,
    controller::{Builder, Cause, Change, Gone, Key, Of, Predicate, Running, Watch},
    kind_of,
};
use trimtab_testkit::{
    Permission, consistently, eventually,
    proxy::{Fault, Request},
};

use crate::cache::fixture::*;

/// A backoff that no test outlasts, so that a rerun must have had another cause.
const NEVER: Duration = Duration::from_secs(3600);

/// What the runs of a controller noted, and a turnstile at which they can wait for the test.
#[derive(Clone)]
struct Log {
    lines: Arc<Mutex<Vec<String>>>,
    turnstile: Arc<Semaphore>,
}

impl Log {
    fn new() -> Self {
        Self {
            lines: Arc::default(),
            turnstile: Arc::new(Semaphore::new(0)),
        }
    }

    fn of(ctx: &Context) -> &Self {
        ctx.extension().unwrap()
    }

    fn note(&self, line: impl ToString) {
        self.lines.lock().push(line.to_string());
    }

    fn lines(&self) -> Vec<String> {
        self.lines.lock().clone()
    }

    async fn wait_for_turn(&self) {
        self.turnstile.acquire().await.unwrap().forget();
    }

    fn allow(&self, turns: usize) {
        self.turnstile.add_permits(turns);
    }

    async fn until(&self, claim: &str, accept: impl Fn(&[String]) -> bool) -> Vec<String> {
        eventually(claim, || async { self.lines() }, |it| accept(it)).await
    }

    /// Waits for exactly these lines, and clears them.
    async fn take(&self, expected: &[&str]) {
        self.until(&format!("the log is {expected:?}"), |it| it == expected)
            .await;
        self.lines.lock().drain(..expected.len());
    }

    /// Waits for this line, and clears all.
    async fn skip_to(&self, line: &str) {
        self.until(&format!("the log has {line:?}"), |it| {
            it.iter().any(|it| it == line)
        })
        .await;
        self.lines.lock().clear();
    }

    async fn assert_quiet(&self) {
        consistently(
            A_WHILE,
            "nothing runs",
            || async { self.lines() },
            Vec::is_empty,
        )
        .await;
    }
}

fn note(ctx: &Context, line: impl ToString) -> Result<Action> {
    Log::of(ctx).note(line);
    Ok(Action::Done)
}

/// Notes the name and the first cause.
async fn note_cause<K>(object: Object<K>, ctx: Context) -> Result<Action> {
    note(
        &ctx,
        format!("{} {}", object.name(), ctx.triggers()[0].cause.as_str()),
    )
}

fn value_of(map: &ConfigMap) -> &str {
    &map.data.as_ref().unwrap()["v"]
}

/// A controller for the ConfigMaps of the test's namespace.
fn of_maps(f: &Fixture, log: &Log) -> Builder<Of<ConfigMap>> {
    Controller::of::<ConfigMap>("test")
        .matching(f.here())
        .with(log.clone())
}

/// As [`of_maps`], for Widgets.
fn of_widgets(f: &Fixture, kind: &Kind, log: &Log) -> Builder<Of<DynamicObject>> {
    Controller::dynamic("test", kind.clone())
        .matching(f.here())
        .with(log.clone())
}

async fn start(f: &Fixture, controller: Controller) -> Running {
    let running = controller.start(&f.client);
    let status = || async { running.status() };
    eventually("it is synced", status, |it| it.synced).await;
    running
}

async fn until_error(running: &Running, part: &str) -> String {
    let error = || async { running.status().last_error.unwrap_or_default() };
    eventually(&format!("the error has {part:?}"), error, |it| {
        it.contains(part)
    })
    .await
}

async fn until_idle(running: &Running) {
    tokio::time::timeout(Duration::from_secs(60), running.idle())
        .await
        .unwrap();
}

fn secrets() -> Kind {
    kind_of::<Secret>()
}

/// A Secret with the label `v`.
async fn put_secret(f: &Fixture, name: &str, value: &str) {
    let body = json!({ "metadata": { "labels": { "v": value } } });
    f.outside.put(&secrets(), (&f.ns, name), body).await;
}

async fn put_widget(f: &Fixture, kind: &Kind, name: &str, spec: Value) {
    f.outside
        .put(kind, (&f.ns, name), json!({ "spec": spec }))
        .await;
}

async fn merge(f: &Fixture, kind: &Kind, name: &str, patch: Value) {
    let (api, patch) = (f.outside.api(kind, &f.ns), kube::api::Patch::Merge(patch));
    api.patch(name, &Default::default(), &patch).await.unwrap();
}

/// The label `v` of a Secret in the reconciled object's namespace, or `absent`.
async fn read_secret(client: &trimtab::Client, name: &str) -> Result<String> {
    let labels = client
        .get::<Secret>(name)
        .await?
        .and_then(|it| it.metadata.labels.clone());
    Ok(labels.map_or("absent".into(), |labels| labels["v"].clone()))
}

/// Notes the Secret that the ConfigMap names.
async fn note_secret(map: Decoded<ConfigMap>, ctx: Context) -> Result<Action> {
    note(&ctx, read_secret(&ctx, value_of(&map)).await?)
}

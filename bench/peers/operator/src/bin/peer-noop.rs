//! A kube-rs controller of Secrets whose reconciles do nothing but ask to run again.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use kube_runtime::controller::{Action, Config, Controller};
use kube_runtime::watcher;
use trimtab_contender::Session;

static RUNS: AtomicU64 = AtomicU64::new(0);

fn main() -> anyhow::Result<()> {
    let session = Session::from_args()?;
    let _inside = session.runtime.enter();
    let secrets = Api::<Secret>::all(Client::try_from(session.config.clone())?);
    let reconcile = |_, _| {
        RUNS.fetch_add(1, Relaxed);
        ready(Ok::<_, Infallible>(Action::requeue(Duration::ZERO)))
    };
    let runs = Controller::new(secrets, watcher::Config::default())
        .with_config(Config::default().concurrency(8))
        .run(reconcile, |_, _, _| Action::await_change(), Arc::new(()));
    tokio::spawn(runs.for_each(|_| ready(())));
    session.serve_counter(&RUNS)
}

//! Two trimtab controllers: `noop` only asks to run again, and `reader` reads Secrets by name.

use std::io::stdin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use trimtab::{Action, Client, Context, Controller, Object, Query};
use trimtab_contender::protocol::{Answer, Name};
use trimtab_contender::{Session, say};

static RUNS: AtomicU64 = AtomicU64::new(0);

fn main() -> Result<()> {
    let session = Session::from_args()?;
    let _inside = session.runtime.enter();
    let client = Client::new(session.config.clone())?;
    match session.setting.as_str() {
        "noop" => {
            let controller = Controller::of::<Secret>("noop").reconcile(run_again);
            let _running = controller.start(&client);
            session.serve_counter(&RUNS)
        }
        "reader" => {
            let mut line = String::new();
            stdin().read_line(&mut line)?;
            let _running = Controller::of::<Namespace>("reader")
                .matching(Query::new().named("default"))
                .with(serde_json::from_str::<Vec<Name>>(&line)?)
                .reconcile(read)
                .start(&client);
            stdin().read_line(&mut line)?;
            Ok(())
        }
        other => bail!("{other:?} is not noop or reader"),
    }
}

async fn run_again(_: Object<Secret>, _: Context) -> Result<Action> {
    RUNS.fetch_add(1, Relaxed);
    Ok(Action::After(Duration::ZERO))
}

/// Each run tells the harness what it saw.
async fn read(_: Object<Namespace>, ctx: Context) -> Result<Action> {
    let mut answer = Answer::default();
    for Name { namespace, name } in ctx.extension::<Vec<Name>>()? {
        let secret = ctx.require::<Secret>((namespace, name)).await?;
        answer.add([namespace, name, secret.object().resource_version()]);
    }
    say(&answer)?;
    Ok(Action::Done)
}

//! The controller: survey an Application, adopt and release, and write its status.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use tokio::sync::Mutex;
use trimtab::{Action, Client, Context, Controller, Decoded, Query, controller::Key};

use crate::{
    application::Application,
    kinds::Kinds,
    ownership::{Decision, FIELD_MANAGER, Writer},
    status,
    survey::{Item, Policy, Surveyor},
};

struct State {
    kinds: Arc<Kinds>,
    policy: Policy,
    /// Held while Applications are adopted, or two that adopt each other would both keep undoing it.
    nesting: Mutex<()>,
}

pub(crate) fn controller(
    client: Client,
    kinds: Kinds,
    policy: Policy,
    is_cluster_wide: bool,
    sync_period: Duration,
) -> Controller {
    let kinds = Arc::new(kinds);
    let arrivals = kinds.clone().arrivals(is_cluster_wide);
    let reruns = arrivals
        .then(move |()| all_keys(client.clone()))
        .flat_map(stream::iter);
    let state = State {
        kinds,
        policy,
        nesting: Mutex::new(()),
    };
    let controller = Controller::of::<Application>("application")
        .triggered_by(reruns)
        .with(state);
    match sync_period {
        Duration::ZERO => controller.reconcile(reconcile),
        period => controller.resync(period).reconcile(reconcile),
    }
}

async fn all_keys(client: Client) -> Vec<Key> {
    let mut backoff = client.cache().options().backoff.clone();
    loop {
        match client
            .of::<Application>()
            .list_within_scope(&Query::new())
            .await
        {
            Ok(applications) => return applications.iter().map(Key::from).collect(),
            // The cache has logged it.
            Err(_) => tokio::time::sleep(backoff.next_delay()).await,
        }
    }
}

async fn reconcile(application: Decoded<Application>, context: Context) -> Result<Action> {
    let State {
        kinds,
        policy,
        nesting,
    } = context.extension()?;
    let client = &context.field_manager(FIELD_MANAGER);
    let surveyor = Surveyor {
        application: &application,
        client,
        kinds,
        policy,
    };
    let mut survey = surveyor.survey().await;
    if survey.is_loading {
        return Ok(Action::Retry);
    }

    let adoptions = survey
        .items
        .iter()
        .filter(|item| item.decision == Decision::Adopt);
    let adopted_kinds: BTreeSet<_> = adoptions.map(Item::kind).collect();
    let mut latest = application.clone();
    // The status has to name a kind first, or a crash could leave references that nothing finds.
    if !status::remembered_kinds(&application.status).is_superset(&adopted_kinds) {
        match status::write(client, &application, &survey, latest).await? {
            Some(written) => latest = written,
            None => return Ok(Action::Done),
        }
    }
    let turn = match adopted_kinds.contains(&Application::name()) {
        true => Some(nesting.lock().await),
        false => None,
    };
    let is_current = Writer::new(&application, kinds, client)
        .carry_out(&mut survey.items)
        .await?;
    drop(turn);
    if !is_current {
        return Ok(Action::Retry);
    }
    // One that a finalizer holds only releases.
    if !application.object().is_terminating() {
        status::write(client, &application, &survey, latest).await?;
    }

    if let Some((item, failure)) = survey
        .items
        .iter()
        .find_map(|it| Some((it, it.failure.as_ref()?)))
    {
        bail!("cannot change the owners of {item}: {failure}");
    }
    Ok(
        match survey.needs_retry || survey.items.iter().any(Item::is_pending) {
            true => Action::Retry,
            false => Action::Done,
        },
    )
}

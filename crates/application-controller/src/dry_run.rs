//! Printing what would be adopted and released.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use trimtab::{Client, Decoded, Query};

use crate::{
    application::Application,
    kinds::Kinds,
    ownership::{Decision, Writer},
    survey::{Policy, Surveyor},
};

/// Fails at the end if something could not be checked, since the list is then incomplete.
pub(crate) async fn run(client: &Client, kinds: &Kinds, policy: &Policy) -> Result<()> {
    let applications = client
        .of::<Application>()
        .list_within_scope(&Query::new())
        .await?;
    let (mut adopted, mut released, mut unchecked) = (0, 0, 0);
    for object in applications.iter() {
        let (decisions, problems) = match object.decode() {
            Ok(application) => plan(&application, client, kinds, policy).await,
            Err(error) => (Vec::new(), vec![error.to_string()]),
        };
        for (item, decision) in decisions {
            if let Decision::Release(objection) = decision {
                released += 1;
                writeln!(stdout(), "{}: release {item} ({objection})", object.key())?;
            } else if decision == Decision::Adopt {
                adopted += 1;
                writeln!(stdout(), "{}: adopt {item}", object.key())?;
            }
        }
        for problem in &problems {
            writeln!(stdout(), "{}: error: {problem}", object.key())?;
        }
        unchecked += usize::from(!problems.is_empty());
    }
    writeln!(
        stdout(),
        "{adopted} to adopt, {released} to release; nothing was written"
    )?;
    ensure!(
        unchecked == 0,
        "{unchecked} of {} Applications could not be checked in full",
        applications.len()
    );
    Ok(())
}

async fn plan(
    application: &Decoded<Application>,
    client: &Client,
    kinds: &Kinds,
    policy: &Policy,
) -> (Vec<(String, Decision)>, Vec<String>) {
    let survey = Surveyor {
        application,
        client,
        kinds,
        policy,
    }
    .survey()
    .await;
    let mut problems = survey.errors;
    problems.extend(
        survey
            .is_loading
            .then(|| "its components did not load in time".into()),
    );
    problems.extend(
        survey
            .unchecked
            .iter()
            .map(|kind| format!("{kind} was not searched for objects to release")),
    );
    let mut writer = Writer::new(application, kinds, client);
    let mut decisions = Vec::new();
    for mut item in survey.items {
        match writer.review(application, &mut item).await {
            Ok(()) => decisions.push((item.to_string(), item.decision)),
            Err(error) => problems.push(format!("{item}: {error:#}")),
        }
    }
    (decisions, problems)
}

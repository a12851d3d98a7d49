//! Grading Applications that contain each other. Each would wait for the other for ever.

use std::collections::HashSet;

use trimtab::{Client, Decoded, readiness::Readiness};

use crate::{
    application::{Application, Component},
    status,
    survey::Item,
};

/// Grades each component that leads back to `root` by what it holds apart from `root`.
pub(crate) async fn regrade_cycles(
    root: &Decoded<Application>,
    client: &Client,
    items: &mut [Item],
) -> trimtab::Result<()> {
    for item in items {
        let is_held_down = matches!(
            item.readiness,
            Some(Readiness::InProgress | Readiness::Failed { .. })
        );
        if !is_held_down || item.kind() != Application::name() {
            continue;
        }
        let (mut is_cycle, mut is_ready) = (false, true);
        let mut seen = HashSet::new();
        let mut unvisited = vec![item.object.name().to_owned()];
        while let Some(name) = unvisited.pop() {
            if name == root.name() {
                is_cycle = true;
            } else if seen.insert(name.clone()) {
                let member = client.get::<Application>((root.namespace(), &name)).await?;
                is_ready &= member.as_ref().is_some_and(is_ready_but_for_applications);
                unvisited.extend(
                    member
                        .iter()
                        .flat_map(|it| nested(it))
                        .map(|it| it.name.clone()),
                );
            }
        }
        if is_cycle {
            item.readiness = Some(if is_ready {
                Readiness::Ready
            } else {
                Readiness::InProgress
            });
        }
    }
    Ok(())
}

fn nested(application: &Application) -> impl Iterator<Item = &Component> {
    let components = application.status.components().iter();
    components.filter(|component| component.group_kind() == Application::name())
}

fn is_ready_but_for_applications(application: &Decoded<Application>) -> bool {
    let Application {
        metadata,
        spec,
        status,
    } = &**application;
    // The list may be cut short, but the counts are true.
    let counts = status
        .components_ready
        .as_ref()
        .and_then(|counts| counts.split_once('/'));
    let unready =
        counts.and_then(|(ready, all)| all.parse::<usize>().ok()?.checked_sub(ready.parse().ok()?));
    unready
        == Some(
            nested(application)
                .filter(|it| it.status != status::READY)
                .count(),
        )
        && status.observed_generation == metadata.generation
        && metadata.deletion_timestamp.is_none()
        && status
            .condition(status::ERROR)
            .is_some_and(|error| error.status == "False")
        && status::unfinished_assembly(spec).is_none()
}

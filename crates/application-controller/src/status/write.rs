//! Storing a status, if it says anything new.

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::json;
use trimtab::{Client, Decoded, client::Patch};

use super::build;
use crate::{application::Application, survey::Survey};

const ATTEMPTS: usize = 5;

/// Returns the Application as it is afterwards, or `None` if it may be gone. `latest` is the
/// newest known state of the one that was `surveyed`.
///
/// A conflict does not end it: even a status of an older generation has to be stored, since it is
/// the only record of the kinds in which objects were adopted.
pub(crate) async fn write(
    client: &Client,
    surveyed: &Application,
    survey: &Survey,
    mut latest: Decoded<Application>,
) -> Result<Option<Decoded<Application>>> {
    let applications = client.untracked().live().of::<Application>();
    let kind = applications.kind();
    for _ in 0..ATTEMPTS {
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let mut status = build(surveyed, survey, &latest.status, &now);
        let is_same_spec = latest.spec == surveyed.spec;
        if is_same_spec {
            status.observed_generation = latest.metadata.generation;
        }
        if status == latest.status {
            return Ok(Some(latest));
        }
        // Kubeflow's CRD has no status subresource. There, writing the status counts a generation.
        let has_subresource = client
            .api()
            .resource(&kind)
            .await?
            .has_subresource("status");
        if !has_subresource && is_same_spec {
            status.observed_generation = latest.metadata.generation.map(|count| count + 1);
        }
        let version = latest.object().resource_version();
        let patch = Patch::Merge(json!({ "status": status })).if_unchanged(latest.object());
        let written = match has_subresource {
            true => applications.patch_status(&latest, &patch).await,
            false => applications.patch(&latest, &patch).await,
        };
        match written {
            Ok(written) if has_subresource || written.resource_version() != version => {
                return Ok(Some(written.decode()?));
            }
            Err(error) if error.is_conflict() => {}
            Err(error) if !error.is_not_found() => return Err(error.into()),
            // The CRD may have gained or lost the subresource.
            _ => client.api().forget(&kind),
        }
        let found = applications.get(&latest).await?;
        match found.filter(|found| found.uid() == latest.uid()) {
            Some(found) => latest = found,
            None => return Ok(None),
        }
    }
    bail!("the status was not stored in {ATTEMPTS} attempts")
}

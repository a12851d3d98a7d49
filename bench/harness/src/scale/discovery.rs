//! Finding a kind among many custom ones, each in a group of its own.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Figures, Meter, per};
use crate::cluster::{Cluster, Etcd};
use crate::fleet::Stored;

const USUAL: usize = 50;
const CLIENTS: usize = 20;

pub(super) async fn run(cluster: &Cluster, meter: &Meter, times: usize) -> Result<Figures> {
    let count = times * USUAL;
    let etcd = Etcd::of(cluster.plane()?);
    etcd.put((0..count).map(definition)).await?;
    let api = meter.client()?.api().clone();
    while api.find_all("gadgets").await.map_or(0, |all| all.len()) < count {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let kind = api.find("gadget7").await?.kind.clone();

    let (mut by_name, mut by_type) = (0.0, 0.0);
    for _ in 0..CLIENTS {
        let (api, kind) = (meter.client()?.api().clone(), kind.clone());
        // This also opens the connection.
        api.find("pods").await?;
        let same = api.clone();
        let typed = async move { Ok(same.resource(&kind).await?) };
        let (resource, cost) = meter.run(typed).await?;
        by_type += cost.cpu;
        let (found, cost) = meter
            .run(async move { Ok(api.find("gadget7").await?) })
            .await?;
        by_name += cost.cpu;
        ensure!(found.kind == resource.kind, "found {}", found.kind);
    }
    Ok(vec![
        per("50 CRDs: finding a kind by its type", by_type, CLIENTS),
        per(
            "50 CRDs: finding a kind by its name, per CRD",
            by_name,
            CLIENTS * count,
        ),
    ])
}

/// Already established, which spares the server its writes.
fn definition(number: usize) -> Stored {
    let (group, singular) = (format!("g{number}.example.com"), format!("gadget{number}"));
    let name = format!("{singular}s.{group}");
    let names = json!({
        "plural": format!("{singular}s"), "singular": singular, "categories": ["gadgets"],
        "kind": format!("Gadget{number}"), "listKind": format!("Gadget{number}List"),
    });
    let conditions = [
        ("NamesAccepted", "NoConflicts", "no conflicts found"),
        ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
    ]
    .map(|(kind, reason, message)| {
        json!({ "type": kind, "status": "True", "reason": reason, "message": message })
    });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": name, "uid": name, "generation": 1 },
        "spec": { "group": group, "names": names, "scope": "Namespaced", "versions": [{
            "name": "v1", "served": true, "storage": true, "subresources": { "status": {} },
            "schema": { "openAPIV3Schema": { "type": "object" } },
        }] },
        "status": { "acceptedNames": names, "storedVersions": ["v1"], "conditions": conditions },
    });
    let key = format!("/registry/apiextensions.k8s.io/customresourcedefinitions/{name}");
    (key, definition.to_string())
}

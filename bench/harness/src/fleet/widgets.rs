//! Custom resources of about 4 kB, written by one manager and given a status by another.

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::stencil::{Prototype, Stencil, TIME, hole};
use super::text::{moment, pick, sha256, suffix, time_after, uid, words};
use super::{Stored, namespace, namespaces};
use crate::cluster::Cluster;

const TEMPLATES: usize = 12;

pub(super) async fn generate(
    cluster: &Cluster,
    count: usize,
) -> Result<impl Iterator<Item = Stored>> {
    let definition = serde_json::from_value(definition())?;
    cluster.plane()?.install_crd(&definition).await?;
    Prototype::prepare(cluster).await?;
    let mut rng = Rng::with_seed(2);
    let mut stencils = Vec::new();
    for _ in 0..TEMPLATES {
        stencils.push(Stencil::cut(
            &prototype(&mut rng).admit(cluster).await?,
            &[],
        ));
    }
    Ok((0..count).map(move |number| {
        let name = format!("{}-{number}", words(&mut rng, 2, "-"));
        let namespace = namespace(rng.usize(..namespaces(count)));
        let created = moment(&mut rng);
        let json = stencils[number % TEMPLATES].fill(|hole| match hole {
            "name" => name.clone(),
            "namespace" => namespace.clone(),
            "uid" => uid(&mut rng),
            "time" => time_after(&mut rng, created),
            "team" => format!("team-{}", rng.u8(..50)),
            "phase" => pick(&mut rng, &["Ready", "Ready", "Progressing", "Degraded"]).into(),
            "checksum" => sha256(&mut rng),
            "number" => rng.u16(..1000).to_string(),
            _ => suffix(&mut rng, 8),
        });
        (
            format!("/registry/bench.example.com/widgets/{namespace}/{name}"),
            json,
        )
    }))
}

fn prototype(rng: &mut Rng) -> Prototype {
    let settings: Map<_, _> = (0..rng.usize(12..36))
        .map(|number| {
            let value = match number % 4 {
                0 => hole("number"),
                _ => words(rng, 2, "-"),
            };
            (words(rng, 2, "."), value.into())
        })
        .collect();
    let endpoints: Vec<_> = (0..rng.usize(2..7))
        .map(|_| {
            let name = words(rng, 1, "");
            let host = format!("{name}.{}.{}.svc", hole("name"), hole("namespace"));
            json!({ "name": name, "host": host, "port": rng.u16(1024..), "tls": rng.bool() })
        })
        .collect();
    let conditions = ["Ready", "Reconciled", "Available"].map(|kind| {
        json!({
            "type": kind, "status": "True", "reason": words(rng, 2, ""), "observedGeneration": 1,
            "message": words(rng, 6, " "), "lastTransitionTime": TIME,
        })
    });
    let object = json!({
        "apiVersion": "bench.example.com/v1", "kind": "Widget",
        "metadata": {
            "name": hole("name"),
            "labels": { "app": hole("name"), "team": hole("team") },
            "annotations": { "checksum/config": hole("checksum") },
        },
        "spec": {
            "image": format!("registry.example.com/{}:{}", hole("name"), hole("tag")),
            "replicas": rng.u8(1..10), "settings": settings, "endpoints": endpoints,
        },
    });
    let status = json!({ "phase": hole("phase"), "conditions": conditions });
    Prototype {
        api: "/apis/bench.example.com/v1",
        plural: "widgets",
        object,
        manager: "deployer",
        status: Some((status, "widget-controller")),
    }
}

fn definition() -> Value {
    let of = |kind: &str| json!({ "type": kind });
    let object = |properties: Value| json!({ "type": "object", "properties": properties });
    let keyed_list = |key: &str, properties: Value| {
        json!({
            "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key],
            "items": { "type": "object", "required": [key], "properties": properties },
        })
    };
    let schema = object(json!({
        "spec": object(json!({
            "image": of("string"), "replicas": of("integer"),
            "settings": { "type": "object", "additionalProperties": of("string") },
            "endpoints": { "type": "array", "items": object(json!({
                "name": of("string"), "host": of("string"), "port": of("integer"), "tls": of("boolean"),
            })) },
        })),
        "status": object(json!({
            "phase": of("string"),
            "conditions": keyed_list("type", json!({
                "type": of("string"), "status": of("string"), "reason": of("string"),
                "message": of("string"), "lastTransitionTime": of("string"),
                "observedGeneration": of("integer"),
            })),
        })),
    }));
    json!({
        "metadata": { "name": "widgets.bench.example.com" },
        "spec": {
            "group": "bench.example.com", "scope": "Namespaced",
            "names": { "kind": "Widget", "plural": "widgets" },
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": schema },
            }],
        },
    })
}

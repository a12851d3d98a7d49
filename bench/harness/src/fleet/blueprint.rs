//! Pod templates: many small services, some with sidecars, and a few with very long settings.

use fastrand::Rng;
use serde_json::{Value, json};

use super::stencil::{TIME, hole};
use super::text::{pick, words};

pub(super) const HOST_IP: &str = "10.255.255.1";
pub(super) const POD_IP: &str = "10.255.255.2";

/// Each template's containers, init containers, environment variables and volumes.
#[rustfmt::skip]
pub(super) const SHAPES: [[usize; 4]; 26] = [
    [1, 0, 0, 0], [1, 0, 1, 0], [1, 0, 1, 1], [1, 0, 2, 0], [1, 0, 2, 0], [1, 0, 2, 1],
    [1, 0, 3, 0], [1, 0, 3, 0], [1, 0, 4, 0], [1, 0, 6, 0], [1, 0, 9, 1], [1, 1, 3, 0],
    [1, 1, 4, 2], [1, 2, 2, 3], [1, 0, 12, 3], [1, 0, 1, 4], [2, 0, 1, 0], [2, 0, 2, 2],
    [3, 0, 0, 1], [3, 0, 1, 0], [3, 1, 5, 3], [1, 0, 1, 34], [1, 0, 42, 7], [1, 1, 50, 10],
    [1, 0, 62, 6], [1, 0, 70, 8],
];

/// A Pod as the ReplicaSet controller would create it, and its status as the kubelet would write it.
pub(super) fn pod(rng: &mut Rng, [containers, inits, env, volumes]: [usize; 4]) -> (Value, Value) {
    let product = words(rng, 2, "-");
    let volumes: Vec<_> = (0..volumes).map(|number| volume(rng, number)).collect();
    let mut containers: Vec<_> = (0..containers + inits)
        .map(|number| match number {
            0 => container(rng, number, env, &volumes, true),
            _ => container(rng, number, 1, &[], number < containers),
        })
        .collect();
    let inits = containers.split_off(containers.len() - inits);
    let owner = format!("{}-{}", hole("app"), hole("revision"));
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": hole("name"), "generateName": format!("{owner}-"),
            "labels": {
                "app": hole("app"), "pod-template-hash": hole("revision"),
                "team": hole("team"), "tier": hole("tier"), "app.kubernetes.io/name": product,
            },
            "annotations": { "checksum/config": hole("checksum") },
            "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": hole("owner"),
                "controller": true, "blockOwnerDeletion": true,
            }],
        },
        "spec": {
            "nodeName": hole("node"), "containers": containers, "initContainers": inits,
            "volumes": volumes,
        },
    });
    for extra in extras(rng, &product) {
        if rng.u8(..4) == 0 {
            json_patch::merge(&mut pod, &extra);
        }
    }
    (pod, status(&containers))
}

fn extras(rng: &mut Rng, product: &str) -> [Value; 4] {
    let user = rng.u32(1000..65535);
    [
        json!({ "metadata": { "labels": {
            "app.kubernetes.io/component": words(rng, 1, ""),
            "app.kubernetes.io/part-of": words(rng, 2, "-"),
            "app.kubernetes.io/version": format!("{}.{}.0", rng.u8(..4), rng.u8(..30)),
        } } }),
        json!({ "spec": { "nodeSelector": { "kubernetes.io/os": "linux" } } }),
        json!({ "spec": { "securityContext": {
            "runAsNonRoot": true, "runAsUser": user, "runAsGroup": user, "fsGroup": user,
        } } }),
        json!({ "spec": { "affinity": { "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{
                "weight": rng.u8(1..=100),
                "podAffinityTerm": {
                    "labelSelector": { "matchLabels": { "app.kubernetes.io/name": product } },
                    "topologyKey": "kubernetes.io/hostname",
                },
            }],
        } } } }),
    ]
}

fn container(rng: &mut Rng, number: usize, env: usize, volumes: &[Value], serves: bool) -> Value {
    let name = format!("{}-{number}", words(rng, 1, ""));
    let source = words(rng, 2, "-");
    let mut env: Vec<_> = (0..env).map(|_| variable(rng, &source, env > 20)).collect();
    env.push(json!({ "name": "RELEASE", "value": hole("release") }));
    let args: Vec<_> = (0..rng.usize(..5))
        .map(|_| format!("--{}={}", words(rng, 2, "-"), words(rng, 1, "")))
        .collect();
    let mounts: Vec<_> = volumes
        .iter()
        .map(|volume| {
            let path = format!("/etc/{}", words(rng, 3, "/"));
            json!({ "name": volume["name"], "mountPath": path, "readOnly": rng.bool() })
        })
        .collect();
    let mut container = json!({
        "name": name, "args": args, "env": env, "volumeMounts": mounts,
        "image": format!("registry.example.com/{}/{name}:{}", hole("app"), hole("tag")),
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": rng.bool(),
            "capabilities": { "drop": ["ALL"] },
        },
    });
    if serves {
        let port = rng.u16(3000..10000);
        let mut serving = json!({
            "ports": [{ "name": words(rng, 1, ""), "containerPort": port }],
            "resources": {
                "requests": { "cpu": format!("{}0m", rng.u8(1..50)), "memory": "64Mi" },
                "limits": { "memory": pick(rng, &["128Mi", "300Mi", "512Mi", "2Gi"]) },
            },
        });
        if number == 0 {
            let probes =
                json!({ "livenessProbe": probe(rng, port), "readinessProbe": probe(rng, port) });
            json_patch::merge(&mut serving, &probes);
        }
        json_patch::merge(&mut container, &serving);
    }
    container
}

fn probe(rng: &mut Rng, port: u16) -> Value {
    let (path, period) = (format!("/{}", words(rng, 1, "")), rng.u8(5..30));
    match rng.u8(..3) {
        0 => json!({ "grpc": { "port": port }, "periodSeconds": period }),
        1 => json!({ "tcpSocket": { "port": port }, "initialDelaySeconds": period }),
        _ => json!({ "httpGet": { "path": path, "port": port }, "periodSeconds": period }),
    }
}

fn variable(rng: &mut Rng, source: &str, is_one_of_many: bool) -> Value {
    let length = rng.usize(2..5);
    let key = words(rng, length, ".");
    let name = format!("{source}_{key}")
        .replace(['.', '-'], "_")
        .to_uppercase();
    let reference = json!({ "name": source, "key": key, "optional": true });
    match rng.u8(..if is_one_of_many { 50 } else { 7 }) {
        0..4 => json!({ "name": name, "value": format!("{}:{}", words(rng, 2, "-"), rng.u16(..)) }),
        4 => json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } }),
        5 => json!({ "name": name, "valueFrom": { "secretKeyRef": reference } }),
        _ => json!({ "name": name, "valueFrom": { "configMapKeyRef": reference } }),
    }
}

fn volume(rng: &mut Rng, number: usize) -> Value {
    let name = format!("{}-{number}", words(rng, 3, "-"));
    match rng.u8(..5) {
        0 => json!({ "name": name, "emptyDir": {} }),
        1 => json!({ "name": name, "secret": { "secretName": name, "optional": true } }),
        _ => json!({ "name": name, "configMap": { "name": name } }),
    }
}

fn status(containers: &[Value]) -> Value {
    let condition =
        |kind, status| json!({ "type": kind, "status": status, "lastTransitionTime": TIME });
    let containers = containers.iter().map(|container| {
        let name = container["name"].as_str().unwrap_or_default();
        let repository = format!("registry.example.com/{}/{name}", hole("app"));
        json!({
            "name": name, "image": container["image"], "ready": true, "started": true,
            "imageID": format!("{repository}@sha256:{}", hole("image")),
            "containerID": format!("containerd://{}", hole("container")),
            "restartCount": 0, "state": { "running": { "startedAt": TIME } },
        })
    });
    json!({
        "phase": "Running", "startTime": TIME,
        "hostIP": HOST_IP, "hostIPs": [{ "ip": HOST_IP }],
        "podIP": POD_IP, "podIPs": [{ "ip": POD_IP }],
        "conditions": [
            condition("PodReadyToStartContainers", hole("ready")),
            condition("Initialized", "True".into()),
            condition("Ready", hole("ready")),
            condition("ContainersReady", hole("ready")),
            condition("PodScheduled", "True".into()),
        ],
        "containerStatuses": Vec::from_iter(containers),
    })
}

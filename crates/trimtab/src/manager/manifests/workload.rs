//! The Deployment, and a Service for each of its servers.

use serde_json::{Value, json};

use super::Install;
use crate::{Error, Result, manager::Namespaces};

pub(super) const WEBHOOKS: &str = "webhooks";
const METRICS: &str = "metrics";
const PROBE_PORT: u16 = 8081;
const CERT_FOLDER: &str = "/certs/webhooks";
/// For releasing the lock and finishing webhook calls, after the work has ended.
const SHUTDOWN_MARGIN_SECONDS: u64 = 5;

pub(super) fn objects(install: &Install<'_>, has_webhooks: bool) -> Result<Vec<Value>> {
    let (options, labels) = (install.options, install.labels());
    let metrics = (!install.chosen.no_metrics).then_some((METRICS, 8443));
    let webhooks = has_webhooks.then_some((WEBHOOKS, 9443));
    let servers: Vec<(&str, u16)> = metrics.into_iter().chain(webhooks).collect();
    let ports = [("probes", PROBE_PORT)].into_iter().chain(servers.clone());
    let ports = ports.map(|(name, port)| json!({ "name": name, "containerPort": port }));
    let probe = |path: &str| json!({ "httpGet": { "path": path, "port": "probes" } });
    let shutdown = options
        .shutdown_timeout
        .max(options.webhooks.shutdown_delay);

    let mut pod = json!({
        "serviceAccountName": install.name,
        "terminationGracePeriodSeconds": shutdown.as_secs().saturating_add(SHUTDOWN_MARGIN_SECONDS),
        "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
        "containers": [{
            "name": "manager",
            "image": image(install)?,
            "imagePullPolicy": "IfNotPresent",
            "args": args(install, metrics, webhooks),
            "ports": ports.collect::<Value>(),
            "livenessProbe": probe("/healthz"),
            "readinessProbe": probe("/readyz"),
            "resources": { "requests": { "cpu": "10m", "memory": "64Mi" } },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": { "drop": ["ALL"] },
            },
        }],
    });
    if has_webhooks {
        let secret = json!({ "secretName": install.name_for(WEBHOOKS) });
        pod["volumes"] = json!([{ "name": "webhook-cert", "secret": secret }]);
        pod["containers"][0]["volumeMounts"] =
            json!([{ "name": "webhook-cert", "mountPath": CERT_FOLDER, "readOnly": true }]);
    }
    let deployment = json!({
        "replicas": install.chosen.replicas.unwrap_or(1),
        "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": pod },
    });
    let mut objects = vec![install.with_spec("apps/v1", "Deployment", &install.name, deployment)];
    objects.extend(servers.into_iter().map(|(port, _)| {
        let ports = json!([{ "name": port, "port": 443, "targetPort": port }]);
        let spec = json!({ "selector": labels, "ports": ports });
        install.with_spec("v1", "Service", &install.name_for(port), spec)
    }));
    Ok(objects)
}

fn image(install: &Install<'_>) -> Result<String> {
    match &install.chosen.image {
        None => Ok(format!("{}:latest", install.name)),
        Some(image) if image.is_empty() || image.contains(|c: char| !c.is_ascii_graphic()) => Err(
            Error::setup(format!("--image cannot be {image:?}: write NAME:TAG")),
        ),
        Some(image) => Ok(image.clone()),
    }
}

fn args(
    install: &Install<'_>,
    metrics: Option<(&str, u16)>,
    webhooks: Option<(&str, u16)>,
) -> Vec<String> {
    let (lock_namespace, lock_name) = install.lock();
    let mut args = vec![
        "--leader-elect".to_owned(),
        format!("--leader-election-id={lock_name}"),
        format!("--health-probe-bind-address=:{PROBE_PORT}"),
    ];
    if lock_namespace != install.namespace {
        args.push(format!("--leader-election-namespace={lock_namespace}"));
    }
    if let Namespaces::Named(names) = &install.options.namespaces {
        args.push(format!("--namespaces={}", names.join(",")));
    }
    args.extend(metrics.map(|(_, port)| format!("--metrics-bind-address=:{port}")));
    if let Some((_, port)) = webhooks {
        args.push(format!("--webhook-bind-address=:{port}"));
        args.push(format!("--webhook-cert-path={CERT_FOLDER}"));
    } else if !install.options.webhooks.enabled {
        args.push("--enable-webhooks=false".to_owned());
    }
    args.extend(install.chosen.args.iter().cloned());
    // The kubelet would expand `$(NAME)`.
    args.iter().map(|arg| arg.replace('$', "$$")).collect()
}

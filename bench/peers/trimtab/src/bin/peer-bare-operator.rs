//! The floor under any operator of WebApps: six writes for each, from fixed text, and four watches
//! whose events are discarded. It has no cache, reads no Secret and looks at no reply.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::task::JoinSet;
use trimtab::Kind;
use trimtab::api::raw::{Request, Selection, Verb, WatchFrom};
use trimtab::api::{Api, Resource, Selectors};
use trimtab_contender::Session;

const WORKERS: usize = 8;
const MERGE: &str = "application/merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";
const FINALIZER: &str = r#"{"metadata":{"finalizers":["example.com/webapp"]}}"#;
const STATUS: &str = r#"{"status":{"conditions":[{"type":"Ready","status":"False",
"reason":"RollingOut","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}"#;

type Kinds = [Arc<Resource>; 5];

#[tokio::main]
async fn main() -> Result<()> {
    let kubeconfig = std::env::args().nth(1).context("usage: KUBECONFIG")?;
    let api = Api::new(Session::read_config(Path::new(&kubeconfig)).await?)?;
    let find = async |version, kind| api.resource(&Kind::from_api_version(version, kind)).await;
    let kinds: Kinds = [
        find("example.com/v1", "WebApp").await?,
        find("v1", "ConfigMap").await?,
        find("v1", "Service").await?,
        find("apps/v1", "Deployment").await?,
        find("events.k8s.io/v1", "Event").await?,
    ];
    let list = api.send(Request::new(Verb::List, &kinds[0])).await?;
    let list: Value = serde_json::from_slice(&list.body)?;
    let mut tasks = JoinSet::<Result<()>>::new();
    for kind in &kinds[..4] {
        let everything = Selection::new(kind, Selectors::default());
        let now = WatchFrom::After(text(&list, "resourceVersion").into());
        let mut watch = api.watch(&everything, now).await?;
        tasks.spawn(async move {
            while watch.next().await?.is_some() {}
            Ok(())
        });
    }
    let apps = list["items"].as_array().context("no items")?;
    for share in apps.chunks(apps.len().div_ceil(WORKERS).max(1)) {
        let fields = |app| ["namespace", "name", "uid"].map(|field| text(app, field).to_owned());
        let share: Vec<_> = share.iter().map(fields).collect();
        let (api, kinds) = (api.clone(), kinds.clone());
        tasks.spawn(async move {
            for app in share {
                for request in writes(&kinds, &app) {
                    api.send(request).await?;
                }
            }
            Ok(())
        });
    }
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

fn writes(kinds: &Kinds, [namespace, name, uid]: &[String; 3]) -> [Request; 6] {
    let [apps, config_maps, services, deployments, events] = kinds;
    let write = |verb, kind, content_type, body: String| {
        let request = Request::new(verb, kind).namespace(Some(namespace));
        request.name(name).body(content_type, body.into_bytes())
    };
    let app =
        format!(r#""apiVersion":"example.com/v1","kind":"WebApp","name":"{name}","uid":"{uid}""#);
    let apply = |kind: &Arc<Resource>, rest: String| {
        let body = format!(
            r#"{{"apiVersion":"{}","kind":"{}",{rest},
"metadata":{{"name":"{name}","ownerReferences":[{{{app},"controller":true}}]}}}}"#,
            kind.kind.api_version(),
            kind.kind.kind
        );
        let request = Request::new(Verb::Apply, kind).namespace(Some(namespace));
        let request = request.name(name).param("fieldManager", "webapp");
        request.body(APPLY, body.into_bytes())
    };
    let labels = format!(r#"{{"app":"{name}"}}"#);
    let deployment = format!(
        r#""spec":{{"replicas":2,"selector":{{"matchLabels":{labels}}},"template":{{
"metadata":{{"labels":{labels}}},"spec":{{"containers":[{{"name":"app","image":"example.com/app:0",
"envFrom":[{{"configMapRef":{{"name":"{name}"}}}},{{"secretRef":{{"name":"{name}"}}}}]}}]}}}}}}"#
    );
    let event = format!(
        r#"{{"metadata":{{"name":"{name}"}},"regarding":{{{app},"namespace":"{namespace}"}},
"type":"Normal","reason":"Deployed","action":"Reconcile","reportingController":"webapp",
"reportingInstance":"webapp","eventTime":"2026-01-01T00:00:00.000000Z"}}"#
    );
    let service = format!(r#""spec":{{"selector":{labels},"ports":[{{"port":80}}]}}"#);
    [
        write(Verb::Patch, apps, MERGE, FINALIZER.into()),
        apply(config_maps, format!(r#""data":{{"SITE":"{name}"}}"#)),
        apply(services, service),
        apply(deployments, deployment),
        write(Verb::Create, events, "application/json", event),
        write(Verb::Patch, apps, MERGE, STATUS.into()).subresource("status"),
    ]
}

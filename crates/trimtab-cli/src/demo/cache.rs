//! Five things that go wrong in other caches.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::core::DynamicObject;
use serde_json::json;
use trimtab::{
    Object, Query, Scope,
    cache::Subscription,
    client::{Explanation, Patch},
    kind_of,
};
use trimtab_testkit::proxy::Request;

use super::{PATIENCE, Stage, cluster, patiently};
use crate::terminal::say;

fn names<K>(objects: &[Object<K>]) -> String {
    let names: Vec<_> = objects.iter().map(Object::name).collect();
    names.join(", ")
}

/// The right answer, by the server's own matching.
async fn check<K>(stage: &Stage, found: &[Object<K>], query: &Query) -> Result<()> {
    let kind = found.first().context("the cache found nothing")?.kind();
    let expected = stage.other.dynamic(kind.clone()).list(query).await?;
    let (found, expected) = (names(found), names(&expected));
    ensure!(
        found == expected,
        "the cache found {found}, but the server {expected}"
    );
    Ok(())
}

pub(super) async fn any_query(stage: &Stage) -> Result<()> {
    const SELECTOR: &str = "spec.nodeName=node-1,status.phase!=Succeeded,status.phase!=Failed";
    say(format_args!(
        "\n1. The cache answers any query, with no index declared\n   {SELECTOR}"
    ))?;
    let pods = stage.client.of::<Pod>();
    let cached = pods.count(&Query::new()).await?;
    let is_watching = async || Ok(!stage.proxy.open_watches().is_empty());
    patiently("a watch of Pods", is_watching).await?;
    stage.proxy.clear();

    let query = Query::new().fields(SELECTOR)?;
    let found = pods.list(&query).await?;
    let Explanation::Cached(plan) = pods.explain(&query).await? else {
        bail!("the cache did not answer");
    };
    check(stage, &found, &query).await?;
    let indexes: Vec<_> = plan.indexes.iter().map(ToString::to_string).collect();
    say(format_args!(
        "   {} of {cached} Pods, the same as the server's answer. Requests to the server: {}.\n   \
         It indexed {} by itself, and looked at {} Pods.",
        found.len(),
        stage.proxy.requests().len(),
        indexes.join(" and "),
        plan.examined
    ))
}

pub(super) async fn one_store(stage: &Stage) -> Result<()> {
    say("\n2. Typed and untyped reads share one store and its indexes")?;
    let untyped = stage.client.dynamic(kind_of::<Pod>());
    untyped.add_index("repository", |pod: &DynamicObject| {
        let image = pod.data["spec"]["containers"][0]["image"].as_str();
        image.and_then(|image| Some(image.split_once(':')?.0.to_owned()))
    });
    stage.proxy.clear();
    let query = Query::new().field_eq("repository", "nginx");
    let as_untyped = untyped.list(&query).await?;
    let as_typed = stage.client.list::<Pod>(&query).await?;
    ensure!(
        names(&as_untyped) == names(&as_typed),
        "the two reads differ"
    );
    say(format_args!(
        "   An index function on untyped Pods gives each image's repository.\n   \
         repository=nginx finds {} untyped Pods and the same {} typed ones. Requests to the server: {}.",
        as_untyped.len(),
        as_typed.len(),
        stage.proxy.requests().len()
    ))
}

pub(super) async fn lasting_filter(stage: &Stage) -> Result<()> {
    say("\n3. A custom resource's label filter survives a broken watch")?;
    let blue = Query::new().label_eq("team", "blue");
    let scope = Scope::new().matching(blue.clone());
    stage
        .client
        .cache()
        .declare_kind(cluster::widget_kind(), scope)?;
    let widgets = stage.client.dynamic(cluster::widget_kind());
    let before = widgets.list(&blue).await?;
    say(format_args!(
        "   Caching the Widgets with team=blue: {}.",
        names(&before)
    ))?;

    let is_widgets = |request: &Request| request.resource == "widgets";
    let cut = async || Ok(stage.proxy.cut(|it| is_widgets(it) && it.is_watch()) > 0);
    patiently("a watch of Widgets", cut).await?;
    cluster::put_widget(&stage.other, "red-2", "red").await?;
    cluster::put_widget(&stage.other, "blue-3", "blue").await?;
    let has_grown = async || Ok(widgets.count(&blue).await? > before.len());
    patiently("the new Widget", has_grown).await?;
    let after = widgets.list(&blue).await?;
    check(stage, &after, &blue).await?;

    // A list of one only asks for the server's version: nothing in it is cached.
    let requests = stage
        .proxy
        .matching(|it| is_widgets(it) && it.param("limit") != Some("1"));
    let is_filtered = |it: &&Request| it.param("labelSelector") == Some("team=blue");
    let filtered = requests.iter().filter(is_filtered).count();
    ensure!(filtered == requests.len(), "a request lost the filter");
    say(format_args!(
        "   The connection is cut, and red-2 and blue-3 are created. Now cached: {}.\n   \
         {filtered} of {} requests for Widgets to cache carried the filter.",
        names(&after),
        requests.len()
    ))
}

pub(super) async fn whole_selector(stage: &Stage) -> Result<()> {
    let selector = json!({
        "matchExpressions": [{ "key": "tier", "operator": "In", "values": ["web", "api"] }],
    });
    say(format_args!(
        "\n4. No part of a selector is dropped\n   {selector}"
    ))?;
    let query = Query::new().selector(Some(&serde_json::from_value(selector)?))?;
    let deployments = stage.client.of::<Deployment>();
    let all = deployments.count(&Query::new()).await?;
    let found = deployments.list(&query).await?;
    check(stage, &found, &Query::new().labels("tier in (web,api)")?).await?;
    say(format_args!(
        "   It selects {} of {all} Deployments: {}.",
        found.len(),
        names(&found)
    ))
}

pub(super) async fn real_kinds(stage: &Stage) -> Result<()> {
    say("\n5. Every object in every event knows its kind")?;
    let query = Query::new().label_eq("tier", "db");
    let mut events = stage.client.of::<Deployment>().subscribe(&query);
    show_next("listed", &mut events).await?;
    cluster::put_deployment(&stage.other, "redis", "db").await?;
    show_next("added", &mut events).await?;
    let scale = Patch::Merge(json!({ "spec": { "replicas": 3 } }));
    stage.other.patch::<Deployment>("redis", &scale).await?;
    show_next("changed", &mut events).await?;
    stage.other.delete::<Deployment>("redis").await?;
    show_next("deleted", &mut events).await
}

async fn show_next(what: &str, events: &mut Subscription<Deployment>) -> Result<()> {
    let object = loop {
        let event = tokio::time::timeout(PATIENCE, events.next()).await??;
        if let Some(object) = event.object() {
            break object.clone();
        }
    };
    let kind = object.kind();
    ensure!(
        *kind == kind_of::<Deployment>(),
        "{} is a {kind}",
        object.name()
    );
    say(format_args!(
        "   {what:8} {} {} {}",
        kind.api_version(),
        kind.kind,
        object.name()
    ))
}

//! What the Application controller costs to start, to follow a change, and to idle.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::time::timeout;
use trimtab::cache::{Event, Subscription};
use trimtab::{Client, Kind, Query};

use crate::cluster::{Cluster, Etcd};
use crate::contender::Contender;
use crate::fleet::applications::{self, Product, UNRELATED_SECRETS};
use crate::process::{PATIENCE, Process};
use crate::report::Unit::{Bytes, Seconds, Share};
use crate::report::{Report, Section, Target};

const CRD: &str = include_str!("../../../deploy/crd/applications.yaml");
const LOCK: &str = "/registry/configmaps/default/controller-leader-election-helper";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many Applications; the namespaces and the other objects scale with them
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u16).range(1..))]
    count: u16,
    /// How long to measure the idle process; the default spans one resync
    #[arg(long, default_value_t = 135, value_parser = clap::value_parser!(u16).range(1..))]
    idle_seconds: u16,
    /// How often to start the controller
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(None).await?;
    cluster.plane()?.apply_yaml("default", CRD).await?;
    let count = usize::from(options.count);
    eprintln!("loading the components of {count} Applications");
    let mut products = applications::load(&cluster, count).await?;
    let components: usize = products.iter().map(|it| it.components.len()).sum();
    let section = report.section(format!(
        "{count} Applications with {components} components, beside {} unrelated Secrets",
        count * UNRELATED_SECRETS
    ));
    for _ in 0..options.rounds {
        round(options, &cluster, &mut products, section).await?;
    }
    cluster.stop().await;
    Ok(())
}

async fn round(
    options: &Options,
    cluster: &Cluster,
    products: &mut [Product],
    section: &mut Section,
) -> Result<()> {
    let etcd = Etcd::of(cluster.plane()?);
    etcd.put(products.iter().map(Product::stored)).await?;
    etcd.delete(LOCK).await?;
    let client = Client::new(cluster.plane()?.config())?;
    let applications = client.dynamic(Kind::new("app.k8s.io", "v1beta1", "Application"));
    let mut events = applications.view::<Value>().subscribe(&Query::new());
    while !matches!(events.next().await?, Event::Synced) {}
    let mut record = |measure, value| section.record(measure, Contender::Trimtab, value);
    let at_most = Target::AtMost;

    eprintln!("starting the controller");
    let program = std::env::current_exe()?.with_file_name("kube-app-manager");
    let flags = [
        "--metrics-addr=127.0.0.1:0",
        "--enable-leader-election",
        "--kubeconfig",
    ]
    .map(OsStr::new);
    let mut process = Process::spawn(
        &program,
        &[&flags[..], &[cluster.kubeconfig().as_os_str()]].concat(),
    )?;
    until_right(&mut events, products).await?;
    record(
        Seconds
            .of("until every status is right")
            .target(at_most(10.0)),
        process.age(),
    );
    record(Seconds.of("CPU until then"), process.cpu()?);

    let product = products.first_mut().context("there is no Application")?;
    let secret = product.components.pop().context("it has no component")?;
    let name = secret["name"].as_str().unwrap_or_default();
    let started = Instant::now();
    let secrets = client.dynamic(Kind::new("", "v1", "Secret"));
    secrets.delete((&product.namespace, name)).await?;
    until_right(&mut events, std::slice::from_ref(product)).await?;
    record(
        Seconds.of("until a deletion shows").target(at_most(1.0)),
        started.elapsed().as_secs_f64(),
    );

    eprintln!("idling for {} s", options.idle_seconds);
    let (idle, before) = (
        Duration::from_secs(options.idle_seconds.into()),
        process.cpu()?,
    );
    if let Ok(event) = timeout(idle, events.next()).await {
        bail!("an Application changed while the cluster was idle: {event:?}");
    }
    let share = (process.cpu()? - before) / idle.as_secs_f64();
    record(
        Share
            .of("CPU while idle, of one core")
            .target(at_most(0.01)),
        share,
    );
    record(
        Bytes.of("peak RSS").target(at_most(f64::from(30 << 20))),
        process.peak_rss()?,
    );
    process.stop().await
}

async fn until_right(events: &mut Subscription<Value>, products: &[Product]) -> Result<()> {
    let mut wrong: HashMap<&str, &Product> = products.iter().map(|it| (&*it.name, it)).collect();
    while !wrong.is_empty() {
        let event = timeout(PATIENCE, events.next()).await;
        let event = event.with_context(|| format!("{} statuses stayed wrong", wrong.len()))?;
        if let Event::Changed { new, .. } = event?
            && let Some(product) = wrong.get(new.name())
            && is_right(&new.decode()?["status"], product)
        {
            wrong.remove(new.name());
        }
    }
    Ok(())
}

fn is_right(status: &Value, Product { components, .. }: &Product) -> bool {
    let ready = components
        .iter()
        .filter(|it| it["status"] == "Ready")
        .count();
    let verdict = if ready == components.len() {
        "True"
    } else {
        "False"
    };
    status["components"] == json!(components)
        && status["componentsReady"] == format!("{ready}/{}", components.len())
        && status["conditions"][0]["status"] == verdict
        && status["observedGeneration"] == 1
}

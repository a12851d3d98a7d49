//! Updates, a relist and rewrites. All contenders watch the same changes at once, because CPU and
//! memory are counted per process.

use anyhow::{Context, Result};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use trimtab_contender::protocol::{Answer, Kind, Loop, Name, Read, View};

use super::parameters::Parameters;
use super::queries::{self, once, seconds_per_read};
use super::{Options, Workload};
use crate::cluster::{Cluster, Entry, Etcd, Survey};
use crate::contender::Running;
use crate::fleet::Pods;
use crate::report::Unit::{Bytes, Seconds};
use crate::report::{Measure, Report, Section, Target};

const REWRITES: usize = 5;
/// The API server drops a watch that falls much further behind than this.
const REWRITE_BATCH: usize = 500;

pub(super) async fn run(options: &Options, cluster: &Cluster, report: &mut Report) -> Result<()> {
    let pods = Pods::new(cluster, options.pods).await?;
    let survey = Survey::take(cluster, Kind::Pods).await?;
    let parameters = Parameters::draw(&survey)?;
    let mut all = Vec::new();
    for contender in options
        .contenders()
        .into_iter()
        .filter(|who| who.has_cache())
    {
        eprintln!("changes: starting {contender}");
        let mut running = contender.start(cluster, Kind::Pods).await?;
        // Memory is measured in a cache that has been used.
        let mut unreported = Report::default();
        queries::measure(
            options,
            &mut running,
            &survey,
            &parameters,
            unreported.section(""),
        )
        .await?;
        all.push(running);
    }
    let section = report.section(format!("{} Pods that change", options.pods));
    let mut churn = Churn {
        options,
        cluster,
        pods,
        parameters,
        all,
        section,
    };
    if options.wants(Workload::Updates) {
        for round in 1..=options.rounds {
            eprintln!("updates: round {round}");
            churn.updates().await?;
            churn.reads_during_updates(&survey).await?;
        }
    }
    if options.wants(Workload::Relist) {
        churn.relist().await?;
    }
    if options.wants(Workload::Rewrite) {
        churn.rewrite().await?;
    }
    let survey = Survey::take(cluster, Kind::Pods).await?;
    for mut running in churn.all {
        queries::verify(&mut running, &survey, &churn.parameters).await?;
        running.process.stop().await?;
    }
    Ok(())
}

struct Churn<'a> {
    options: &'a Options,
    cluster: &'a Cluster,
    pods: Pods,
    parameters: Parameters,
    all: Vec<Running>,
    section: &'a mut Section,
}

impl Churn<'_> {
    async fn updates(&mut self) -> Result<()> {
        self.settle().await?;
        let before = self.cpu()?;
        update(
            self.cluster,
            &self.pods,
            self.options.pods,
            self.options.updates - 1,
        )
        .await?;
        self.catch_up().await?;
        let measure = Seconds.of("CPU per watch event").target(Target::Times(2.0));
        self.record_cpu(measure, before, self.options.updates)
    }

    /// One contender at a time, since two threads are enough to fill a small machine.
    async fn reads_during_updates(&mut self, survey: &Survey) -> Result<()> {
        let reads = async {
            for running in &mut self.all {
                let pass = once(&self.parameters.node.values, View::Typed);
                running.time(pass.clone(), survey).await?;
                let plan = Loop {
                    threads: 2,
                    millis: self.options.millis * 5,
                    ..pass
                };
                let time = seconds_per_read(&running.time(plan, survey).await?);
                let name = "active Pods on a node: typed, rotating, two threads during updates";
                self.section
                    .record(Seconds.of(name), running.contender, time);
            }
            Ok(())
        };
        tokio::select! {
            failure = update(self.cluster, &self.pods, self.options.pods, usize::MAX) => failure,
            outcome = reads => outcome,
        }
    }

    /// Deletes a Pod while the API server is down. No watch can report that, so a cache that has
    /// lost the Pod has been through a whole relist.
    async fn relist(&mut self) -> Result<()> {
        eprintln!("relist");
        let plane = self.cluster.plane()?;
        let (etcd, spare) = (Etcd::of(plane), self.options.pods);
        let (key, pod) = self.pods.stored(spare, 0);
        etcd.put([(key.clone(), pod)]).await?;
        self.settle().await?;
        let before = self.cpu()?;
        // Paused, the contenders do not run up long backoffs.
        self.signal(Signal::STOP)?;
        // The restart kills the server when first polled, and the new one takes seconds to start.
        let (restarted, deleted) =
            tokio::join!(biased; plane.restart_api_server(), etcd.delete(&key));
        restarted?;
        deleted?;
        self.cluster.wait_for_watch_cache(Kind::Pods, 0).await?;
        self.signal(Signal::CONT)?;
        self.wait_for(self.pods.name(spare), Answer::default())
            .await?;
        self.catch_up().await?;
        self.record_cpu(Seconds.of("CPU to relist"), before, 1)?;
        let measure = Bytes
            .of("peak RSS after all queries and a relist")
            .target(Target::Times(4.0));
        self.record(measure, |running| running.process.peak_rss())
    }

    async fn rewrite(&mut self) -> Result<()> {
        let etcd = Etcd::of(self.cluster.plane()?);
        self.record(Bytes.of("RSS before the rewrites"), |running| {
            running.process.rss()
        })?;
        let numbers = Vec::from_iter(0..self.options.pods);
        for rewrite in 1..=REWRITES {
            eprintln!("rewrite {rewrite} of {REWRITES}");
            self.settle().await?;
            for batch in numbers.chunks(REWRITE_BATCH) {
                etcd.put(
                    batch
                        .iter()
                        .map(|&number| self.pods.stored(number, rewrite)),
                )
                .await?;
                self.catch_up().await?;
            }
        }
        self.record(Bytes.of("RSS after five rewrites"), |running| {
            running.process.rss()
        })
    }

    /// Catches up, and asks each query so that its indexes stay live.
    async fn settle(&mut self) -> Result<()> {
        self.catch_up().await?;
        let reads: Vec<_> = self
            .parameters
            .lists()
            .iter()
            .flat_map(|query| query.first(1))
            .collect();
        for running in &mut self.all {
            running.answers(&reads).await?;
        }
        Ok(())
    }

    /// Makes one more change, and waits until every contender has seen it.
    async fn catch_up(&mut self) -> Result<()> {
        let reply = patch(self.cluster, self.pods.name(0), &mut Rng::new()).await?;
        let pod: Entry = serde_json::from_value(reply).context("a patch returned no Pod")?;
        self.wait_for(pod.name(), Entry::answer([&pod])).await
    }

    async fn wait_for(&mut self, name: Name, wanted: Answer) -> Result<()> {
        let read = Read::Get(name);
        for running in &mut self.all {
            running.catch_up(&read, wanted).await?;
        }
        Ok(())
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        self.all
            .iter()
            .try_for_each(|running| running.process.signal(signal))
    }

    fn cpu(&mut self) -> Result<Vec<f64>> {
        self.all
            .iter_mut()
            .map(|running| running.process.cpu())
            .collect()
    }

    fn record_cpu(&mut self, measure: Measure, before: Vec<f64>, events: usize) -> Result<()> {
        let mut before = before.into_iter();
        self.record(measure, |running| {
            Ok((running.process.cpu()? - before.next().unwrap_or_default()) / events as f64)
        })
    }

    fn record(
        &mut self,
        measure: Measure,
        mut value: impl FnMut(&mut Running) -> Result<f64>,
    ) -> Result<()> {
        for running in &mut self.all {
            self.section
                .record(measure.clone(), running.contender, value(running)?);
        }
        Ok(())
    }
}

/// Patches random Pods as fast as the server takes it. Pod 0 is left to mark the end of a batch.
async fn update(cluster: &Cluster, pods: &Pods, fleet: usize, count: usize) -> Result<()> {
    stream::iter(0..count)
        .map(async |_| {
            let mut rng = Rng::new();
            patch(cluster, pods.name(rng.usize(1..fleet)), &mut rng)
                .await
                .map(drop)
        })
        .buffer_unordered(8)
        .try_collect()
        .await
}

/// Three times in four the kubelet's report, and otherwise a change to an indexed label.
async fn patch(cluster: &Cluster, Name { namespace, name }: Name, rng: &mut Rng) -> Result<Value> {
    let nonce = rng.u64(..).to_string();
    let (rest, body) = if rng.u8(..4) == 0 {
        let tier = rng.choice(["web", "api", "batch", "data"]);
        let metadata = json!({ "labels": { "tier": tier }, "annotations": { "moved": nonce } });
        (
            "?fieldManager=kube-controller-manager",
            json!({ "metadata": metadata }),
        )
    } else {
        let conditions = json!([{ "type": "Ready", "message": format!("probe {nonce}") }]);
        (
            "/status?fieldManager=kubelet",
            json!({ "status": { "conditions": conditions } }),
        )
    };
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}{rest}");
    cluster.write(Method::PATCH, &path, &body).await
}

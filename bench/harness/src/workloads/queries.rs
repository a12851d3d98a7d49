//! Syncs the Pods and times every read.

use anyhow::Result;
use trimtab_contender::protocol::{Kind, Loop, Read, Timing, View};

use super::parameters::{Parameters, Query};
use super::{EVERYTHING, Options, footprint, title};
use crate::cluster::{Cluster, Survey};
use crate::contender::Running;
use crate::report::Unit::{Bytes, Seconds, Share};
use crate::report::{Report, Section, Target};

pub(super) async fn run(options: &Options, cluster: &Cluster, report: &mut Report) -> Result<()> {
    let survey = Survey::take(cluster, Kind::Pods).await?;
    let section = report.section(title(&survey, "Pods")?);
    let parameters = Parameters::draw(&survey)?;
    for query in parameters.queries() {
        section.note(describe(query, &survey));
    }
    for contender in options.turns() {
        eprintln!("pods: {contender}");
        let mut running = contender.start(cluster, Kind::Pods).await?;
        let targets = [
            Target::Times(8.0),
            Target::Times(3.0),
            Target::TimesOrFloor(2.0),
        ];
        footprint::record_sync(section, &running, targets.map(Some));
        if contender.has_cache() {
            measure(options, &mut running, &survey, &parameters, section).await?;
            let peak = Bytes
                .of("peak RSS after all queries")
                .target(Target::Times(4.0));
            section.record(peak, contender, running.process.peak_rss()?);
            verify(&mut running, &survey, &parameters).await?;
        }
        running.process.stop().await?;
    }
    Ok(())
}

fn describe(query: &Query, survey: &Survey) -> String {
    let found: u64 = query
        .values
        .iter()
        .map(|read| survey.answer(read).count)
        .sum();
    let (name, values, cold) = (query.name, query.values.len(), query.cold.len());
    let mean = found as f64 / values as f64;
    format!("{name}: {values} values, {cold} cold values; Pods found on average: {mean:.0}.")
}

/// Compares the whole cache, and a few values of each query, with the server.
pub(super) async fn verify(
    running: &mut Running,
    survey: &Survey,
    parameters: &Parameters,
) -> Result<()> {
    let mut reads = EVERYTHING.to_vec();
    reads.extend(parameters.queries().iter().flat_map(|query| query.first(5)));
    running.verify(&reads, survey).await
}

/// One pass on one thread.
pub(crate) fn once(reads: &[Read], view: View) -> Loop {
    Loop {
        reads: reads.to_vec(),
        view,
        millis: 0,
        repeats: 0,
        threads: 1,
    }
}

pub(crate) fn seconds_per_read(timing: &Timing) -> f64 {
    timing.nanos as f64 / 1e9 / timing.reads as f64
}

/// Times every read. The order matters: the first queries need no index built, and the cold ones
/// no object decoded.
pub(super) async fn measure(
    options: &Options,
    running: &mut Running,
    survey: &Survey,
    parameters: &Parameters,
    section: &mut Section,
) -> Result<()> {
    let mut bench = Bench {
        running,
        survey,
        section,
        millis: options.millis,
    };
    for query in parameters.lists() {
        let first = bench.time(once(&query.first(1), View::Handles)).await?;
        bench.record(query.name, "first query", None, &first);
    }
    for query in parameters.queries() {
        bench.cold(query).await?;
    }
    for query in parameters.queries() {
        bench.repeated(query).await?;
    }
    if !parameters.one_result.is_empty() {
        let timing = bench
            .time(bench.boxed(&parameters.one_result, View::Handles))
            .await?;
        bench.record("one label with one result", "handles", None, &timing);
    }
    bench.everything().await
}

struct Bench<'a> {
    running: &'a mut Running,
    survey: &'a Survey,
    section: &'a mut Section,
    millis: u64,
}

const TYPES: [(View, &str); 2] = [(View::Typed, "typed"), (View::Slim, "slim")];

impl Bench<'_> {
    fn boxed(&self, reads: &[Read], view: View) -> Loop {
        Loop {
            millis: self.millis,
            ..once(reads, view)
        }
    }

    async fn time(&mut self, plan: Loop) -> Result<Timing> {
        self.running.time(plan, self.survey).await
    }

    /// Times a loop, unless the contender has no views and so `same` has timed this very code.
    async fn time_view(&mut self, plan: Loop, same: Option<Timing>) -> Result<Timing> {
        match same {
            Some(same) if !self.running.lazy => Ok(same),
            _ => self.time(plan).await,
        }
    }

    fn record(&mut self, query: &str, way: &str, target: Option<Target>, timing: &Timing) {
        let measure = Seconds.of(format!("{query}: {way}")).target(target);
        self.section
            .record(measure, self.running.contender, seconds_per_read(timing));
    }

    async fn cold(&mut self, query: &Query) -> Result<()> {
        let mut same = None;
        for (view, name) in TYPES.into_iter().filter(|_| !query.cold.is_empty()) {
            let timing = self.time_view(once(&query.cold, view), same).await?;
            self.record(
                query.name,
                &format!("{name}, cold"),
                Some(Target::GoDefault),
                &timing,
            );
            same = Some(timing);
        }
        Ok(())
    }

    async fn repeated(&mut self, query: &Query) -> Result<()> {
        let goal = Some(Target::Times(query.goal));
        let is_list = matches!(query.values.first(), Some(Read::List(_)));
        let handles = self.time(self.boxed(&query.values, View::Handles)).await?;
        self.record(query.name, "handles", goal.filter(|_| is_list), &handles);

        let (values, repeats) = query.warm;
        let plan = Loop {
            repeats,
            ..self.boxed(&query.first(values), View::Typed)
        };
        // A first pass settles what the cache remembers.
        self.time(plan.clone()).await?;
        let warm = self.time(plan).await?;
        self.record(query.name, "typed, warm", goal, &warm);

        for (view, name) in TYPES {
            self.time_view(once(&query.values, view), Some(handles))
                .await?;
            let timing = self
                .time_view(self.boxed(&query.values, view), Some(handles))
                .await?;
            let way = format!("{name}, rotating");
            self.record(query.name, &way, Some(Target::GoDefault), &timing);
            if self.running.lazy {
                let rate = timing.hits as f64 / (timing.hits + timing.misses).max(1) as f64;
                let measure = Share.of(format!("{}: {way}, hit rate", query.name));
                self.section.record(measure, self.running.contender, rate);
            }
        }
        Ok(())
    }

    async fn everything(&mut self) -> Result<()> {
        let handles = self.time(self.boxed(&EVERYTHING, View::Handles)).await?;
        self.record("all Pods", "handles", Some(Target::KubeRs), &handles);
        for (view, name) in TYPES {
            let pass = self
                .time_view(once(&EVERYTHING, view), Some(handles))
                .await?;
            self.record("all Pods", &format!("{name} pass"), None, &pass);
        }
        Ok(())
    }
}

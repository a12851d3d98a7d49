//! `trimtab get` beside kubectl and the bare download of a table.

mod cases;
mod command;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use http_body_util::BodyExt;
use trimtab_contender::Session;
use trimtab_contender::protocol::Kind;
use trimtab_testkit::{Installer, Program};

use crate::cluster::{Cluster, Survey};
use crate::contender::Contender;
use crate::fleet;
use crate::report::Unit::{Bytes, Factor, Seconds};
use crate::report::{Report, Section, Target};
use crate::workloads::{at_least, title};
use cases::{CASES, Case, Goal};
use command::{Getter, Outcome};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure beside kubectl [default: all, some of them without kubectl]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(CASES.map(|case| case.name)))]
    cases: Vec<String>,
    /// How often each command runs
    #[arg(long, value_parser = at_least(1), default_value = "3")]
    rounds: usize,
    /// How many Pods
    #[arg(long, value_parser = at_least(200), default_value = "20000")]
    pods: usize,
    /// Keep the loaded control plane's data here, and reuse it
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Read the Pods of a cluster that is already filled
    #[arg(long, value_name = "FILE", conflicts_with_all = ["pods", "dir"])]
    kubeconfig: Option<PathBuf>,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let cluster = match &options.kubeconfig {
        Some(kubeconfig) => Cluster::connect(kubeconfig).await?,
        None => fleet::start(options.dir.as_deref(), Kind::Pods, options.pods).await?,
    };
    report.environment.extend([
        ("kube-apiserver".into(), cluster.version().await?),
        ("rounds".into(), options.rounds.to_string()),
    ]);
    let survey = Survey::take(&cluster, Kind::Pods).await?;
    let section = report.section(format!("get pods -A: {}", title(&survey, "Pods")?));
    let node = survey.entries.iter().find_map(|pod| pod.node());
    let getter = |program| Getter::new(program, cluster.kubeconfig(), node.unwrap_or_default());
    let trimtab = getter(std::env::current_exe()?.with_file_name("trimtab"))?;
    let kubectl = getter(Installer::new(Installer::DEFAULT_VERSION).find(Program::Kubectl)?)?;
    // kubectl's users have discovery's answers on disk.
    kubectl.run("-l no-such-label -o name", &CASES[0]).await?;

    let is_wanted =
        |case: &&Case| options.cases.is_empty() || options.cases.contains(&case.name.into());
    for round in 1..=options.rounds {
        let mut kubectl_ran = HashMap::new();
        for case in CASES.iter().filter(is_wanted) {
            eprintln!("round {round}: {}", case.name);
            let floor = match case.goal {
                Goal::NearDownload => Some(download_table(cluster.kubeconfig()).await?),
                _ => None,
            };
            let ours = trimtab.run(case.args, case).await?;
            if options.cases.is_empty() && case.repeats_kubectls_work() {
                let printed = ours.names.iter().filter(|name| *name != "NAME").count();
                let listed = survey.entries.len();
                ensure!(printed == listed, "{}: {printed} of {listed}", case.name);
                record(section, case, &ours, None, floor);
                continue;
            }
            let args = case.for_kubectl();
            let theirs = match kubectl_ran.get(&args) {
                Some(outcome) => outcome,
                None => {
                    let outcome = kubectl.run(&args, case).await?;
                    kubectl_ran.entry(args).or_insert(outcome)
                }
            };
            ensure!(
                !theirs.names.is_empty(),
                "{}: kubectl printed no Pods",
                case.name
            );
            ensure!(
                case.agree(&ours.names, &theirs.names),
                "{}: trimtab's {} names are not kubectl's {}",
                case.name,
                ours.names.len(),
                theirs.names.len()
            );
            record(section, case, &ours, Some(theirs), floor);
        }
    }
    cluster.stop().await;
    Ok(())
}

fn record(
    section: &mut Section,
    case: &Case,
    ours: &Outcome,
    theirs: Option<&Outcome>,
    floor: Option<f64>,
) {
    let row = |what: &str| format!("{}: {what}", case.name);
    let times = |times| (case.goal == Goal::BeatKubectl).then_some(Target::Times(times));
    let wall = Seconds.of(row("wall time")).target(times(5.0));
    let memory = Bytes.of(row("peak RSS")).target(times(10.0));
    let theirs = theirs.map(|theirs| (Contender::Kubectl, theirs));
    for (who, outcome) in [(Contender::Trimtab, ours)].into_iter().chain(theirs) {
        section.record(wall.clone(), who, outcome.wall);
        section.record(Seconds.of(row("CPU")), who, outcome.cpu);
        section.record(memory.clone(), who, outcome.peak_rss);
    }
    if let Some(floor) = floor {
        section.record(wall, Contender::Download, floor);
        let over = Factor.of(row("wall time over the download's"));
        section.record(
            over.target(Target::AtMost(1.15)),
            Contender::Trimtab,
            ours.wall / floor,
        );
    }
    if case.goal == Goal::Small {
        let budget = Factor
            .of(row("peak RSS in MiB"))
            .target(Target::AtMost(64.0));
        section.record(
            budget,
            Contender::Trimtab,
            ours.peak_rss / f64::from(1 << 20),
        );
    }
}

/// The seconds that it takes to connect, fetch the whole table in one page and discard it.
async fn download_table(kubeconfig: &Path) -> Result<f64> {
    let started = Instant::now();
    let client = kube::Client::try_from(Session::read_config(kubeconfig).await?)?;
    let request = http::Request::get(Kind::Pods.path())
        .header(
            http::header::ACCEPT,
            "application/json;as=Table;g=meta.k8s.io;v=v1",
        )
        .body(Vec::new().into())?;
    let mut response = client.send(request).await?;
    ensure!(
        response.status().is_success(),
        "the table was answered with {}",
        response.status()
    );
    while response.frame().await.transpose()?.is_some() {}
    Ok(started.elapsed().as_secs_f64())
}

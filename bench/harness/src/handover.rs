//! How long no replica works after the leader gets SIGTERM, with default lease durations.

use std::ffi::OsStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use http::Method;
use rustix::process::Signal;
use serde_json::json;

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::process::Process;
use crate::report::{Report, Target, Unit};

const CANDIDATES: [(Contender, &str, &str); 3] = [
    (Contender::Trimtab, "peer-trimtab-candidate", "default"),
    (Contender::Go, "peer-go-candidate", "default"),
    (Contender::GoTuned, "peer-go-candidate", "tuned"),
];

#[derive(Args)]
pub(crate) struct Options {
    /// Handovers per contender
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// The ConfigMaps that each replica caches and reconciles
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    objects: u32,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(None).await?;
    let namespace = cluster.plane()?.namespace().await?;
    let maps = format!("/api/v1/namespaces/{namespace}/configmaps");
    for number in 0..options.objects {
        let map = json!({ "metadata": { "name": format!("map-{number}") }, "data": { "v": "1" } });
        cluster.write(Method::POST, &maps, &map).await?;
    }
    report
        .environment
        .insert("kube-apiserver".into(), cluster.version().await?);
    let section = report.section(format!("Handover, with {} ConfigMaps", options.objects));
    section.note("`go-tuned` releases its Lease on cancel and warms up its controller.");
    let measure = Unit::Seconds
        .of("SIGTERM to the standby's first reconcile")
        .target(Target::AtMost(1.5));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..options.rounds {
        // The signal must fall anywhere between two of a standby's polls.
        let settling = Duration::from_millis(random.u64(3000..7400));
        for (contender, program, setting) in CANDIDATES {
            let program = std::env::current_exe()?.with_file_name(program);
            let lease = format!("{contender}-{round}");
            let args: [&OsStr; 4] = [
                cluster.kubeconfig().as_ref(),
                namespace.as_ref(),
                lease.as_ref(),
                setting.as_ref(),
            ];
            let seconds = hand_over(
                || Process::spawn(&program, &args),
                options.objects,
                settling,
            )
            .await;
            let seconds = seconds.with_context(|| format!("{contender} did not hand over"))?;
            eprintln!("{contender} handed over in {seconds:.2} s");
            section.record(measure.clone(), contender, seconds);
        }
    }
    cluster.stop().await;
    Ok(())
}

async fn hand_over(
    spawn: impl Fn() -> Result<Process>,
    objects: u32,
    settling: Duration,
) -> Result<f64> {
    let mut leader = spawn()?;
    expect(&mut leader, "started").await?;
    for _ in 0..objects {
        expect(&mut leader, "reconciled").await?;
    }
    let mut standby = spawn()?;
    expect(&mut standby, "started").await?;
    let early = tokio::time::timeout(settling, standby.hear::<String>()).await;
    ensure!(early.is_err(), "the standby did not stand by: {early:?}");

    let signalled = Instant::now();
    leader.signal(Signal::TERM)?;
    expect(&mut standby, "reconciled").await?;
    let seconds = signalled.elapsed().as_secs_f64();
    standby.stop().await?;
    Ok(seconds)
}

pub(crate) async fn expect(process: &mut Process, wanted: &str) -> Result<()> {
    let said: String = process.hear().await?;
    ensure!(said == wanted, "it said {said:?}, not {wanted:?}");
    Ok(())
}

//! The throughput of a controller of the Secrets whose reconciles only ask to run again.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::program::Program;
use crate::cluster::Cluster;
use crate::process::{PATIENCE, Process};
use crate::report::Unit::Seconds;
use crate::report::{Section, Target};

const MEASURED: Duration = Duration::from_secs(2);

pub(super) async fn run(
    cluster: &Cluster,
    program: Program,
    keys: usize,
    section: &mut Section,
) -> Result<()> {
    let name = match program {
        Program::Trimtab => "peer-controllers",
        Program::GoTuned => "peer-go-noop",
        Program::KubeRsTuned => "peer-noop",
        Program::Download => return Ok(()),
    };
    let args = [
        cluster.kubeconfig().as_ref(),
        "secrets".as_ref(),
        "noop".as_ref(),
    ];
    let mut process = Process::spawn(&std::env::current_exe()?.with_file_name(name), &args)?;
    while process.ask::<usize>(&()).await? < 3 * keys {
        ensure!(
            process.age() < PATIENCE.as_secs_f64(),
            "{name} does not run"
        );
        sleep(Duration::from_millis(100)).await;
    }
    let before: f64 = process.ask(&()).await?;
    let (started, cpu) = (Instant::now(), process.cpu()?);
    sleep(MEASURED).await;
    let runs = process.ask::<f64>(&()).await? - before;
    let (wall, cpu) = (started.elapsed().as_secs_f64(), process.cpu()? - cpu);
    ensure!(runs > 0.0, "{name} has stopped");
    let throughput = Seconds.of("doing nothing: wall time per reconcile");
    let contender = program.contender();
    section.record(
        throughput.target(Target::Times(2.0)),
        contender,
        wall / runs,
    );
    section.record(
        Seconds.of("doing nothing: CPU per reconcile"),
        contender,
        cpu / runs,
    );
    process.stop().await
}

//! Measures trimtab beside controller-runtime and kube-rs. `bench/README.md` has the method.

mod admission;
mod applications;
mod cli;
mod cluster;
mod contender;
mod environment;
mod fleet;
mod handover;
mod operator;
mod process;
mod report;
mod scale;
mod scopes;
mod workloads;

use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use report::Report;

/// Measures trimtab beside controller-runtime and kube-rs
#[derive(Parser)]
#[command(name = "bench/run", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    cache: workloads::Options,
    /// Where to write report.md, report.json and report.svg
    #[arg(long, global = true, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/bench"), hide_default_value = true)]
    out: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the Application controller
    Applications(applications::Options),
    /// Measure a defaulting and a validating webhook beside controller-runtime's
    Admission(admission::Options),
    /// Measure `trimtab get` beside kubectl
    Cli(cli::Options),
    /// Measure the example operator beside the same one in Go and kube-rs
    Operator(operator::Options),
    /// Measure each feature at a usual size and at ten times that
    Scale(scale::Options),
    /// Measure what small reads cost in a large cluster
    Scopes(scopes::Options),
    /// Print the table and draw the chart of an earlier run
    Render {
        /// That run's report.json
        report: PathBuf,
    },
    /// Measure the handover of leadership after SIGTERM, beside controller-runtime's
    Handover(handover::Options),
}

#[tokio::main]
async fn main() -> Result<()> {
    let cli = Cli::parse();
    fs::create_dir_all(&cli.out).with_context(|| format!("cannot create {}", cli.out.display()))?;
    let mut report = Report::default();
    let mut terminate = signal(SignalKind::terminate())?;
    // Leaving by return, not by signal, stops the servers and the contenders.
    let outcome = tokio::select! {
        outcome = run(&cli, &mut report) => outcome,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
    };
    if let Err(error) = &outcome {
        report
            .environment
            .insert("INCOMPLETE".into(), error.to_string());
    }
    if !report.is_empty() {
        publish(&report, &cli.out)?;
    }
    outcome
}

async fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    if let Some(Command::Render { report: file }) = &cli.command {
        let context = || format!("cannot read the report {}", file.display());
        let text = fs::read_to_string(file).with_context(context)?;
        *report =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(context)?;
        return Ok(());
    }
    report.environment = environment::describe()?;
    match &cli.command {
        Some(Command::Admission(options)) => admission::run(options, report).await,
        Some(Command::Applications(options)) => applications::run(options, report).await,
        Some(Command::Cli(options)) => cli::run(options, report).await,
        Some(Command::Handover(options)) => handover::run(options, report).await,
        Some(Command::Operator(options)) => operator::run(options, report).await,
        Some(Command::Scale(options)) => scale::run(options, report).await,
        Some(Command::Scopes(options)) => scopes::run(options, report).await,
        _ => workloads::run(&cli.cache, report).await,
    }
}

fn publish(report: &Report, out: &Path) -> Result<()> {
    fs::write(
        out.join("report.json"),
        serde_json::to_string_pretty(report)?,
    )?;
    fs::write(out.join("report.md"), report.to_string())?;
    fs::write(out.join("report.svg"), report.chart()?)?;
    eprintln!(
        "wrote report.md, report.json and report.svg in {}",
        out.canonicalize()?.display()
    );
    Ok(write!(stdout(), "{report}")?)
}

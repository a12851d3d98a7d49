//! The trimtab command. Each subcommand has a module with its `Args` and a `run`.

mod advice;
mod completions;
mod demo;
mod dev;
mod get;
mod new;
mod signal;
mod terminal;
mod up;

use std::{path::Path, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

const EXAMPLES: &str = "\
Examples:
  trimtab demo
  trimtab new shop-operator
  trimtab up --dir ~/sandbox
  trimtab get pods -A --field-selector 'status.phase notin (Succeeded,Failed)'";

/// Start and run operators, query Kubernetes by any field, and run a local control plane.
#[derive(Parser)]
#[command(name = "trimtab", version, after_help = EXAMPLES)]
enum Command {
    Demo(demo::Args),
    New(new::Args),
    Dev(dev::Args),
    Get(Box<get::Args>),
    Up(up::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let matches = definition().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(format_args!("error: {error:#}"));
            advice::after(&error).into_iter().for_each(terminal::note);
            ExitCode::FAILURE
        }
    }
}

/// kubectl runs a plug-in under the name of its file, which is not what the user typed.
fn definition() -> clap::Command {
    let program = std::env::args_os().next().unwrap_or_default();
    match Path::new(&program).ends_with("kubectl-trimtab") {
        true => Command::command().bin_name("kubectl trimtab"),
        false => Command::command(),
    }
}

fn run(command: Command) -> Result<()> {
    // The command runs on this thread, where a slow reader of its output holds up no connection.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Demo(args) => demo::run(&args).await,
            Command::New(args) => new::run(&args),
            Command::Dev(args) => dev::run(args).await,
            Command::Get(args) => get::run(&args).await,
            Command::Up(args) => up::run(args).await,
            Command::Completions(args) => completions::run(&args, Command::command()),
        }
    });
    // An interrupted download must not delay the exit.
    runtime.shutdown_background();
    outcome
}

//! `trimtab completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::terminal::Stdout;

const EXAMPLES: &str = "\
Examples:
  source <(trimtab completions bash)
  trimtab completions fish > ~/.config/fish/completions/trimtab.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut command: clap::Command) -> Result<()> {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "trimtab", &mut script);
    let mut out = Stdout::new();
    out.write(&script)?;
    out.flush()
}

//! `trimtab get`. Objects come from [`list`], [`cached`] or [`watch`] and go to a [`Printer`];
//! the tables that the server prints come from [`rows`].

mod args;
mod cached;
mod jsonpath;
mod list;
mod print;
mod rows;
mod tally;
mod target;
mod watch;

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};
use trimtab::{Client, Query, api, client::Explanation};

pub(crate) use self::args::Args;
use self::{
    args::{Format, Source},
    print::Printer,
    tally::Tally,
    target::Target,
};
use crate::{advice, terminal};

/// One run of the command.
struct Get<'a> {
    args: &'a Args,
    config: kube::Config,
    client: Client,
    printer: Printer<'a>,
    /// A message for each name that does not exist, and for each of several kinds that is
    /// forbidden. The others are still printed.
    problems: Vec<String>,
}

pub(crate) async fn run(args: &Args) -> Result<()> {
    // Mistakes in the arguments are reported without a cluster.
    let selectors = parse_selectors(args)?;
    args.wanted()?;
    terminal::show_server_warnings();
    let config = api::load_config(kubeconfig(args).as_deref(), args.context.as_deref()).await?;
    let client = Client::new(config.clone())?;
    let targets = Target::all(&client, args, &selectors).await?;
    let mut get = Get {
        args,
        config,
        client,
        printer: Printer::new(args, &targets),
        problems: Vec::new(),
    };
    for target in &targets {
        get.printer.begin_kind(target);
        let printed = match (args.from, args.format(), args.watch) {
            (Source::Server, Format::Table { .. }, _) => rows::print(&mut get, target).await,
            (_, _, true) => watch::print(&mut get, target).await,
            (Source::Server, ..) => list::print(&mut get, target).await,
            (Source::Cache, ..) => cached::print(&mut get, target).await,
        };
        match printed {
            Ok(()) => get.printer.end_kind(target)?,
            Err(error) if targets.len() > 1 && is_forbidden(&error) => {
                get.problems.push(error.to_string());
            }
            Err(error) => return Err(error),
        }
    }
    let printed = get.printer.finish()?;
    ensure!(get.problems.is_empty(), get.problems.join("\nerror: "));
    if printed == 0 && matches!(args.format(), Format::Table { .. }) {
        terminal::note(match targets.iter().find_map(Target::namespace) {
            Some(namespace) => format!("No resources found in {namespace} namespace."),
            None => "No resources found".to_owned(),
        });
    }
    Ok(())
}

/// In a Pod, a controller prefers the service account to `~/.kube/config`. kubectl does not.
fn kubeconfig(args: &Args) -> Option<PathBuf> {
    let is_listed = env::var_os("KUBECONFIG").is_some_and(|list| !list.is_empty());
    let at_home = env::home_dir().map(|home| home.join(".kube/config"));
    let at_home = at_home.filter(|file| !is_listed && file.exists());
    args.kubeconfig.clone().or(at_home)
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    advice::api_cause(error).is_some_and(api::Error::is_forbidden)
}

fn parse_selectors(args: &Args) -> Result<Query> {
    let mut query = Query::new();
    for labels in &args.selector {
        query = query.labels(labels).context("--selector")?;
    }
    for fields in &args.field_selector {
        query = query.fields(trimmed(fields)).context("--field-selector")?;
    }
    Ok(query)
}

/// As in kubectl: a stray space or CR would join the last value, so that `!=` matched everything.
fn trimmed(selector: &str) -> &str {
    let bare = selector.trim();
    let backslashes = bare.bytes().rev().take_while(|&it| it == b'\\').count();
    let ends_in_escape = backslashes % 2 == 1;
    if ends_in_escape {
        selector.trim_start()
    } else {
        bare
    }
}

impl Get<'_> {
    fn explain(&self, target: &Target, explanation: &Explanation) {
        if self.args.explain {
            let resource = target.resource().qualified_name();
            terminal::note(format_args!("{resource}: {explanation}"));
        }
    }

    /// Turns the server's "not found" for a named object into `None`, and remembers it.
    fn found<T>(&mut self, target: &Target, name: &str, got: api::Result<T>) -> Result<Option<T>> {
        if got.as_ref().is_err_and(api::Error::is_not_found) {
            self.problems.push(target.not_found(name));
            return Ok(None);
        }
        Ok(Some(got?))
    }
}

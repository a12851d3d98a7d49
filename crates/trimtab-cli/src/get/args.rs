//! The arguments of `trimtab get`.

use std::{path::PathBuf, str::FromStr};

use anyhow::{Result, bail, ensure};

use super::print::CustomColumn;

const EXAMPLES: &str = "\
Examples:
  trimtab get pods -n shop -l 'app in (web,api)'
  trimtab get pods -A --field-selector 'spec.containers[].image=nginx' -o name
  trimtab get deploy -A --field-selector 'status.readyReplicas<1' --count
  trimtab get nodes --field-selector 'status.conditions[type=Ready].status!=True' --watch
  trimtab get svc,deploy web -o yaml
  trimtab get pods --sort-by spec.nodeName -o custom-columns=NAME:metadata.name,NODE:spec.nodeName
  trimtab get pods -A --from cache --field-selector spec.nodeName=node-7 --explain";

/// Print objects like kubectl does, selected by any label or field
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub(crate) struct Args {
    /// KIND[,KIND...] followed by any names, or several KIND/NAME
    #[arg(required = true, value_name = "KIND")]
    what: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub(super) namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
    /// A label selector; several must all hold
    #[arg(short = 'l', long)]
    pub(super) selector: Vec<String>,
    /// A selector on any field, with = != < <= > >= in notin and !; several must all hold
    #[arg(long, value_name = "SELECTOR")]
    pub(super) field_selector: Vec<String>,
    /// name, json, yaml, wide or custom-columns=HEADING:PATH[,...]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Print only how many objects match
    #[arg(long, conflicts_with_all = ["output", "watch", "sort_by"])]
    count: bool,
    /// Leave out the headings of tables
    #[arg(long)]
    pub(super) no_headers: bool,
    /// Keep metadata.managedFields in JSON and YAML
    #[arg(long)]
    pub(super) show_managed_fields: bool,
    /// Sort each kind by this field
    #[arg(long, value_name = "PATH")]
    pub(super) sort_by: Option<String>,
    /// Go on to print each change
    #[arg(short, long)]
    pub(super) watch: bool,
    /// Say whether each object was ADDED, MODIFIED or DELETED
    #[arg(long, requires = "watch")]
    pub(super) output_watch_events: bool,
    /// Who answers the query
    #[arg(long, value_enum, default_value_t = Source::Server)]
    pub(super) from: Source,
    /// Say on standard error which terms went where, and how many objects were examined
    #[arg(long)]
    pub(super) explain: bool,
    /// The kubeconfig file [default: those in KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long)]
    pub(super) context: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Source {
    /// The server tests the terms that it supports, and the rest are tested here
    Server,
    /// The whole kind is loaded into a cache, which answers as it would a controller
    Cache,
}

#[derive(Clone)]
pub(super) enum Format {
    Table { wide: bool },
    Columns(Vec<CustomColumn>),
    Name,
    Json,
    Yaml,
    Count,
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, columns) = text.split_once('=').unwrap_or((text, ""));
        Ok(match (&*name.to_ascii_lowercase(), columns) {
            ("", "") => Self::Table { wide: false },
            ("wide", "") => Self::Table { wide: true },
            ("name", "") => Self::Name,
            ("json", "") => Self::Json,
            ("yaml", "") => Self::Yaml,
            ("custom-columns", _) => Self::Columns(CustomColumn::parse_all(columns)?),
            _ => bail!("choose name, json, yaml, wide or custom-columns=HEADING:PATH[,...]"),
        })
    }
}

impl Args {
    pub(super) fn format(&self) -> &Format {
        match &self.output {
            Some(format) => format,
            None if self.count => &Format::Count,
            None => &Format::Table { wide: false },
        }
    }

    /// Each kind as it was typed, with the names asked of it.
    pub(super) fn wanted(&self) -> Result<Vec<(&str, Vec<&str>)>> {
        let words: Vec<&str> = self.what.iter().map(String::as_str).collect();
        let pairs = words.iter().filter_map(|word| word.split_once('/'));
        let mut wanted: Vec<_> = pairs.map(|(kind, name)| (kind, vec![name])).collect();
        if let (true, [kinds, names @ ..]) = (wanted.is_empty(), &*words) {
            let kinds = kinds.split(',').filter(|kind| !kind.is_empty());
            wanted.extend(kinds.map(|kind| (kind, names.to_vec())));
        } else {
            ensure!(
                wanted.len() == words.len(),
                "write either KIND NAME... or KIND/NAME..., not a mix of both"
            );
        }
        ensure!(!wanted.is_empty(), "name a kind, as in `trimtab get pods`");
        let names = || wanted.iter().flat_map(|(_, names)| names);
        ensure!(
            names().all(|name| !name.is_empty()),
            "a name is empty: leave it out to get every object"
        );
        ensure!(
            names().count() == 0 || self.selector.len() + self.field_selector.len() == 0,
            "give a name or a selector, not both; --field-selector metadata.name=NAME combines with other terms"
        );
        ensure!(
            !self.watch || (wanted.len() == 1 && names().count() <= 1),
            "--watch follows one kind, with one name at most; for several names, use --field-selector 'metadata.name in (a,b)'"
        );
        Ok(wanted)
    }
}

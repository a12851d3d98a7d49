//! The command line, spelled as Go's `flag` package takes it.

use std::{ffi::OsString, time::Duration};

use clap::Parser;
use trimtab::manager::{LogFormat, Switch};

use crate::application::GroupKind;

/// Keeps the status of Applications (app.k8s.io) up to date, and makes them own their components
/// where they ask for it. Flags take one dash or two.
#[derive(Debug, Parser)]
#[command(name = "kube-app-manager", version, args_override_self = true)]
pub(crate) struct Flags {
    /// Only the Applications in this namespace [default: all, or $NAMESPACE if that is forbidden]
    #[arg(long, default_value = "", hide_default_value = true)]
    pub(crate) namespace: String,
    /// Where to serve metrics in plain HTTP; 0 for nowhere
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(crate) metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, default_value = "0", value_name = "ADDRESS")]
    pub(crate) health_probe_addr: String,
    /// How often to check every Application again, although nothing changed; 0 for never
    #[arg(long, default_value = "120", value_name = "SECONDS", value_parser = seconds)]
    pub(crate) sync_period: Duration,
    /// Act only while holding the ConfigMap controller-leader-election-helper
    #[arg(long, switch())]
    pub(crate) enable_leader_election: bool,
    /// The kubeconfig [default: $KUBECONFIG, the Pod's service account, ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<OsString>,
    /// The API server's address, in place of the kubeconfig's
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "URL"
    )]
    pub(crate) master: String,
    /// Print what would be adopted and released, write nothing, and exit
    #[arg(long, switch())]
    pub(crate) dry_run: bool,
    /// Add no owner references, whatever an Application asks
    #[arg(long, switch())]
    pub(crate) disable_adoption: bool,
    /// Report and adopt only these kinds, as in Deployment.apps,Service [default: all]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = kind)]
    pub(crate) allowed_kinds: Vec<GroupKind>,
    /// error, warn, info, debug or trace, or a filter such as info,trimtab::cache=debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    pub(crate) log_level: String,
    /// How to write log lines
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(crate) log_format: LogFormat,
    /// Print the CustomResourceDefinition and exit
    #[arg(long, switch())]
    pub(crate) print_crd: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse::<u32>()
        .map_err(|_| "give whole seconds with no unit, such as 120")?;
    Ok(Duration::from_secs(seconds.into()))
}

fn kind(text: &str) -> Result<GroupKind, &'static str> {
    let name = GroupKind::parse(text);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    if name.kind.is_empty() || !text.trim().chars().all(is_plain) {
        return Err("give Kind.group, or Kind alone for the core group");
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> clap::error::Result<Flags> {
        Flags::try_parse_from(
            ["kube-app-manager"]
                .into_iter()
                .chain(line.split_whitespace()),
        )
    }

    #[test]
    fn the_defaults_are_upstreams() {
        let flags = parse("").unwrap();
        assert_eq!((&*flags.namespace, &*flags.metrics_addr), ("", ":8080"));
        assert_eq!(flags.sync_period, Duration::from_secs(120));
        assert!(!flags.enable_leader_election && !flags.dry_run && !flags.disable_adoption);
    }

    #[test]
    fn the_last_value_wins_and_may_be_empty() {
        assert_eq!(parse("--namespace=b --namespace a").unwrap().namespace, "a");
        assert_eq!(
            parse("--namespace= --kubeconfig= --master=")
                .unwrap()
                .namespace,
            ""
        );
    }

    #[test]
    fn a_switch_takes_gos_words_for_true_and_false() {
        let is_on = |value: &str| {
            let flags = parse(&format!("--enable-leader-election{value} --sync-period 5"));
            flags.unwrap().enable_leader_election
        };
        assert!(
            ["", "=1", "=t", "=T", "=true", "=TRUE", "=True"]
                .into_iter()
                .all(is_on)
        );
        assert!(
            !["=0", "=f", "=F", "=false", "=FALSE", "=False"]
                .into_iter()
                .any(is_on)
        );
    }

    #[test]
    fn mistakes_are_refused_by_name() {
        for (line, complaint) in [
            ("--sync-period 2m", "whole seconds"),
            ("--dry-run false", "unexpected argument 'false'"),
            ("--dry-run=perhaps", "perhaps"),
            ("--dryrun", "--dry-run"),
            ("--namespace", "a value is required"),
            ("--allowed-kinds=", "Kind.group"),
            ("--allowed-kinds apps/Deployment", "Kind.group"),
        ] {
            let error = parse(line).unwrap_err().to_string();
            assert!(error.contains(complaint), "{line}: {error}");
        }
    }
}

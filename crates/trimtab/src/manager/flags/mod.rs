//! The command line of Kubebuilder's scaffold, and a few more flags.

mod go;
#[cfg(test)]
mod tests;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, Subcommand};
use trimtab_query::Query;

pub use self::go::{Switch, bind_address, parse_args};
use self::go::{any_path, duration};
use super::{Certificate, LogFormat, ManifestOptions, Namespaces, Options, init_logs};
use crate::Result;

/// The manager's flags. To add your own, put this in your parser with `#[command(flatten)]`.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, next_help_heading = "Manager")]
// As in Go, the last of a repeated flag counts: charts and patches append to the defaults.
#[command(args_override_self = true)]
#[group(id = "trimtab")]
pub struct Flags {
    /// The kubeconfig file [default: KUBECONFIG, the Pod's service account, ~/.kube/config]
    #[arg(long, value_name = "FILE", value_parser = any_path)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Cache and reconcile only these namespaces
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        conflicts_with = "namespace_selector"
    )]
    namespaces: Vec<String>,
    /// Cache and reconcile only the namespaces with these labels
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Option<String>,

    /// Work only while holding a Lease
    #[arg(long, switch())]
    leader_elect: Option<bool>,
    /// The Lease's name
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,
    /// The Lease's namespace [default: the Pod's, else the context's]
    #[arg(long, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// How long standbys wait for a silent leader [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_lease_duration: Option<Duration>,
    /// How long the leader works without a renewal [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_renew_deadline: Option<Duration>,
    /// How often the Lease is renewed or read [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_retry_period: Option<Duration>,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    health_probe_bind_address: String,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    metrics_bind_address: String,
    /// Use TLS and check scrapers' tokens [default: true, except on loopback with no certificate]
    #[arg(long, switch())]
    metrics_secure: Option<bool>,
    /// The folder of the metrics certificate [default: a self-signed one]
    #[arg(long, value_name = "FOLDER", value_parser = any_path)]
    metrics_cert_path: Option<PathBuf>,
    /// The metrics certificate in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    metrics_cert_name: PathBuf,
    /// Its key
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    metrics_cert_key: PathBuf,

    /// Serve the program's webhooks [default: true, unless ENABLE_WEBHOOKS=false]
    #[arg(long, switch())]
    enable_webhooks: Option<bool>,
    /// Where to serve webhooks; 0 for nowhere [default: :9443]
    #[arg(long, value_name = "ADDRESS")]
    webhook_bind_address: Option<String>,
    /// The folder of the webhook certificate [default: /tmp/k8s-webhook-server/serving-certs]
    #[arg(long, value_name = "FOLDER", value_parser = any_path)]
    webhook_cert_path: Option<PathBuf>,
    /// The webhook certificate in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    webhook_cert_name: PathBuf,
    /// Its key
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    webhook_cert_key: PathBuf,
    /// How long webhooks are still served after SIGTERM [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    webhook_shutdown_delay: Option<Duration>,
    /// How long running work may take after SIGTERM [default: 25s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    graceful_shutdown_timeout: Option<Duration>,

    /// How logs are written [default: text]
    #[arg(long, alias = "zap-encoder", value_name = "FORMAT", ignore_case = true)]
    log_format: Option<LogFormat>,
    /// A level, or a filter such as info,trimtab::cache=debug [default: RUST_LOG, else info]
    #[arg(long, alias = "zap-log-level", value_name = "FILTER")]
    log_level: Option<String>,

    // Deployed manifests pass these.
    #[arg(long, hide = true, switch())]
    zap_devel: Option<bool>,
    #[arg(long = "zap-stacktrace-level", hide = true)]
    _zap_stacktrace_level: Option<String>,
    #[arg(long = "zap-time-encoding", hide = true)]
    _zap_time_encoding: Option<String>,
    #[arg(long = "enable-http2", hide = true, switch())]
    _enable_http2: Option<bool>,

    #[command(subcommand)]
    instead: Option<Instead>,
}

#[derive(Subcommand, Clone, Debug)]
enum Instead {
    /// Print the objects that install this operator, for `kubectl apply -f -`
    Manifests(ManifestOptions),
}

impl Flags {
    /// The settings that the flags ask for.
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.connection.kubeconfig = self.kubeconfig.clone();
        options.connection.context = self.context.clone();
        options.namespaces = self.namespaces()?;
        options.probe_address = bind_address(&self.health_probe_bind_address)?;
        options.shutdown_timeout = self
            .graceful_shutdown_timeout
            .unwrap_or(options.shutdown_timeout);

        let election = &mut options.leader_election;
        election.enabled = self.leader_elect == Some(true);
        election.id = self.leader_election_id.clone();
        election.namespace = self.leader_election_namespace.clone();
        election.lease_duration = self
            .leader_elect_lease_duration
            .unwrap_or(election.lease_duration);
        election.renew_deadline = self
            .leader_elect_renew_deadline
            .unwrap_or(election.renew_deadline);
        election.retry_period = self
            .leader_elect_retry_period
            .unwrap_or(election.retry_period);

        let metrics = &mut options.metrics;
        metrics.address = bind_address(&self.metrics_bind_address)?;
        metrics.secure = self.metrics_secure;
        metrics.certificate = certificate(
            &self.metrics_cert_path,
            &self.metrics_cert_name,
            &self.metrics_cert_key,
        );

        let webhooks = &mut options.webhooks;
        let address = self
            .webhook_bind_address
            .as_deref()
            .map(bind_address)
            .transpose()?;
        let is_off = env::var("ENABLE_WEBHOOKS").is_ok_and(|it| it.eq_ignore_ascii_case("false"));
        webhooks.enabled = self.enable_webhooks.unwrap_or(!is_off) && address != Some(None);
        #[cfg(feature = "webhooks")]
        {
            let server = &mut webhooks.server;
            server.address = address.flatten().unwrap_or(server.address);
            let (cert, key) = (&self.webhook_cert_name, &self.webhook_cert_key);
            if let Some(given) = certificate(&self.webhook_cert_path, cert, key) {
                server.certificate = given;
            }
        }
        webhooks.shutdown_delay = self
            .webhook_shutdown_delay
            .unwrap_or(webhooks.shutdown_delay);

        if let Some(Instead::Manifests(mut chosen)) = self.instead.clone() {
            let selector = self.namespace_selector.iter();
            chosen
                .args
                .extend(selector.map(|it| format!("--namespace-selector={it}")));
            options.print_manifests = Some(chosen);
        }
        Ok(options)
    }

    /// Starts logging as the flags ask, unless the program has set a subscriber of its own.
    pub fn init_logs(&self) -> Result<()> {
        let usual = if self.zap_devel == Some(true) {
            "debug"
        } else {
            "info"
        };
        let inherited = || format!("{usual},{}", env::var("RUST_LOG").unwrap_or_default());
        let level = self.log_level.clone().unwrap_or_else(inherited);
        init_logs(self.log_format.unwrap_or_default(), &level)
    }

    fn namespaces(&self) -> Result<Namespaces> {
        let names = self.namespaces.iter().map(|name| name.trim().to_owned());
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        Ok(match &self.namespace_selector {
            Some(selector) => Namespaces::Matching(Query::new().labels(selector)?),
            None if names.is_empty() => Namespaces::All,
            None => Namespaces::Named(names),
        })
    }
}

/// As in Go, an empty folder means none.
fn certificate(folder: &Option<PathBuf>, cert: &Path, key: &Path) -> Option<Certificate> {
    let folder = folder.as_ref().filter(|it| !it.as_os_str().is_empty())?;
    Some(Certificate {
        cert: folder.join(cert),
        key: folder.join(key),
    })
}

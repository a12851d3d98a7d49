//! From flags to a running process.

use std::{
    env,
    io::{Write, stdout},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use trimtab::{
    Client,
    manager::{ConfigMapLock, Manager, Options, bind_address, init_logs},
};

use crate::{crd, dry_run, flags::Flags, kinds::Kinds, reconcile, survey::Policy};

/// Upstream's, so that old and new never lead together.
const LOCK: &str = "controller-leader-election-helper";

pub(crate) async fn run(flags: Flags) -> Result<()> {
    if flags.print_crd {
        return Ok(stdout().write_all(crd::yaml()?.as_bytes())?);
    }
    init_logs(flags.log_format, &flags.log_level)?;
    let manager = Manager::with_options(options(&flags)?);
    let client = manager.client().await?;
    let namespace = namespace(flags.namespace, &client).await?;
    if let Some(namespace) = &namespace {
        client.cache().set_namespaces([namespace]);
    }
    let kinds = Kinds::new(client.clone())?;
    let policy = Policy {
        may_adopt: !flags.disable_adoption,
        allowed_kinds: flags.allowed_kinds,
    };
    policy.warn_of_absent_kinds(&kinds).await;
    if flags.dry_run {
        return dry_run::run(&client, &kinds, &policy).await;
    }
    let controller = reconcile::controller(
        client,
        kinds,
        policy,
        namespace.is_none(),
        flags.sync_period,
    );
    Ok(manager.add(controller).run().await?)
}

fn options(flags: &Flags) -> Result<Options> {
    let mut options = Options::default();
    options.metrics.address = bind_address(&flags.metrics_addr).context("--metrics-addr")?;
    options.metrics.secure = Some(false);
    // Anyone can read that port, as upstream's, so it must not name Secrets.
    options.metrics.hides_reconciles = true;
    options.probe_address =
        bind_address(&flags.health_probe_addr).context("--health-probe-addr")?;
    // Upstream's Pod is given 10 s to end.
    options.shutdown_timeout = Duration::from_secs(5);

    let election = &mut options.leader_election;
    election.enabled = flags.enable_leader_election;
    election.id = Some(LOCK.into());
    election.lock = Arc::new(ConfigMapLock);

    let connection = &mut options.connection;
    connection.kubeconfig = flags.kubeconfig.clone().map(Into::into);
    connection.server = Some(match flags.master.as_str() {
        host if !host.is_empty() && !host.contains("://") => format!("https://{host}"),
        url => url.to_owned(),
    });
    // Every request in flight holds a connection and its buffers.
    connection.client.api.concurrency = 8;
    connection.client.cache.decode_budget = 256 << 10;
    if !flags.dry_run {
        // A kind that does not load must not keep the workers from other Applications for long.
        connection.client.cache.sync_timeout = Duration::from_secs(3);
    }
    Ok(options)
}

/// `None` for the whole cluster. Kubeflow passes no flag, but sets `NAMESPACE` and grants a Role.
async fn namespace(flag: String, client: &Client) -> Result<Option<String>> {
    if !flag.is_empty() {
        return Ok(Some(flag));
    }
    let Some(fallback) = env::var("NAMESPACE").ok().filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    // By its path, because rights can be tested even before the CRD is installed.
    let request =
        http::Request::get("/apis/app.k8s.io/v1beta1/applications?limit=1").body(Vec::new())?;
    let reply = tokio::time::timeout(
        client.api().options().request_deadline,
        client.kube().request_text(request),
    );
    let failed = "cannot tell whether Applications may be listed in all namespaces";
    match reply.await.context(failed)? {
        Err(kube::Error::Api(status)) if status.code == 403 => {
            tracing::info!(
                namespace = fallback,
                "the whole cluster is forbidden; using $NAMESPACE"
            );
            Ok(Some(fallback))
        }
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        reply => reply.map(|_| None).context(failed),
    }
}

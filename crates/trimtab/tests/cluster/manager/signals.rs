//! Real processes and real signals. Each test starts this binary again, to play the replica.

use std::{net::SocketAddr, process::Stdio};

use clap::Parser;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use trimtab::manager::Flags;

use super::{leadership::stamp, *};

const ARGUMENTS: &str = "TRIMTAB_TEST_REPLICA";

#[derive(Parser)]
struct Arguments {
    #[arg(long)]
    site: String,
    #[command(flatten)]
    flags: Flags,
}

/// In a replica's process, its manager and its namespace.
pub(super) fn as_replica() -> Option<(Manager, String)> {
    let arguments = Arguments::parse_from(std::env::var(ARGUMENTS).ok()?.lines());
    Some((
        Manager::from_flags(&arguments.flags).unwrap(),
        arguments.site,
    ))
}

pub(super) struct Replica {
    child: Child,
    logs: Arc<Mutex<Vec<Value>>>,
}

impl Replica {
    /// Runs the calling test in a new process, where [`as_replica`] gives a manager.
    pub(super) fn spawn(site: &Site, proxy: &Proxy, flags: &[&str]) -> Self {
        let (ns, kubeconfig) = (&site.ns, proxy.kubeconfig_path().display());
        let arguments = format!(
            "replica\n--site={ns}\n--kubeconfig={kubeconfig}\n--namespaces={ns}\n--log-format=json\n--log-level=info\n\
             --health-probe-bind-address=127.0.0.1:0\n--webhook-bind-address=127.0.0.1:0\n--leader-elect\n\
             --leader-election-id={LOCK}\n--leader-election-namespace={ns}\n{}",
            flags.join("\n")
        );
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "--nocapture",
                std::thread::current().name().unwrap(),
            ])
            .env(ARGUMENTS, arguments)
            .env("ENABLE_WEBHOOKS", "false")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let logs = Arc::<Mutex<Vec<Value>>>::default();
        let (mut lines, sink) = (
            BufReader::new(child.stderr.take().unwrap()).lines(),
            logs.clone(),
        );
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                sink.lock()
                    .push(serde_json::from_str(&line).unwrap_or(Value::String(line)));
            }
        });
        Self { child, logs }
    }

    /// Waits for a log line whose message starts with `text`.
    pub(super) async fn until_logged(&self, text: &str) -> Value {
        let is_it = |line: &Value| {
            line["message"]
                .as_str()
                .is_some_and(|it| it.starts_with(text))
        };
        let logs = || async { self.logs.lock().clone() };
        let logs = eventually(&format!("{text:?} is logged"), logs, |all| {
            all.iter().any(is_it)
        })
        .await;
        logs.into_iter().find(is_it).unwrap()
    }

    pub(super) async fn address_of(&self, server: &str) -> Option<SocketAddr> {
        self.until_logged(&format!("serving {server}")).await["address"]
            .as_str()?
            .parse()
            .ok()
    }

    pub(super) fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.id().unwrap().try_into().unwrap());
        kill_process(pid.unwrap(), signal).unwrap();
    }

    pub(super) async fn exit_code(mut self) -> Option<i32> {
        let exit = tokio::time::timeout(Duration::from_secs(60), self.child.wait());
        exit.await.unwrap().unwrap().code()
    }
}

#[tokio::test]
async fn a_leader_that_is_paused_past_its_lease_writes_nothing_when_it_resumes() {
    if let Some((manager, ns)) = as_replica() {
        let work = move |context| stamp(context, ns.clone(), |_| tracing::info!("stamped"));
        return manager.leader_task("stamp", work).run().await.unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let short = [
        "--leader-elect-lease-duration=3s",
        "--leader-elect-renew-deadline=2s",
        "--leader-elect-retry-period=200ms",
    ];
    let a = Replica::spawn(&site, &proxy, &short);
    a.until_logged("stamped").await;
    a.signal(Signal::STOP);
    let b = site
        .candidate("b", site.plane.config())
        .start()
        .await
        .unwrap();
    until_leading(&b, true).await;

    // It cannot learn of its successor, so only its own clock can stop it.
    let blindfold = proxy.rule(|request| request.resource == "leases", Fault::Stall);
    proxy.stall(Request::is_watch);
    proxy.clear();
    a.signal(Signal::CONT);
    a.until_logged("lost leadership").await;
    let writes = || async { proxy.count(|request| request.name == "ledger" && request.is_write()) };
    // One may have passed the check just before the pause.
    consistently(A_WHILE, "no write begins", writes, |count| *count <= 1).await;

    blindfold.remove();
    b.stop().await;
    eventually("it leads again", writes, |count| *count > 1).await;
    a.signal(Signal::TERM);
    assert_eq!(a.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_second_signal_ends_the_process_at_once() {
    if let Some((manager, _)) = as_replica() {
        let forever = |_| {
            tracing::info!("working");
            std::future::pending::<trimtab::Result<()>>()
        };
        // They have no certificate, so only ENABLE_WEBHOOKS lets it start.
        let manager = manager.webhooks(trimtab::webhook::Webhooks::new());
        return manager.task("forever", forever).run().await.unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let a = Replica::spawn(&site, &proxy, &["--graceful-shutdown-timeout=1h"]);
    a.until_logged("working").await;
    a.signal(Signal::INT);
    let reason = until_status(a.address_of("probes").await, "/readyz/running", 500).await;
    assert!(reason.contains("shutting down"), "{reason}");
    a.signal(Signal::TERM);
    assert_eq!(a.exit_code().await, Some(1));
}

#[tokio::test]
async fn a_panic_is_logged_as_json_with_its_place_and_its_task() {
    if let Some((manager, _)) = as_replica() {
        let fail = async |_| -> trimtab::Result<()> { panic!("out of\ncheese") };
        return manager.task("mouse", fail).run().await.unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let a = Replica::spawn(&site, &proxy, &[]);
    a.until_logged("a task failed").await;
    let logs = a.logs.lock().clone();
    assert!(logs.iter().all(Value::is_object), "{logs:?}");
    let line = a.until_logged("panicked: out of\ncheese").await;
    assert!(line["location"].as_str().unwrap().contains(file!()));
    assert_eq!(line["span"]["name"], "task");
}

fn block_for_ever() {
    tracing::info!("blocked");
    loop {
        std::thread::park();
    }
}

#[tokio::test]
async fn a_second_signal_ends_a_process_whose_runtime_is_blocked() {
    if let Some((manager, _)) = as_replica() {
        // A test's runtime has one thread, as in a Pod with one CPU.
        let block = |_| async {
            block_for_ever();
            Ok::<_, Error>(())
        };
        return manager.task("block", block).run().await.unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let a = Replica::spawn(&site, &proxy, &["--graceful-shutdown-timeout=1h"]);
    a.until_logged("blocked").await;
    a.signal(Signal::INT);
    a.signal(Signal::TERM);
    assert_eq!(a.exit_code().await, Some(1));
}

#[tokio::test]
async fn work_that_cannot_be_cancelled_does_not_keep_the_process_past_its_deadline() {
    if let Some((manager, _)) = as_replica() {
        let block = |_| tokio::task::spawn_blocking(block_for_ever);
        return manager.leader_task("block", block).run().await.unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let flags = [
        "--graceful-shutdown-timeout=100ms",
        "--webhook-shutdown-delay=0",
    ];
    let a = Replica::spawn(&site, &proxy, &flags);
    a.until_logged("blocked").await;
    a.signal(Signal::TERM);
    assert_eq!(a.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_leader_outlives_an_outage_and_hands_over_to_a_warm_standby_on_sigterm() {
    if let Some((manager, _)) = as_replica() {
        let report = async |map: Object<ConfigMap>, _: Context| {
            tracing::info!("reconciled {}", map.name());
            Ok::<_, Error>(Action::Done)
        };
        let controller = Controller::of::<ConfigMap>("report").reconcile(report);
        return manager.add(controller).run().await.unwrap();
    }
    let site = Site::new().await;
    let (a_proxy, b_proxy) = (site.proxy().await, site.proxy().await);
    site.put("before", "1").await;
    // Its claim outlasts the test, so only a release lets the standby lead.
    let flags = [
        "--leader-elect-lease-duration=1h",
        "--leader-elect-renew-deadline=2s",
        "--leader-elect-retry-period=200ms",
    ];
    let a = Replica::spawn(&site, &a_proxy, &flags);
    a.until_logged("reconciled before").await;

    let outage = a_proxy.refuse();
    a.until_logged("lost leadership").await;
    site.put("during", "1").await;
    assert_eq!(get(a.address_of("probes").await, "/healthz").await.0, 200);
    outage.remove();
    a.until_logged("reconciled during").await;

    let b = Replica::spawn(&site, &b_proxy, &[]);
    until_status(b.address_of("probes").await, "/readyz", 200).await;
    a.signal(Signal::TERM);
    assert_eq!(a.exit_code().await, Some(0));
    b.until_logged("reconciled during").await;
    b.signal(Signal::TERM);
    assert_eq!(b.exit_code().await, Some(0));
    assert_eq!(site.holder().await, "");
}

//! A manager beside other projects' programs. `.ci/checks/` installs them and runs these tests.
#![allow(clippy::unwrap_used, reason = "helpers of tests may fail them")]

#[allow(dead_code, reason = "the cluster tests use the rest")]
#[path = "../cluster/manager/fixture.rs"]
mod fixture;

use std::{env, process::Stdio, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
};
use trimtab::{manager::Started, webhook::Webhooks};
use trimtab_testkit::consistently;

use self::fixture::*;

/// Longer than the lease below, and than Go's slowest poll.
const A_TERM: Duration = Duration::from_secs(6);
const GO_RECONCILED: &str = r#""reconciled""#;

fn program(variable: &str) -> Command {
    let path = env::var_os(variable).ok_or(format!("{variable} must name the program"));
    let mut command = Command::new(path.unwrap());
    command.stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// Starts a Go candidate, whose output goes to the journal.
fn go_candidate(site: &Site, journal: &Journal) -> Child {
    let mut command = program("GO_CANDIDATE");
    command
        .arg(site.plane.kubeconfig_path())
        .args([&site.ns, LOCK, "tuned"]);
    let mut child = command.spawn().unwrap();
    let (mut lines, journal) = (
        BufReader::new(child.stdout.take().unwrap()).lines(),
        journal.clone(),
    );
    tokio::spawn(async move {
        while let Ok(Some(line)) = lines.next_line().await {
            journal.note(line);
        }
    });
    child
}

async fn our_candidate(site: &Site, journal: &Journal) -> Started {
    let candidate = site
        .candidate("ours", site.plane.config())
        .configure(|options| {
            options.leader_election.lease_duration = Duration::from_secs(5);
            options.leader_election.renew_deadline = Duration::from_secs(4);
        });
    candidate
        .add(journal.controller("ours"))
        .start()
        .await
        .unwrap()
}

#[tokio::test]
async fn go_and_trimtab_hand_a_lease_to_each_other() {
    let (site, journal) = (Site::new().await, Journal::default());
    site.put("x", "1").await;
    let first = our_candidate(&site, &journal).await;
    journal.until("ours saw x=1").await;
    let mut go = go_candidate(&site, &journal);
    journal.until(r#""started""#).await;
    consistently(
        2 * A_TERM,
        "Go waits",
        || async { journal.times(GO_RECONCILED) },
        Vec::is_empty,
    )
    .await;
    first.stop().await;
    journal.until(GO_RECONCILED).await;

    let second = our_candidate(&site, &journal).await;
    consistently(
        A_TERM,
        "trimtab waits",
        || async { second.is_leader() },
        |leads| !leads,
    )
    .await;
    let pid = Pid::from_raw(go.id().unwrap().try_into().unwrap()).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    assert!(go.wait().await.unwrap().success());
    journal.until_times("ours saw x=1", 2).await;
    let lease = site.leases().get(LOCK).await.unwrap().spec.unwrap();
    assert_eq!(lease.holder_identity.as_deref(), Some("ours"));
    assert_eq!(lease.lease_transitions, Some(2));
}

#[tokio::test]
async fn promtool_finds_no_fault_in_the_metrics() {
    let (site, journal) = (Site::new().await, Journal::default());
    site.put("x", "1").await;
    let awkward = "a \"quoted\\\" name";
    let manager = site
        .candidate("ours", site.plane.config())
        .add(journal.controller(awkward))
        .webhooks(Webhooks::new().validating::<ConfigMap>(async |_, _| Ok(())))
        .configure(|options| {
            options.webhooks.server.address = any_port();
            options.webhooks.server.certificate =
                trimtab::webhook::Certificate::in_folder(site.plane.webhook_cert_dir().unwrap());
        });
    let manager = manager.start().await.unwrap();
    journal.until(&format!("{awkward} saw x=1")).await;
    let (_, page) = get(manager.addresses().metrics, "/metrics").await;
    for series in [
        "workqueue_adds_total{",
        "trimtab_cache_objects{",
        "webhook_requests_total{",
    ] {
        assert!(page.contains(series), "{page}");
    }

    let mut promtool = program("PROMTOOL");
    let mut promtool = promtool
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(page.as_bytes())
        .await
        .unwrap();
    let output = promtool.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

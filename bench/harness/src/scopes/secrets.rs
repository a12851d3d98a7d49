//! A controller that reads a few of many large Secrets, by name.

use anyhow::{Result, ensure};
use serde_json::json;
use trimtab_contender::protocol::{Answer, Kind, Name};

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::fleet::{self, PAYLOAD_BYTES, secret_name};
use crate::process::Process;
use crate::report::Unit::{Bytes, Factor};
use crate::report::{Report, Target};

pub(super) async fn run(
    cluster: &Cluster,
    count: usize,
    many: usize,
    report: &mut Report,
) -> Result<()> {
    fleet::load(cluster, Kind::Secrets, count).await?;
    let names: Vec<_> = (0..many).map(|number| secret_name(number, count)).collect();
    let idle = peak_rss(cluster, &[]).await?;
    let for_one = peak_rss(cluster, &names[..1]).await? - idle;
    let for_many = peak_rss(cluster, &names).await? - idle;
    let section = report.section(format!(
        "A controller reads some of {count} Secrets of 32 KiB"
    ));
    for (measure, limit, value) in [
        (Bytes.of("peak RSS with none read"), None, idle),
        (
            Factor.of("one read: MB above that"),
            Some(10.0),
            for_one / 1e6,
        ),
        (Bytes.of(format!("{many} read: above that")), None, for_many),
        (
            Factor.of(format!(
                "{many} read: the same, over the payload of all {count}"
            )),
            Some(0.5),
            for_many / (count * PAYLOAD_BYTES) as f64,
        ),
    ] {
        section.record(
            measure.target(limit.map(Target::AtMost)),
            Contender::Trimtab,
            value,
        );
    }
    section.note("Changing a Secret that was read ran the controller again.");
    Ok(())
}

/// Of a controller that reads these Secrets, and again when the last is changed.
async fn peak_rss(cluster: &Cluster, names: &[Name]) -> Result<f64> {
    let program = std::env::current_exe()?.with_file_name("peer-controllers");
    let args = [
        cluster.kubeconfig().as_ref(),
        "secrets".as_ref(),
        "reader".as_ref(),
    ];
    let mut process = Process::spawn(&program, &args)?;
    let seen: Answer = process.ask(&names).await?;
    ensure!(
        seen == answer(cluster, names).await?,
        "the reader saw other Secrets than the server has"
    );
    if let Some(last) = names.last() {
        let patch = json!({ "stringData": { "readers": names.len().to_string() } });
        cluster.merge(&path(last), &patch).await?;
        let changed = answer(cluster, names).await?;
        while process.hear::<Answer>().await? != changed {}
    }
    let peak = process.peak_rss()?;
    process.stop().await?;
    Ok(peak)
}

async fn answer(cluster: &Cluster, names: &[Name]) -> Result<Answer> {
    let mut answer = Answer::default();
    for name in names {
        let secret = cluster.read(&path(name)).await?;
        let version = secret["metadata"]["resourceVersion"].as_str();
        answer.add([&name.namespace, &name.name, version.unwrap_or_default()]);
    }
    Ok(answer)
}

fn path(Name { namespace, name }: &Name) -> String {
    format!("/api/v1/namespaces/{namespace}/secrets/{name}")
}

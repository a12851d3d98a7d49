//! The cost of a defaulting and a validating webhook, beside controller-runtime's.

mod load;
mod reviews;

use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::client::ConfigExt;
use tokio_rustls::TlsConnector;

use self::load::Load;
use self::reviews::{Reviews, Webhook};
use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::process::Process;
use crate::report::{Report, Section, Target, Unit, percentile};

const PROGRAMS: [(Contender, &str); 2] = [
    (Contender::Trimtab, "peer-admission"),
    (Contender::Go, "peer-go-admission"),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each contender runs
    #[arg(long, default_value = "5")]
    rounds: NonZeroU32,
    /// How many requests each measurement has
    #[arg(long, default_value = "1000")]
    requests: NonZeroU32,
    /// Requests a second under the steady load
    #[arg(long, default_value = "200")]
    rate: NonZeroU32,
    /// How many connections share the requests
    #[arg(long, default_value = "8")]
    connections: NonZeroU32,
}

pub(crate) async fn run(options: &Options, report: &mut Report) -> Result<()> {
    eprintln!("starting a control plane to make the Pods");
    let cluster = Cluster::start_on_any_etcd(None).await?;
    let reviews = Reviews::new(&cluster).await?;
    let plane = cluster.plane()?;
    let tls = TlsConnector::from(Arc::new(plane.config().rustls_client_config()?));
    let (issued, certs) = (plane.webhook_cert_dir()?, tempfile::tempdir()?);
    for name in ["tls.crt", "tls.key"] {
        std::fs::copy(issued.join(name), certs.path().join(name))?;
    }
    cluster.stop().await;

    let rounds = options.rounds.get() as usize;
    report
        .environment
        .insert("rounds".into(), rounds.to_string());
    let section = report.section(format!(
        "Admission of Pods: {} reviews of {:.1} kB on {} connections",
        options.requests,
        reviews.mean_bytes() / 1000.0,
        options.connections,
    ));
    for round in 0..rounds {
        for (contender, program) in PROGRAMS
            .into_iter()
            .cycle()
            .skip(round)
            .take(PROGRAMS.len())
        {
            eprintln!("round {}: {contender}", round + 1);
            let (process, port) = start(program, certs.path()).await?;
            let load = Load::connect(&tls, port, options.connections).await?;
            let turn = take_turn(options, &reviews, process, load, contender, section);
            turn.await.with_context(|| format!("{contender} failed"))?;
        }
    }
    Ok(())
}

/// controller-runtime cannot choose a port itself.
async fn start(program: &str, certs: &Path) -> Result<(Process, u16)> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
        .local_addr()?
        .port();
    let program = std::env::current_exe()?.with_file_name(program);
    let mut process = Process::spawn(&program, &[certs.as_ref(), port.to_string().as_ref()])?;
    process.hear::<String>().await?;
    Ok((process, port))
}

async fn take_turn(
    options: &Options,
    reviews: &Reviews,
    mut process: Process,
    mut load: Load,
    contender: Contender,
    section: &mut Section,
) -> Result<()> {
    let count = options.requests.get() as usize;
    for webhook in [Webhook::Defaulting, Webhook::Validating] {
        load.send(webhook, reviews, count / 2, None).await?;
        for rate in [Some(options.rate), None] {
            let cpu_before = process.cpu()?;
            let replies = load.send(webhook, reviews, count, rate).await?;
            let cpu = (process.cpu()? - cpu_before) / count as f64;
            for reply in &replies {
                reviews.check(webhook, reply.number, &reply.body)?;
            }
            let mut latencies: Vec<f64> = replies.iter().map(|reply| reply.seconds).collect();
            let pace = rate.map_or("flat out".to_owned(), |rate| format!("{rate} a second"));
            for (what, target, value) in [
                ("CPU per request", Some(Target::Times(2.0)), cpu),
                ("p50", None, percentile(&mut latencies, 50)),
                (
                    "p99",
                    Some(Target::GoDefault),
                    percentile(&mut latencies, 99),
                ),
            ] {
                let measure = Unit::Seconds.of(format!("{webhook:?}, {pace}: {what}"));
                section.record(measure.target(target), contender, value);
            }
        }
    }
    section.record(Unit::Bytes.of("Peak RSS"), contender, process.peak_rss()?);
    process.stop().await
}

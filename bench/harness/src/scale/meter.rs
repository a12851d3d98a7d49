//! A runtime for trimtab alone, so that its CPU time leaves out the harness's.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};
use trimtab::Client;
use trimtab_contender::Session;

use crate::cluster::Cluster;
use crate::process::{PATIENCE, thread_nanos};

const THREAD_NAME: &str = "metered";

pub(super) struct Meter {
    runtime: Option<Runtime>,
    config: kube::Config,
}

/// In seconds.
pub(super) struct Cost {
    pub(super) cpu: f64,
    pub(super) wall: f64,
}

/// Counts the CPU time of every meter's threads.
pub(super) struct Stopwatch {
    cpu: Duration,
    started: Instant,
}

impl Meter {
    pub(super) async fn new(cluster: &Cluster) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .thread_name(THREAD_NAME)
            // A thread that ends takes its time with it.
            .thread_keep_alive(PATIENCE)
            .enable_all()
            .build()?;
        Ok(Self {
            runtime: Some(runtime),
            config: Session::read_config(cluster.kubeconfig()).await?,
        })
    }

    /// A new client with an empty cache, whose tasks run here.
    pub(super) fn client(&self) -> Result<Client> {
        let _inside = self.runtime.as_ref().map(Runtime::enter);
        Ok(Client::new(self.config.clone())?)
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<(T, Cost)> {
        let runtime = self.runtime.as_ref().context("the meter has stopped")?;
        let timed = async {
            let stopwatch = Stopwatch::start()?;
            Ok((work.await?, stopwatch.read()?))
        };
        runtime.spawn(timed).await?
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        // On a thread of its own, because waiting for a runtime is refused inside another.
        let runtime = self.runtime.take();
        let _ = std::thread::spawn(|| drop(runtime)).join();
    }
}

impl Stopwatch {
    pub(super) fn start() -> Result<Self> {
        Ok(Self {
            cpu: cpu()?,
            started: Instant::now(),
        })
    }

    pub(super) fn read(&self) -> Result<Cost> {
        Ok(Cost {
            wall: self.started.elapsed().as_secs_f64(),
            cpu: cpu()?.saturating_sub(self.cpu).as_secs_f64(),
        })
    }
}

fn cpu() -> Result<Duration> {
    // Until it yields, a thread's count lacks the time since the last tick.
    std::thread::yield_now();
    let mut nanos = 0;
    for thread in fs::read_dir("/proc/self/task")? {
        let thread = thread?.path();
        if fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.trim() == THREAD_NAME) {
            nanos += thread_nanos(&thread).unwrap_or(0);
        }
    }
    Ok(Duration::from_nanos(nanos))
}

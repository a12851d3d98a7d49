//! A stand-in for one program: a client with a runtime, a proxy and a journal of its own.

use std::{sync::Arc, time::Duration};

use tokio::{runtime::Runtime, task::JoinHandle};
use trimtab::{Client, api::Backoff, client::Options};
use trimtab_testkit::Proxy;

use crate::{cluster::Cluster, journal::Journal};

pub(crate) struct Process {
    pub(crate) name: String,
    pub(crate) client: Client,
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) journal: Arc<Journal>,
    /// How many tasks it had before it did anything.
    pub(crate) resting_tasks: usize,
    runtime: Option<Runtime>,
}

impl Process {
    pub(crate) fn start(name: &str, threads: usize, cluster: &Cluster, proxy: Arc<Proxy>) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(threads)
            .enable_all()
            .build()
            .unwrap();
        let client = {
            let _inside = runtime.enter();
            Client::with_options(proxy.config(), hurried_options()).unwrap()
        };
        Self {
            name: name.into(),
            client,
            proxy,
            journal: Arc::new(Journal::new(name, &cluster.ledger)),
            resting_tasks: runtime.metrics().num_alive_tasks(),
            runtime: Some(runtime),
        }
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.runtime.as_ref().unwrap().spawn(task)
    }

    pub(crate) fn tasks(&self) -> usize {
        self.runtime.as_ref().unwrap().metrics().num_alive_tasks()
    }
}

/// Like a kill: no task takes another step.
impl Drop for Process {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

/// Seconds in place of minutes, and small bounds, so that a short run meets each of them.
fn hurried_options() -> Options {
    let seconds = Duration::from_secs;
    let mut options = Options::default();
    options.api.request_deadline = seconds(8);
    options.api.silence = seconds(4);
    options.api.watch_timeout = seconds(3);
    options.api.page_size = 7;
    options.cache.backoff = Backoff::new(Duration::from_millis(200), seconds(2));
    options.cache.sync_timeout = seconds(3);
    options.cache.stale_after = seconds(3);
    options.cache.idle_after = Duration::from_millis(600);
    options.cache.poll_interval = seconds(3);
    options.cache.own_writes = 6;
    options
}

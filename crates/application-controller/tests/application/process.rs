//! The controller as a child process.

use std::{fs, path::Path, process::Stdio};

use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

/// It can reach no cluster but the kubeconfig's.
pub(crate) fn command(kubeconfig: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kube-app-manager"));
    command.env_clear().env("KUBECONFIG", kubeconfig);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        Self { child, log }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The harness shows this only for a test that failed.
        println!("the controller's log:\n{}", self.log());
    }
}

/// The body of a page, or the error.
pub(crate) async fn fetch(address: &str, path: &str) -> Result<String, String> {
    let config = kube::Config::new(format!("http://{address}").parse().unwrap());
    let request = http::Request::get(path).body(Vec::new()).unwrap();
    let client = kube::Client::try_from(config).unwrap();
    client
        .request_text(request)
        .await
        .map_err(|error| error.to_string())
}

pub(crate) fn free_address() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().to_string()
}

/// The sum of the samples whose lines begin so.
pub(crate) fn total(metrics: &str, prefix: &str) -> f64 {
    let samples = metrics.lines().filter(|line| line.starts_with(prefix));
    samples
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

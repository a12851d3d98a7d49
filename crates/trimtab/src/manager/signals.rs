//! The signals that ask a process to end.

use std::{io, process, thread, time::Duration};

use tokio::{runtime, sync::oneshot, time::timeout};
use tokio_util::sync::CancellationToken;

/// Listens from now on, and cancels the token at the first signal. The process then ends at a
/// second one, or after `deadline`.
///
/// It has a thread of its own, because work that blocks can stall the program's runtime, or keep
/// that runtime from ending after it has dropped its tasks.
pub(super) async fn listen(deadline: Duration) -> io::Result<CancellationToken> {
    let (report, reported) = oneshot::channel();
    let work = move || {
        let signalled = CancellationToken::new();
        let built = runtime::Builder::new_current_thread().enable_all().build();
        match built.and_then(|it| Ok((it.block_on(async { Signals::listen() })?, it))) {
            Ok((signals, runtime)) => {
                drop(report.send(Ok(signalled.clone())));
                runtime.block_on(obey(signals, signalled, deadline));
            }
            Err(error) => drop(report.send(Err(error))),
        }
    };
    thread::Builder::new().name("signals".into()).spawn(work)?;
    reported.await.map_err(io::Error::other)?
}

async fn obey(mut signals: Signals, signalled: CancellationToken, deadline: Duration) {
    signals.next().await;
    signalled.cancel();
    if timeout(deadline, signals.next()).await.is_ok() {
        tracing::warn!("got a second signal; exiting at once");
        process::exit(1);
    }
    tracing::warn!(?deadline, "still running after the signal; exiting now");
    process::exit(0);
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}

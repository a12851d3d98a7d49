//! Waiting to be told to stop.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Ends at the first Ctrl-C or SIGTERM after this call.
pub(crate) fn stop_requested() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

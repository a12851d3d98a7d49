//! Notices a peer that is too slow, without setting a timer for each request.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::Semaphore,
    time::Instant,
};

use super::Settings;

/// What a connection is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// For the peer to take the last reply and begin another request.
    Idle,
    Headers,
    Body,
    Handler,
}

/// A connection's phase, and when it began.
pub(super) struct Pace(Mutex<(Phase, Instant)>);

impl Pace {
    pub(super) fn new() -> Self {
        Self(Mutex::new((Phase::Idle, Instant::now())))
    }

    pub(super) fn enter(&self, phase: Phase) {
        *self.0.lock() = (phase, Instant::now());
    }

    /// Makes the first byte that `stream` gives to an idle connection start [`Phase::Headers`].
    pub(super) fn watch<S>(&self, stream: S) -> Watched<'_, S> {
        Watched { stream, pace: self }
    }

    /// Ends once a phase has outlasted its limit.
    pub(super) async fn overdue(&self, settings: &Settings, room: &Semaphore) {
        loop {
            tokio::time::sleep(settings.header_timeout / 4).await;
            let (phase, since) = *self.0.lock();
            let limit = match phase {
                Phase::Idle if room.available_permits() > 0 => settings.idle_timeout,
                Phase::Idle | Phase::Headers => settings.header_timeout,
                Phase::Body => settings.body_timeout,
                Phase::Handler => continue,
            };
            if since.elapsed() >= limit {
                return;
            }
        }
    }
}

pub(super) struct Watched<'a, S> {
    stream: S,
    pace: &'a Pace,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if self.pace.0.lock().0 == Phase::Idle {
            self.pace.enter(Phase::Headers);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

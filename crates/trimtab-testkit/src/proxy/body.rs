//! Passing a response's body on, piece by piece, under the faults in force.

use std::{
    future::pending,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Fault, state::Exchange};

/// Reading ahead dates each piece, so that a lag does not add up from one piece to the next.
const READ_AHEAD: usize = 1024;

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Any error from a service or a body makes hyper drop the connection.
pub(super) fn broken() -> io::Error {
    io::ErrorKind::ConnectionAborted.into()
}

/// Runs `work` unless the test cuts or stalls the exchange first.
pub(super) async fn interruptible<T>(
    exchange: &Exchange,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    let unless_stalled = async {
        tokio::select! {
            biased;
            () = exchange.stalled.cancelled() => pending().await,
            outcome = work => outcome,
        }
    };
    tokio::select! {
        biased;
        () = exchange.cut.cancelled() => Err(broken()),
        outcome = unless_stalled => Ok(outcome),
    }
}

pub(super) fn relay(exchange: Arc<Exchange>, body: kube::client::Body) -> Body {
    let (sender, pieces) = mpsc::channel(READ_AHEAD);
    let reader = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut data = body.into_data_stream();
        while let Some(piece) = data.next().await {
            let _ = sender
                .send((Instant::now(), piece.map_err(io::Error::other)))
                .await;
        }
    }));
    let relay = Relay {
        exchange,
        pieces,
        sent: 0,
        _reader: reader,
    };
    StreamBody::new(stream::unfold(relay, |mut relay| async {
        let exchange = relay.exchange.clone();
        let piece = interruptible(&exchange, relay.next())
            .await
            .unwrap_or_else(|cut| Some(Err(cut)))?;
        if piece.is_err() {
            // hyper discards what it has buffered when a body fails, so let it write first.
            tokio::task::yield_now().await;
        }
        Some((piece.map(Frame::data), relay))
    }))
    .boxed_unsync()
}

struct Relay {
    exchange: Arc<Exchange>,
    pieces: mpsc::Receiver<(Instant, io::Result<Bytes>)>,
    sent: usize,
    _reader: AbortOnDropHandle<()>,
}

impl Relay {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        let mut room = usize::MAX;
        for rule in self.exchange.rules() {
            match *rule.fault() {
                Fault::CutAfter(limit) if self.sent >= limit => return Some(Err(broken())),
                Fault::StallAfter(limit) if self.sent >= limit => pending().await,
                Fault::CutAfter(limit) | Fault::StallAfter(limit) => room = limit - self.sent,
                _ => {}
            }
        }
        let piece = self.pieces.recv().await;
        self.await_release(
            piece
                .as_ref()
                .map_or_else(Instant::now, |(arrived, _)| *arrived),
        )
        .await;
        Some(piece?.1.map(|mut bytes| {
            bytes.truncate(room);
            self.sent += bytes.len();
            let mut record = self.exchange.record.lock();
            record.response_bytes = self.sent;
            if record.status == Some(403) {
                record.refusal += &String::from_utf8_lossy(&bytes);
            }
            bytes
        }))
    }

    /// Looks at the rules afresh after each wait, because a test can add one meanwhile.
    async fn await_release(&self, arrived: Instant) {
        let mut lag = Duration::ZERO;
        let mut index = 0;
        while let Some(rule) = self.exchange.rules().get(index) {
            match *rule.fault() {
                Fault::Hold => rule.pause(Duration::MAX).await,
                Fault::Lag(more) if !rule.is_removed() => {
                    lag = lag.saturating_add(more);
                    rule.pause(lag.saturating_sub(arrived.elapsed())).await;
                }
                _ => {}
            }
            index += 1;
        }
    }
}

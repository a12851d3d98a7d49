//! Sends reviews as an API server does: over TLS, on connections that stay open.

use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http::header::{CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsConnector;

use super::reviews::{Reviews, Webhook};
use crate::process::PATIENCE;

pub(super) struct Load(Vec<SendRequest<Full<Bytes>>>);

pub(super) struct Reply {
    pub(super) number: usize,
    pub(super) seconds: f64,
    pub(super) body: Bytes,
}

impl Load {
    pub(super) async fn connect(tls: &TlsConnector, port: u16, count: NonZeroU32) -> Result<Self> {
        let mut senders = Vec::new();
        for _ in 0..count.get() {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            stream.set_nodelay(true)?;
            let stream = tls.connect("localhost".try_into()?, stream).await?;
            let (sender, connection) = handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            senders.push(sender);
        }
        Ok(Self(senders))
    }

    /// The connections take the reviews in turn, at `rate` a second or as fast as they are answered.
    pub(super) async fn send(
        &mut self,
        webhook: Webhook,
        reviews: &Reviews,
        count: usize,
        rate: Option<NonZeroU32>,
    ) -> Result<Vec<Reply>> {
        let (start, connections) = (Instant::now(), self.0.len());
        let shares = self.0.iter_mut().enumerate().map(async |(first, sender)| {
            let mut replies = Vec::new();
            for number in (first..count).step_by(connections) {
                if let Some(rate) = rate {
                    sleep_until(start + Duration::from_secs(number as u64) / rate.get()).await;
                }
                let request = http::Request::post(webhook.path())
                    .header(HOST, "localhost")
                    .header(CONTENT_TYPE, "application/json")
                    .body(Full::new(reviews.body(number)))?;
                sender.ready().await?;
                let sent = Instant::now();
                let response = sender.send_request(request).await?;
                ensure!(
                    response.status() == 200,
                    "it answered {}",
                    response.status()
                );
                let body = response.into_body().collect().await?.to_bytes();
                let seconds = sent.elapsed().as_secs_f64();
                replies.push(Reply {
                    number,
                    seconds,
                    body,
                });
            }
            Ok(replies)
        });
        let shares = timeout(PATIENCE, try_join_all(shares)).await??;
        Ok(shares.into_iter().flatten().collect())
    }
}

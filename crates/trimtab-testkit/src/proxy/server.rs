//! Accepting connections and forwarding their requests.

use std::{io, sync::Arc, time::Duration};

use http::{HeaderMap, Response, header};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body as KubeBody;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{
    Fault, Reply, Request, Rule,
    body::{self, Body, broken},
    reply,
    state::{Exchange, State},
};
use crate::wait;

pub(super) struct Server {
    pub(super) tls: TlsAcceptor,
    pub(super) authorization: String,
    pub(super) upstream: kube::Client,
    pub(super) state: Arc<Mutex<State>>,
}

impl Server {
    pub(super) async fn run(self, listener: TcpListener) {
        let server = Arc::new(self);
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Out of descriptors, most likely: let some connections end.
                tokio::time::sleep(wait::INTERVAL).await;
                continue;
            };
            if let Some(end) = server.state.lock().admit() {
                tokio::spawn(end.run_until_cancelled_owned(server.clone().serve(socket)));
            }
        }
    }

    async fn serve(self: Arc<Self>, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let stream = TokioIo::new(self.tls.accept(socket).await?);
        let service = service_fn(|request| self.handle(request));
        http1::Builder::new()
            .serve_connection(stream, service)
            .await
            .map_err(io::Error::other)
    }

    async fn handle(&self, request: http::Request<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, content) = request.into_parts();
        let content = content
            .collect()
            .await
            .map_err(io::Error::other)?
            .to_bytes();
        let exchange = self.state.lock().begin(Request::classify(&head));
        // The upstream client adds its own credentials, which only holders of our token may borrow.
        let is_known = head
            .headers
            .remove(header::AUTHORIZATION)
            .is_some_and(|given| given == self.authorization);
        let response = if is_known {
            drop_hop_headers(&mut head.headers);
            let request = http::Request::from_parts(head, content.into());
            body::interruptible(&exchange, self.answer(&exchange, request)).await??
        } else {
            made_up(&Reply::status(401))
        };
        exchange.record.lock().status = Some(response.status().as_u16());
        Ok(response.map(|content| body::relay(exchange, content)))
    }

    async fn answer(
        &self,
        exchange: &Exchange,
        request: http::Request<KubeBody>,
    ) -> io::Result<Response<KubeBody>> {
        let rules = exchange.rules();
        for rule in &rules {
            match rule.fault() {
                Fault::Delay(delay) => rule.pause(*delay).await,
                Fault::Stall => rule.pause(Duration::MAX).await,
                _ => {}
            }
        }
        let fault = rules
            .iter()
            .map(Rule::fault)
            .find(|fault| fault.decides_answer());
        let mut response = match fault {
            Some(Fault::Fail(reply)) => return Ok(made_up(reply)),
            Some(Fault::Disconnect) => return Err(broken()),
            _ => self
                .upstream
                .send(request)
                .await
                .map_err(io::Error::other)?,
        };
        drop_hop_headers(response.headers_mut());
        match fault {
            Some(Fault::LoseReply) => Err(broken()),
            Some(Fault::ReplaceReply(reply)) => Ok(made_up(reply)),
            Some(Fault::Expire) if response.status().is_success() => {
                let event = reply::expired_event(response.headers().get(header::CONTENT_TYPE));
                response.headers_mut().remove(header::CONTENT_ENCODING);
                response.headers_mut().remove(header::CONTENT_LENGTH);
                Ok(response.map(|_| event.into()))
            }
            _ => Ok(response),
        }
    }
}

fn made_up(reply: &Reply) -> Response<KubeBody> {
    reply.to_response().map(KubeBody::from)
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in [
        header::HOST,
        header::CONNECTION,
        header::TRANSFER_ENCODING,
        header::UPGRADE,
    ] {
        headers.remove(name);
    }
}

//! The connections to one server, each lent to one request until its reply has been read.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, Uri, header::HOST};
use hyper::body::{Frame, Incoming, SizeHint};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;

use super::connection::Connection;

/// Below the server's 90 s, or a write could meet a connection just as it is closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const SWEEP_EVERY: Duration = Duration::from_secs(10);

pub(super) type Dial = dyn Fn() -> BoxFuture<'static, Result<Connection, BoxError>> + Send + Sync;
/// The most recently used comes last.
type Idle = Mutex<Vec<(Instant, Connection)>>;

/// No byte of the request has left.
#[derive(Debug, thiserror::Error)]
#[error("cannot connect")]
pub(super) struct NotConnected(#[source] BoxError);

pub(super) struct Pool {
    dial: Box<Dial>,
    host: HeaderValue,
    /// The path of the server's address, as a gateway to several clusters has one.
    prefix: String,
    idle: Arc<Idle>,
    _sweeper: AbortOnDropHandle<()>,
}

impl Pool {
    pub(super) fn new(server: &Uri, dial: Box<Dial>) -> http::Result<Self> {
        let idle = Arc::<Idle>::default();
        let swept = idle.clone();
        let sweeper = tokio::spawn(async move {
            loop {
                sleep(SWEEP_EVERY).await;
                let mut idle = swept.lock();
                idle.retain_mut(is_usable);
                idle.shrink_to_fit();
            }
        });
        Ok(Self {
            dial,
            host: host_header(server).try_into()?,
            prefix: server.path().trim_end_matches('/').into(),
            idle,
            _sweeper: AbortOnDropHandle::new(sweeper),
        })
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Loan>, BoxError> {
        if !self.prefix.is_empty() || request.uri().authority().is_some() {
            let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
            *request.uri_mut() = format!("{}{path}", self.prefix).try_into()?;
        }
        (request.headers_mut().entry(HOST)).or_insert_with(|| self.host.clone());
        loop {
            let (mut connection, is_reused) = match self.take_idle() {
                Some(connection) => (connection, true),
                None => ((self.dial)().await.map_err(NotConnected)?, false),
            };
            match connection.send(request).await {
                Ok(response) => return Ok(response.map(|body| self.lend(connection, body))),
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    Some(_) => return Err(NotConnected(failure.into_error().into()).into()),
                    None => return Err(failure.into_error().into()),
                },
            }
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let newest = || self.idle.lock().pop();
        let usable = |mut it| is_usable(&mut it).then_some(it.1);
        std::iter::from_fn(newest).find_map(usable)
    }

    fn lend(&self, connection: Connection, body: Incoming) -> Loan {
        Loan {
            body,
            connection: Some(connection),
            home: Arc::downgrade(&self.idle),
        }
    }
}

fn is_usable((since, connection): &mut (Instant, Connection)) -> bool {
    since.elapsed() < IDLE_TIMEOUT && connection.is_ready()
}

fn host_header(server: &Uri) -> String {
    let host = server.host().unwrap_or_default();
    match (server.scheme_str(), server.port_u16()) {
        (_, None) | (Some("https"), Some(443)) | (Some("http"), Some(80)) => host.into(),
        (_, Some(port)) => format!("{host}:{port}"),
    }
}

/// A reply's body. At its end the connection goes back; dropping it earlier closes that.
pub(super) struct Loan {
    body: Incoming,
    connection: Option<Connection>,
    home: Weak<Idle>,
}

impl hyper::body::Body for Loan {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let Some(connection) = &mut this.connection else {
            return Poll::Ready(None);
        };
        let frame = ready!(connection.drive(task, |it| Pin::new(&mut this.body).poll_frame(it)));
        if let Some(mut connection) = this.connection.take_if(|_| frame.is_none())
            && let Some(idle) = this.home.upgrade()
        {
            connection.rest();
            idle.lock().push((Instant::now(), connection));
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

//! One HTTP/1 connection, which has no task: whoever waits for it drives it.
//!
//! A task per connection would hand every request and every chunk from thread to thread.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{future::BoxFuture, task::AtomicWaker};
use http::{Request, Response};
use hyper::{
    body::Incoming,
    client::conn::{TrySendError, http1},
    rt::{Read, Write},
};
use kube::client::Body;

/// A connection keeps its read buffer while idle.
const READ_BUFFER: usize = 64 << 10;
/// Each of the server's warnings is a header, and a write can draw more than hyper's usual 100.
const MAX_HEADERS: usize = 1000;
/// How often to poll for wake-ups that polling itself caused, before other tasks get a turn.
const ROUNDS: usize = 8;

pub(super) struct Connection {
    sender: http1::SendRequest<Body>,
    driver: Driver,
}

impl Connection {
    pub(super) async fn over<S>(socket: S) -> hyper::Result<Self>
    where
        S: Read + Write + Unpin + Send + 'static,
    {
        let mut builder = http1::Builder::new();
        builder.max_buf_size(READ_BUFFER).max_headers(MAX_HEADERS);
        let (sender, protocol) = builder.handshake(socket).await?;
        let relay = Arc::<Relay>::default();
        let driver = Driver {
            protocol: Some(Box::pin(protocol.with_upgrades())),
            waker: relay.clone().into(),
            relay,
        };
        Ok(Self { sender, driver })
    }

    /// Whether it is open and between requests, as far as is known without waiting.
    pub(super) fn is_ready(&mut self) -> bool {
        let mut nobody = Context::from_waker(Waker::noop());
        let _ = self.driver.poll(&mut nobody, |_| Poll::<()>::Pending);
        self.sender.is_ready()
    }

    pub(super) async fn send(
        &mut self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, TrySendError<Request<Body>>> {
        let mut reply = pin!(self.sender.try_send_request(request));
        poll_fn(|task| self.driver.poll(task, |it| reply.as_mut().poll(it))).await
    }

    /// Polls `work`, which waits for something that this connection delivers.
    pub(super) fn drive<T>(
        &mut self,
        task: &mut Context<'_>,
        work: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.driver.poll(task, work)
    }

    /// Lets go of the task that used it last.
    pub(super) fn rest(&mut self) {
        self.driver.relay.task.take();
    }
}

struct Driver {
    /// Dropped when it ends, which is how hyper tells a waiting request.
    protocol: Option<BoxFuture<'static, hyper::Result<()>>>,
    relay: Arc<Relay>,
    waker: Waker,
}

impl Driver {
    fn poll<T>(
        &mut self,
        task: &mut Context<'_>,
        mut work: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.relay.task.register(task.waker());
        let mut relayed = Context::from_waker(&self.waker);
        for _ in 0..ROUNDS {
            self.relay.state.store(POLLING, SeqCst);
            let outcome = work(&mut relayed);
            if outcome.is_pending()
                && let Some(protocol) = &mut self.protocol
                && Pin::new(protocol).poll(&mut relayed).is_ready()
            {
                self.protocol = None;
            }
            if self.relay.state.swap(RESTING, SeqCst) == POLLING || outcome.is_ready() {
                return outcome;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }
}

const RESTING: u8 = 0;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

/// Passes a wake-up on to the task, unless that is polling already. Tokio answers a task that
/// wakes itself by waking another thread.
#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.compare_exchange(POLLING, WOKEN, SeqCst, SeqCst) == Err(RESTING) {
            self.task.wake();
        }
    }
}

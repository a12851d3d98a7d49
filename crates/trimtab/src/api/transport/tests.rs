//! The pool, with the far ends of its connections in the test's hands.

use std::time::Duration;

use futures::FutureExt;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::timeout,
};

use super::{
    connection::Connection,
    pool::{Loan, Pool},
};

const WHOLE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi";
const BEGUN: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n";

struct Fixture {
    pool: Pool,
    dialled: UnboundedReceiver<DuplexStream>,
}

fn fixture(server: &str) -> Fixture {
    let (far_ends, dialled) = unbounded_channel();
    let dial = move || {
        let (near, far) = duplex(4096);
        far_ends.send(far).unwrap();
        async { Ok(Connection::over(TokioIo::new(near)).await?) }.boxed()
    };
    let pool = Pool::new(&server.parse().unwrap(), Box::new(dial)).unwrap();
    Fixture { pool, dialled }
}

fn request() -> Request<Body> {
    Request::get("/api?x=1").body(Body::empty()).unwrap()
}

/// Returns the head of the request.
async fn answer(far: &mut DuplexStream, reply: &str) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(far.read_u8().await.unwrap().into());
    }
    far.write_all(reply.as_bytes()).await.unwrap();
    head
}

impl Fixture {
    async fn on_a_new_connection(&mut self, reply: &str) -> (Response<Loan>, DuplexStream, String) {
        let serve = async {
            let mut far = self.dialled.recv().await.unwrap();
            let head = answer(&mut far, reply).await;
            (far, head)
        };
        let both = async { tokio::join!(self.pool.send(request()), serve) };
        let (response, (far, head)) = timeout(Duration::from_secs(1), both).await.unwrap();
        (response.unwrap(), far, head)
    }

    async fn leave_one_idle(&mut self) -> DuplexStream {
        let (response, far, _) = self.on_a_new_connection(WHOLE).await;
        assert_eq!(response.collect().await.unwrap().to_bytes(), "hi");
        far
    }
}

async fn is_closed_within(far: &mut DuplexStream, seconds: u64) -> bool {
    let end = timeout(Duration::from_secs(seconds), far.read(&mut [0])).await;
    matches!(end, Ok(Ok(0)))
}

#[tokio::test(start_paused = true)]
async fn a_request_names_the_host_and_goes_below_the_servers_path() {
    for (server, line, host) in [
        ("https://a.test", "GET /api?x=1 ", "a.test"),
        ("https://a.test:443/", "GET /api?x=1 ", "a.test"),
        ("https://[::1]:6443/c/7/", "GET /c/7/api?x=1 ", "[::1]:6443"),
    ] {
        let (_, _, head) = fixture(server).on_a_new_connection(WHOLE).await;
        assert!(head.starts_with(line), "{head}");
        assert!(head.contains(&format!("host: {host}\r\n")), "{head}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_used_again_until_it_has_idled_too_long() {
    let mut f = fixture("https://a.test");
    let mut far = f.leave_one_idle().await;
    for _ in 0..3 {
        assert!(!is_closed_within(&mut far, 40).await);
        let (response, _) = tokio::join!(f.pool.send(request()), answer(&mut far, WHOLE));
        assert_eq!(response.unwrap().collect().await.unwrap().to_bytes(), "hi");
    }
    assert!(f.dialled.is_empty());
    assert!(is_closed_within(&mut far, 70).await);
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_the_server_closed_costs_no_request() {
    let mut f = fixture("https://a.test");
    drop(f.leave_one_idle().await);
    f.leave_one_idle().await;
}

#[tokio::test(start_paused = true)]
async fn dropping_a_reply_or_the_pool_closes_the_connection() {
    let mut f = fixture("https://a.test");
    let (response, mut far, _) = f.on_a_new_connection(BEGUN).await;
    drop(response);
    assert!(is_closed_within(&mut far, 1).await);

    let mut far = f.leave_one_idle().await;
    drop(f);
    assert!(is_closed_within(&mut far, 1).await);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_cut_short_fails() {
    let mut f = fixture("https://a.test");
    for reply in [BEGUN, WHOLE.strip_suffix('i').unwrap()] {
        let (response, far, _) = f.on_a_new_connection(reply).await;
        drop(far);
        assert!(response.collect().await.is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_hands_the_connection_over_as_exec_needs() {
    let switch = "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n!";
    let mut f = fixture("https://a.test");
    let (response, _far, _) = f.on_a_new_connection(switch).await;
    let upgraded = timeout(Duration::from_secs(1), hyper::upgrade::on(response)).await;
    let mut socket = TokioIo::new(upgraded.unwrap().unwrap());
    assert_eq!(socket.read_u8().await.unwrap(), b'!');
}

use std::{os::unix::fs::symlink, path::Path, time::Duration};

use rustls::pki_types::CertificateDer;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::Notify,
};

use super::*;

const SHORT: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(8);
const GET: &str = "GET / HTTP/1.1\r\nconnection: close\r\n\r\n";

fn loopback() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 0).into()
}

fn echo(settings: Settings) -> Server {
    let handler = |request: Request<Bytes>| async { text(StatusCode::OK, request.into_body()) };
    Server::bind(loopback(), settings, handler).unwrap()
}

async fn send(server: &Server, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.local_addr()).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// All that the server says before it closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    let _reset = tokio::time::timeout(PATIENCE, stream.read_to_string(&mut reply))
        .await
        .unwrap();
    reply
}

#[tokio::test]
async fn a_body_past_its_paths_limit_is_refused() {
    let body_limits_by_path = vec![("/large".to_owned(), 5)];
    let server = echo(Settings {
        body_limit: 4,
        body_limits_by_path,
        ..Settings::default()
    });
    for (path, body, status) in [
        ("/", "content-length: 4\r\n\r\nabcd", "200"),
        ("/", "content-length: 5\r\n\r\n", "413"),
        (
            "/",
            "transfer-encoding: chunked\r\n\r\n5\r\nabcde\r\n",
            "413",
        ),
        ("/large", "content-length: 5\r\n\r\nabcde", "200"),
    ] {
        let request = format!("POST {path} HTTP/1.1\r\nconnection: close\r\n{body}");
        let reply = rest(send(&server, &request).await).await;
        assert!(
            reply.starts_with(&format!("HTTP/1.1 {status}")),
            "{request}: {reply}"
        );
    }
}

#[tokio::test]
async fn a_stalled_peer_is_cut_off_at_every_stage() {
    let quick = || Settings {
        header_timeout: SHORT,
        ..Settings::default()
    };
    for (settings, sent) in [
        (
            Settings {
                tls: Some(Tls::self_signed().unwrap()),
                ..quick()
            },
            "",
        ),
        (
            Settings {
                idle_timeout: SHORT,
                ..quick()
            },
            "",
        ),
        (quick(), "GET / HTTP/1.1\r\nhost"),
        (
            Settings {
                body_timeout: SHORT,
                ..quick()
            },
            "PUT / HTTP/1.1\r\ncontent-length: 9\r\n\r\n",
        ),
    ] {
        let server = echo(settings);
        assert_eq!(rest(send(&server, sent).await).await, "");
    }
}

#[tokio::test]
async fn an_idle_connection_outlives_the_header_timeout() {
    let server = echo(Settings {
        header_timeout: SHORT,
        ..Settings::default()
    });
    let mut idle = send(&server, "GET / HTTP/1.1\r\n\r\n").await;
    for _ in 0..2 {
        rest(send(&server, "GET").await).await;
    }
    idle.write_all(GET.as_bytes()).await.unwrap();
    assert_eq!(rest(idle).await.matches("200 OK").count(), 2);
}

#[tokio::test]
async fn a_full_server_makes_room_by_closing_idle_connections() {
    let server = echo(Settings {
        max_connections: 1,
        header_timeout: SHORT,
        ..Settings::default()
    });
    let idle = send(&server, "").await;
    assert!(rest(send(&server, GET).await).await.contains("200 OK"));
    assert_eq!(idle.try_read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn shutdown_finishes_requests_in_progress_and_takes_no_more() {
    let (entered, released) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let gates = (entered.clone(), released.clone());
    let server = Server::bind(loopback(), Settings::default(), move |_| {
        let (entered, released) = gates.clone();
        async move {
            entered.notify_one();
            released.notified().await;
            text(StatusCode::OK, "done")
        }
    })
    .unwrap();
    let idle = send(&server, "").await;
    let busy = send(&server, "GET / HTTP/1.1\r\n\r\n").await;
    entered.notified().await;
    let shutdown = tokio::spawn(server.shutdown());
    assert_eq!(rest(idle).await, "");
    assert!(!shutdown.is_finished());
    released.notify_one();
    assert!(rest(busy).await.ends_with("done"));
    shutdown.await.unwrap();
}

/// Publishes a new pair as the kubelet does, and returns its certificate.
fn publish(volume: &Path, version: &str, with_its_key: bool) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = if with_its_key {
        made.signing_key
    } else {
        rcgen::KeyPair::generate().unwrap()
    };
    let folder = volume.join(version);
    std::fs::create_dir(&folder).unwrap();
    let saved_on_windows = format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n"));
    std::fs::write(folder.join("tls.crt"), saved_on_windows).unwrap();
    std::fs::write(folder.join("tls.key"), key.serialize_pem()).unwrap();
    symlink(version, volume.join("..data_tmp")).unwrap();
    std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    made.cert.into()
}

async fn presents(server: &Server, certificate: &CertificateDer<'static>) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(tls::crypto().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    connector
        .connect("localhost".try_into().unwrap(), send(server, "").await)
        .await
        .is_ok()
}

async fn until(holds: impl AsyncFn() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(SHORT).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap();
}

#[tokio::test]
async fn a_swapped_secret_volume_is_served_unless_its_pair_is_bad() {
    let volume = tempfile::tempdir().unwrap();
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| {
        symlink(Path::new("..data").join(name), volume.path().join(name)).unwrap();
        volume.path().join(name)
    });
    let (files, metrics) = (Certificate { cert, key }, CertMetrics::default());
    let missing = Tls::from_files(files.clone(), &CertMetrics::default());
    assert!(missing.err().unwrap().to_string().contains("tls.crt"));

    let first = publish(volume.path(), "1", true);
    let tls = Some(Tls::from_files(files, &metrics).unwrap());
    let server = echo(Settings {
        tls,
        ..Settings::default()
    });
    publish(volume.path(), "2", false);
    until(async || metrics.errors.get() > 0).await;
    assert!(presents(&server, &first).await);

    let third = publish(volume.path(), "3", true);
    until(async || presents(&server, &third).await).await;
    assert!(metrics.reads.get() > metrics.errors.get());
}

//! One connection, from its handshake to its last request.

use std::{io, pin::pin};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{
    Shared,
    pace::{Pace, Phase},
    text,
};

pub(super) async fn serve<H, F>(stream: TcpStream, shared: &Shared<H>) -> io::Result<()>
where
    H: Fn(Request<Bytes>) -> F,
    F: Future<Output = Response<Bytes>>,
{
    stream.set_nodelay(true)?;
    let Some(tls) = &shared.settings.tls else {
        return converse(stream, shared).await;
    };
    let handshake = tokio::time::timeout(shared.settings.header_timeout, tls.accept(stream));
    match shared.draining.run_until_cancelled(handshake).await {
        Some(stream) => converse(stream??, shared).await,
        None => Ok(()),
    }
}

async fn converse<H, F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Shared<H>,
) -> io::Result<()>
where
    H: Fn(Request<Bytes>) -> F,
    F: Future<Output = Response<Bytes>>,
{
    let pace = &Pace::new();
    let service = service_fn(|request| async move {
        let response = answer(request, shared, pace).await;
        pace.enter(Phase::Idle);
        response.map(|response| response.map(Full::new))
    });
    // hyper's own header timeout would also run between requests.
    let mut connection = pin!(
        http1::Builder::new()
            .header_read_timeout(None)
            .serve_connection(TokioIo::new(pace.watch(stream)), service)
    );
    let mut overdue = pin!(pace.overdue(&shared.settings, &shared.room));
    let mut draining = false;
    loop {
        tokio::select! {
            biased;
            ended = &mut connection => return ended.map_err(io::Error::other),
            () = &mut overdue => return Err(io::ErrorKind::TimedOut.into()),
            () = shared.draining.cancelled(), if !draining => {
                draining = true;
                connection.as_mut().graceful_shutdown();
            }
        }
    }
}

async fn answer<H, F>(
    request: Request<Incoming>,
    shared: &Shared<H>,
    pace: &Pace,
) -> io::Result<Response<Bytes>>
where
    H: Fn(Request<Bytes>) -> F,
    F: Future<Output = Response<Bytes>>,
{
    pace.enter(Phase::Body);
    let (head, body) = request.into_parts();
    let own = shared
        .settings
        .body_limits_by_path
        .iter()
        .find(|(path, _)| path == head.uri.path());
    let limit = own.map_or(shared.settings.body_limit, |(_, limit)| *limit);
    let too_large = || {
        text(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {limit} bytes\n"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Ok(too_large());
    }
    let body = match Limited::new(body, limit).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Ok(too_large()),
        Err(error) => return Err(io::Error::other(error)),
    };
    pace.enter(Phase::Handler);
    Ok((shared.handler)(Request::from_parts(head, body)).await)
}

//! The floor: downloads the whole list in the server's fastest format, and discards it.

use anyhow::{Result, ensure};
use http::header::ACCEPT;
use http_body_util::BodyExt;
use trimtab_contender::Session;

fn main() -> Result<()> {
    let session = Session::from_args()?;
    session.runtime.block_on(async {
        let request = http::Request::get(session.kind.path())
            .header(
                ACCEPT,
                "application/vnd.kubernetes.protobuf,application/json",
            )
            .body(Vec::new().into())?;
        let client = kube::Client::try_from(session.config.clone())?;
        let mut response = client.send(request).await?;
        let status = response.status();
        ensure!(status.is_success(), "the list was answered with {status}");
        while let Some(frame) = response.frame().await {
            frame?;
        }
        Ok(())
    })?;
    session.serve_nothing()
}

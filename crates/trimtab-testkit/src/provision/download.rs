//! Fetching files over HTTP.

use std::{
    error::Error,
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::Digest;
use ureq::tls::{RootCerts, TlsConfig};

use crate::pki;

/// Several times the largest real file, packed or not.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_TEXT_BYTES: u64 = 8 << 20;
const SILENCE_LIMIT: Option<Duration> = Some(Duration::from_secs(60));

fn get(url: &str) -> Result<ureq::Body, ureq::Error> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(pki::crypto());
    let mut config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .https_only(url.starts_with("https:"))
        .timeout_connect(SILENCE_LIMIT)
        .timeout_per_read(SILENCE_LIMIT);
    if url
        .parse::<http::Uri>()
        .is_ok_and(|uri| matches!(uri.host(), Some("127.0.0.1" | "localhost")))
    {
        config = config.proxy(None);
    }
    Ok(config.build().new_agent().get(url).call()?.into_body())
}

pub(super) fn text(url: &str) -> Result<String, String> {
    get(url)
        .and_then(|body| {
            body.into_with_config()
                .limit(MAX_TEXT_BYTES)
                .read_to_string()
        })
        .map_err(|cause| format!("the download of {url} failed: {cause}"))
}

/// Saves `url` as `path`, and fails unless its digest is `checksum`, in hexadecimal.
pub(super) fn verified<D: Digest>(url: &str, checksum: &str, path: &Path) -> Result<(), String> {
    let actual =
        save::<D>(url, path).map_err(|cause| format!("the download of {url} failed: {cause}"))?;
    if actual.eq_ignore_ascii_case(checksum) {
        Ok(())
    } else {
        Err(format!(
            "{url} has the checksum {actual}, not the published {checksum:?}"
        ))
    }
}

pub(super) fn create_executable(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o755)
        .open(path)
}

fn save<D: Digest>(url: &str, path: &Path) -> Result<String, Box<dyn Error>> {
    let body = get(url)?;
    let progress = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(
            "Downloading {msg} {wide_bar} {bytes}/{total_bytes}",
        )?)
        .with_message(path.file_name().unwrap_or_default().display().to_string())
        .with_finish(ProgressFinish::AndClear);
    let mut reader = progress.wrap_read(body.into_with_config().limit(MAX_FILE_BYTES).reader());
    let (mut file, mut digest, mut buffer) =
        (create_executable(path)?, D::new(), vec![0; 64 * 1024]);
    loop {
        let length = reader.read(&mut buffer)?;
        if length == 0 {
            return Ok(pki::hex(&digest.finalize()));
        }
        digest.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
    }
}

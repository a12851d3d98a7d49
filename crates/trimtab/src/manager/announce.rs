//! Telling how the start of a server went.

use std::{io, net::SocketAddr};

use crate::{Error, Result, serve::Server};

/// Logs where a server listens, or says which one could not start.
pub(super) fn announce(
    what: &str,
    address: SocketAddr,
    server: io::Result<Server>,
) -> Result<Server> {
    let server = server
        .map_err(|error| Error::setup(format!("cannot serve {what} on {address}: {error}")))?;
    tracing::info!(address = %server.local_addr(), "serving {what}");
    Ok(server)
}

//! Why webhooks cannot be served or described.

use std::{io, net::SocketAddr};

/// Why [`Webhooks`](super::Webhooks) cannot be served or described.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A webhook's settings cannot work.
    #[error("the webhook for {webhook:?} {problem}")]
    Declaration {
        /// Its path, or the name of the definition that it converts.
        webhook: String,
        /// What is wrong, and what to do instead.
        problem: String,
    },
    /// The client config does not say where the server is.
    #[error("a webhook's client config needs either a URL or a service")]
    ClientConfig,
    /// The certificate or its key is missing or unusable.
    #[error("cannot load the webhooks' certificate: {0}")]
    Certificate(io::Error),
    /// The port could not be opened.
    #[error("cannot serve webhooks on {address}: {cause}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// The system's answer.
        cause: io::Error,
    },
}

impl Error {
    pub(super) fn declaration(webhook: &str, problem: impl Into<String>) -> Self {
        Self::Declaration {
            webhook: webhook.to_owned(),
            problem: problem.into(),
        }
    }
}

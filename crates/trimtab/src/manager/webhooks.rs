//! The webhook server as a part of a manager.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Manager, WebhookOptions};
use crate::{
    Client, Error, Result,
    api::after,
    webhook::{Server, Webhooks},
};

const DRAIN_DEADLINE: Duration = Duration::from_secs(2);

impl Manager {
    /// Serves these webhooks on every replica, in place of any given before. Unless they have a
    /// [`client`](Webhooks::client), they get the manager's. Leadership does not fence their writes.
    pub fn webhooks(mut self, webhooks: Webhooks) -> Self {
        self.webhooks = Some(webhooks);
        self
    }
}

pub(super) struct Serving {
    pub(super) server: Server,
    shutdown_delay: Duration,
}

impl Serving {
    pub(super) async fn start(
        webhooks: Option<Webhooks>,
        options: &WebhookOptions,
        client: &Client,
    ) -> Result<Option<Self>> {
        let Some(mut webhooks) = webhooks.filter(|_| options.enabled) else {
            return Ok(None);
        };
        webhooks.client.get_or_insert_with(|| client.clone());
        let server = webhooks.serve(&options.server).await;
        let server = server.map_err(|error| {
            Error::setup(format!(
                "{error}; ENABLE_WEBHOOKS=false runs without webhooks"
            ))
        })?;
        Ok(Some(Self {
            server,
            shutdown_delay: options.shutdown_delay,
        }))
    }

    pub(super) async fn stop(self, unready_since: Instant) {
        sleep_until(after(unready_since, self.shutdown_delay)).await;
        if timeout(DRAIN_DEADLINE, self.server.stop()).await.is_err() {
            tracing::warn!("cut webhook calls that outlasted the shutdown");
        }
    }
}

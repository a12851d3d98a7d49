//! Admission and conversion webhooks, behind the cargo feature `webhooks`.
//!
//! [`Webhooks`] collects the handlers. It [serves](Webhooks::serve) them, and gives the
//! [objects](Webhooks::manifests) that make an API server call them.

mod conversion;
mod error;
mod handler;
mod hook;
mod manifests;
mod metrics;
mod patch;
mod refusal;
mod request;
mod review;
mod server;

use std::collections::HashSet;

pub use json_patch;
pub use kube::core::admission::Operation;
use serde::Serialize;

pub use self::{
    conversion::Conversion,
    error::Error,
    handler::{Change, Handler},
    hook::{Hook, Stage},
    manifests::Manifests,
    refusal::{FieldErrors, Refusal},
    request::Request,
    server::{Options, Server},
};
pub use crate::serve::Certificate;
use crate::{Client, Typed};

const CONVERSION_PATH: &str = "/convert";

/// A set of webhooks, which share one port.
#[derive(Clone, Default)]
#[must_use]
pub struct Webhooks {
    hooks: Vec<Hook>,
    converters: Vec<conversion::Converter>,
    pub(crate) client: Option<Client>,
}

impl Webhooks {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds [`Hook::validating`] with its default settings.
    pub fn validating<K: Typed>(self, handler: impl Handler<Change<K>, ()>) -> Self {
        self.hook(Hook::validating(handler))
    }

    /// Adds [`Hook::defaulting`] with its default settings.
    pub fn defaulting<K: Typed + Serialize>(self, handler: impl Handler<K, K>) -> Self {
        self.hook(Hook::defaulting(handler))
    }

    /// Adds an admission webhook.
    pub fn hook(mut self, hook: Hook) -> Self {
        self.hooks.push(hook);
        self
    }

    /// Converts between the versions of one custom kind, at `/convert`.
    pub fn conversion<Hub>(mut self, conversion: Conversion<Hub>) -> Self {
        self.converters.push(conversion.converter);
        self
    }

    /// The client behind [`Request::client`].
    pub fn client(mut self, client: Client) -> Self {
        self.client = Some(client);
        self
    }

    fn check(&self) -> Result<(), Error> {
        let mut paths = HashSet::from([CONVERSION_PATH]);
        for hook in &self.hooks {
            hook.check()?;
            if !paths.insert(&hook.path) {
                let problem = "has a path that is taken; give it another with `Hook::path`";
                return Err(Error::declaration(&hook.path, problem));
            }
        }
        let mut definitions = HashSet::new();
        for converter in &self.converters {
            converter.check()?;
            if !definitions.insert(&converter.definition) {
                let problem = "has two conversions; make the versions spokes of one hub";
                return Err(Error::declaration(&converter.definition, problem));
            }
        }
        Ok(())
    }
}

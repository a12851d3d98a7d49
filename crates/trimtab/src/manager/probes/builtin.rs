//! The checks that every manager has.

use std::{sync::Arc, time::Duration};

use super::{Finding, Probe};
use crate::{
    controller::Running,
    manager::{
        Namespaces, Options,
        shared::{Contact, Shared},
    },
};

/// How many broken watches or stuck controllers a reason names.
const LISTED: usize = 20;

pub(super) struct Builtin {
    shared: Arc<Shared>,
    stuck_after: Duration,
    has_election: bool,
    follows_namespaces: bool,
    serves_webhooks: bool,
}

impl Builtin {
    pub(super) fn new(shared: Arc<Shared>, options: &Options, serves_webhooks: bool) -> Self {
        Self {
            shared,
            stuck_after: options.stuck_after,
            has_election: options.leader_election.enabled,
            follows_namespaces: matches!(options.namespaces, Namespaces::Matching(_)),
            serves_webhooks,
        }
    }

    pub(super) fn findings(&self, probe: Probe) -> Vec<(String, Finding)> {
        let mut findings = Vec::new();
        let mut add = |name: &str, finding| findings.push((name.to_owned(), finding));
        add("ping", Finding::Fine);
        if probe == Probe::Liveness {
            add("workers", self.workers());
            return findings;
        }
        add("running", self.running());
        if self.has_election {
            add(
                "leader-election",
                self.contact(&self.shared.lock_contact.lock()),
            );
        }
        if self.follows_namespaces {
            add(
                "namespaces",
                self.contact(&self.shared.namespace_contact.lock()),
            );
        }
        add("watches", self.watches());
        for (name, controller) in self.shared.controllers() {
            add(&format!("controller-{name}"), self.controller(&controller));
        }
        findings
    }

    fn running(&self) -> Finding {
        if self.shared.stopping.is_cancelled() {
            Finding::Failed("shutting down".into())
        } else if self.shared.addresses.get().is_none() {
            Finding::Failed("starting".into())
        } else {
            Finding::Fine
        }
    }

    /// A run that merely waits, as in an outage, is cancelled at its timeout and never gets here.
    fn workers(&self) -> Finding {
        let stuck = self
            .shared
            .controllers()
            .into_iter()
            .filter_map(|(name, controller)| {
                let age = controller.status().longest_running?;
                let is_stuck = age > controller.timeout().saturating_add(self.stuck_after);
                is_stuck.then(|| format!("a reconcile of {name} has been stuck for {age:.0?}"))
            });
        listed(stuck).map_or(Finding::Fine, Finding::Failed)
    }

    /// One tenant's missing right must not make the replica unready, so this never fails.
    fn watches(&self) -> Finding {
        let kinds = self
            .shared
            .clusters()
            .flat_map(|(_, client)| client.cache().status());
        let broken = kinds.flat_map(|status| {
            status.watches.into_iter().filter_map(move |watch| {
                let (error, age) = watch.trouble?;
                Some(format!("{}, for {age:.0?}: {error}", status.kind))
            })
        });
        listed(broken).map_or(Finding::Fine, Finding::Degraded)
    }

    fn controller(&self, controller: &Running) -> Finding {
        let status = controller.status();
        match listed(
            status
                .waiting_for
                .into_iter()
                .map(|it| format!("not synced: {it}")),
        ) {
            None => Finding::Fine,
            Some(reason) if status.lacks_definitions => Finding::Degraded(reason),
            Some(reason) => self.hindrance(reason),
        }
    }

    fn contact(&self, contact: &Contact) -> Finding {
        match contact {
            Contact::Working => Finding::Fine,
            Contact::Awaited => self.hindrance("the server has not answered yet".into()),
            Contact::Broken(reason) => self.hindrance(reason.clone()),
        }
    }

    /// An unready Pod gets no webhook calls, and a cache may need a conversion webhook to load.
    fn hindrance(&self, reason: String) -> Finding {
        if self.serves_webhooks {
            Finding::Degraded(reason)
        } else {
            Finding::Failed(reason)
        }
    }
}

fn listed(reasons: impl Iterator<Item = String>) -> Option<String> {
    Some(reasons.take(LISTED).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

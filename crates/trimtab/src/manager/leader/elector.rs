//! The cycle of campaigning, leading and stepping down.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    LeaderElection, LockRecord,
    slot::{Failure, Slot, Stored},
    tenure::Tenure,
};
use crate::{
    Error, Result,
    api::Api,
    manager::{
        options::check_name,
        shared::{Contact, Shared},
    },
};

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// A lock that cannot be released this soon is left to expire.
const RELEASE_DEADLINE: Duration = Duration::from_secs(2);

pub(in crate::manager) struct Elector {
    settings: LeaderElection,
    identity: String,
    slot: Arc<Slot>,
    /// The last record that was read, and since when it has been unchanged.
    sighting: Option<Sighting>,
    /// Whether a claim was ever sent, so that there may be something to release.
    has_claimed: bool,
}

struct Sighting {
    record: Option<LockRecord>,
    exists: bool,
    since: Instant,
}

/// A write that made or kept this candidate the holder.
struct Claim {
    stored: Stored,
    /// No other candidate can have seen it before this.
    sent: Instant,
}

impl Elector {
    pub(in crate::manager) fn new(api: &Api, settings: &LeaderElection) -> Result<Self> {
        settings.check_durations()?;
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let name = given(&settings.id).ok_or_else(|| {
            Error::setup("leader election needs the lock's name: set --leader-election-id or call Manager::leader_election_id")
        })?;
        let namespace = given(&settings.namespace)
            .or_else(|| {
                Some(
                    std::fs::read_to_string(POD_NAMESPACE)
                        .ok()?
                        .trim()
                        .to_owned(),
                )
            })
            .unwrap_or_else(|| api.default_namespace().to_owned());
        check_name("the leader's lock", &name)?;
        check_name("the lock's namespace", &namespace)?;
        let identity = given(&settings.identity).unwrap_or_else(|| {
            let host = hostname::get().unwrap_or_default();
            // Not fastrand: its seed comes from the clock, which replicas can share.
            let suffix = RandomState::new().hash_one(std::process::id());
            format!("{}_{suffix:016x}", host.display())
        });
        let slot = Slot {
            api: api.clone(),
            lock: settings.lock.clone(),
            namespace,
            name,
            request_deadline: settings.renew_deadline / 2,
            latest: Default::default(),
            holder_changed: Default::default(),
        };
        Ok(Self {
            settings: settings.clone(),
            identity,
            slot: Arc::new(slot),
            sighting: None,
            has_claimed: false,
        })
    }

    /// Campaigns until the manager is stopping, and leads until `resign`. `tried` is cancelled once
    /// the first attempt has had its effect.
    pub(in crate::manager) async fn run(
        mut self,
        shared: Arc<Shared>,
        tried: CancellationToken,
        resign: CancellationToken,
    ) {
        let slot = self.slot.clone();
        let lock = format!("{}/{}", slot.namespace, slot.name);
        tracing::info!(lock, identity = self.identity, "campaigning for leadership");
        let terms = async {
            while let Some(claim) = shared
                .stopping
                .run_until_cancelled(self.campaign(&shared, &tried))
                .await
            {
                let tenure = Tenure::until(claim.sent + self.settings.renew_deadline);
                tracing::info!(lock, "leading");
                shared.take_over(tenure.term());
                tried.cancel();
                let lost = resign
                    .run_until_cancelled(self.lead(claim, &tenure, &shared))
                    .await;
                drop(tenure);
                shared.end_term();
                if let Some(reason) = lost {
                    tracing::warn!(lock, reason, "lost leadership; the leader's work is paused");
                }
            }
        };
        tokio::select! {
            () = terms => {}
            never = slot.follow() => match never {},
        }
        match timeout(RELEASE_DEADLINE, self.release()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::warn!(lock, %error, "could not release the lock; it will expire")
            }
            Err(_) => tracing::warn!(lock, "releasing the lock timed out; it will expire"),
        }
    }

    async fn campaign(&mut self, shared: &Shared, tried: &CancellationToken) -> Claim {
        loop {
            let outcome = self.try_to_acquire().await;
            if let Some(claim) = note(shared, outcome).flatten() {
                return claim;
            }
            tried.cancel();
            let now = Instant::now();
            let poll = now
                + self
                    .settings
                    .retry_period
                    .mul_f64(1.0 + fastrand::f64() / 5.0);
            let expiry = self.taken_until().filter(|expiry| *expiry > now);
            self.pause_until(expiry.map_or(poll, |expiry| expiry.min(poll)))
                .await;
        }
    }

    async fn try_to_acquire(&mut self) -> Result<Option<Claim>, Failure> {
        let stored = self.read().await?;
        if self
            .taken_until()
            .is_some_and(|expiry| Instant::now() < expiry)
        {
            return Ok(None);
        }
        self.claim(stored.as_ref()).await.map(Some)
    }

    /// Renews until leadership is lost, and says why it was.
    async fn lead(&mut self, mut claim: Claim, tenure: &Tenure, shared: &Shared) -> &'static str {
        let mut attempted = claim.sent;
        loop {
            let renewal = async {
                self.pause_until(attempted + self.settings.retry_period)
                    .await;
                attempted = Instant::now();
                self.renew(&claim.stored).await
            };
            let outcome = tokio::select! {
                biased;
                () = sleep_until(tenure.deadline()) => return "the lock was not renewed in time",
                outcome = renewal => outcome,
            };
            match note(shared, outcome) {
                Some(Some(renewed)) => claim = renewed,
                Some(None) => return "the lock was taken or deleted",
                None => continue,
            }
            tenure.extend(claim.sent + self.settings.renew_deadline);
        }
    }

    /// `None` if the lock no longer names this candidate.
    async fn renew(&mut self, last: &Stored) -> Result<Option<Claim>, Failure> {
        match self.claim(Some(last)).await {
            Err(failure) if failure.is_stale() => {}
            other => return other.map(Some),
        }
        match self.read_own().await? {
            Some(stored) => self.claim(Some(&stored)).await.map(Some),
            None => Ok(None),
        }
    }

    /// Writes only over a record just read that names this candidate, so never over a successor's.
    async fn release(&mut self) -> Result<(), Failure> {
        while self.has_claimed
            && let Some(stored) = self.read_own().await?
        {
            let now = Some(Timestamp::now());
            let free = LockRecord {
                holder: String::new(),
                duration: Duration::from_secs(1),
                acquired: now,
                renewed: now,
                transitions: stored
                    .record
                    .as_ref()
                    .map_or(0, |record| record.transitions),
            };
            match self.slot.write(&free, Some(&stored)).await {
                Err(failure) if failure.is_stale() => {}
                other => return other.map(|_| tracing::info!("released the leader's lock")),
            }
        }
        Ok(())
    }

    async fn claim(&mut self, over: Option<&Stored>) -> Result<Claim, Failure> {
        let (sent, now) = (Instant::now(), Some(Timestamp::now()));
        let (acquired, transitions) = match over.and_then(|stored| stored.record.as_ref()) {
            Some(own) if own.holder == self.identity => (own.acquired, own.transitions),
            Some(other) => (now, other.transitions.saturating_add(1)),
            None => (now, 0),
        };
        let record = LockRecord {
            holder: self.identity.clone(),
            duration: self.settings.lease_duration,
            acquired,
            renewed: now,
            transitions,
        };
        self.has_claimed = true;
        let stored = self.slot.write(&record, over).await?;
        self.see(Some(&stored));
        Ok(Claim { stored, sent })
    }

    async fn read(&mut self) -> Result<Option<Stored>, Failure> {
        let stored = self.slot.read().await?;
        self.see(stored.as_ref());
        Ok(stored)
    }

    async fn read_own(&mut self) -> Result<Option<Stored>, Failure> {
        Ok(self
            .read()
            .await?
            .filter(|stored| stored.holder() == Some(&self.identity)))
    }

    fn see(&mut self, stored: Option<&Stored>) {
        let record = match (stored, &self.sighting) {
            (Some(stored), _) => stored.record.clone(),
            // Whoever took it unseen may still be leading. An unknown record counts as a claim.
            (None, Some(earlier)) if earlier.exists && self.is_open_to_others(earlier) => None,
            // The holder of a deleted lock may not know yet, so its claim has to run out.
            (None, Some(earlier)) => earlier.record.clone(),
            (None, None) => return,
        };
        let exists = stored.is_some();
        if !self
            .sighting
            .as_ref()
            .is_some_and(|seen| seen.record == record && seen.exists == exists)
        {
            self.sighting = Some(Sighting {
                record,
                exists,
                since: Instant::now(),
            });
        }
    }

    /// Whether the lock was free when it was seen, or this candidate's own claim may have lapsed.
    fn is_open_to_others(&self, sighting: &Sighting) -> bool {
        // Half, because the claim's reply may have taken the other half to arrive.
        let has_lapsed = sighting.since.elapsed() >= self.settings.renew_deadline / 2;
        sighting.record.as_ref().is_some_and(|record| {
            record.holder.is_empty() || (record.holder == self.identity && has_lapsed)
        })
    }

    /// When another's claim runs out, by the local clock alone.
    fn taken_until(&self) -> Option<Instant> {
        let sighting = self.sighting.as_ref()?;
        let duration = match &sighting.record {
            Some(record) if record.holder.is_empty() || record.holder == self.identity => {
                return None;
            }
            Some(record) if !record.duration.is_zero() => record.duration,
            _ => self.settings.lease_duration,
        };
        Some(sighting.since + duration.min(Duration::from_secs(u32::MAX.into())))
    }

    async fn pause_until(&self, end: Instant) {
        tokio::select! {
            () = sleep_until(end) => {}
            () = self.slot.holder_changed.notified() => {}
        }
    }
}

/// Keeps a failure for the probes, and logs the first of a run.
fn note<T>(shared: &Shared, outcome: Result<T, Failure>) -> Option<T> {
    let trouble = outcome
        .as_ref()
        .err()
        .filter(|failure| !failure.is_lost_race());
    let now = trouble.map_or(Contact::Working, |failure| {
        Contact::Broken(failure.to_string())
    });
    let earlier = std::mem::replace(&mut *shared.lock_contact.lock(), now);
    if let Some(error) = trouble
        && !matches!(earlier, Contact::Broken(_))
    {
        tracing::warn!(%error, "cannot use the leader's lock; retrying");
    }
    outcome.ok()
}

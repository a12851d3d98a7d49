//! Leader election, by the protocol that Go's candidates follow.

mod elector;
mod lock;
mod slot;
mod tenure;

use std::{fmt, sync::Arc, time::Duration};

pub(super) use self::elector::Elector;
pub use self::lock::{ConfigMapLock, LeaseLock, Lock, LockRecord};
use crate::{Error, Result};

/// Settings of leader election. Start from the default and assign to fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct LeaderElection {
    /// Whether to campaign. Without an election, this replica always leads. Default: no.
    pub enabled: bool,
    /// The lock's name, which Go calls `LeaderElectionID`. An election needs one.
    pub id: Option<String>,
    /// The lock's namespace. Default: the Pod's, else that of the kubeconfig's context.
    pub namespace: Option<String>,
    /// This candidate's name, which no other may share. Default: the host name and a random suffix.
    pub identity: Option<String>,
    /// How long others wait after the last renewal, rounded up to whole seconds. Default: 15 s.
    pub lease_duration: Duration,
    /// How long the leader acts after it sent its last successful renewal. Default: 10 s.
    pub renew_deadline: Duration,
    /// How often the leader renews and a standby reads the lock. Default: 2 s.
    pub retry_period: Duration,
    /// Where the record is stored. Default: [`LeaseLock`].
    pub lock: Arc<dyn Lock>,
}

impl Default for LeaderElection {
    fn default() -> Self {
        Self {
            enabled: false,
            id: None,
            namespace: None,
            identity: None,
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
            lock: Arc::new(LeaseLock),
        }
    }
}

impl LeaderElection {
    fn check_durations(&self) -> Result<()> {
        const DAY: Duration = Duration::from_secs(24 * 3600);
        // Go's candidates compare renewal times to the second, so they may start counting that early.
        let margin = self.lease_duration.saturating_sub(self.renew_deadline);
        let problem = if self.lease_duration > DAY {
            "the lease duration must be at most a day"
        } else if margin < Duration::from_secs(1) {
            "the lease duration must exceed the renew deadline by at least 1 s"
        } else if self.retry_period.is_zero() {
            "the retry period must be above zero"
        } else if self.renew_deadline.as_secs_f64() <= self.retry_period.as_secs_f64() * 1.2 {
            "the renew deadline must exceed 1.2 times the retry period"
        } else {
            return Ok(());
        };
        Err(Error::setup(format!("leader election: {problem}")))
    }
}

impl fmt::Debug for LeaderElection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeaderElection")
            .field("enabled", &self.enabled)
            .field("id", &self.id)
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

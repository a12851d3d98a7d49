//! Whether an object of any kind is working.
//!
//! The rules follow kstatus, but ask "is it working?" rather than "has its controller finished?":
//! a failed Pod, a load balancer without an address and a breached disruption budget are not
//! ready. `docs/application-controller.md` has the table.
//!
//! ```no_run
//! use k8s_openapi::api::apps::v1::Deployment;
//! use trimtab::{Client, Query, readiness};
//!
//! # async fn example(client: Client) -> trimtab::Result<()> {
//! let deployments = client.list::<Deployment>(&Query::new().namespace("shop")).await?;
//! let is_up = deployments.iter().all(|it| readiness::grade(it).is_ready());
//! # Ok(()) }
//! ```

mod facts;
mod rules;
#[cfg(test)]
mod tests;
mod workloads;

use trimtab_query::Kind;
use trimtab_store::Object;

use self::{facts::Facts, rules::Rule};
use crate::{Result, Scope};

/// The state of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It works.
    Ready,
    /// It does not work yet.
    InProgress,
    /// It is being deleted.
    Terminating,
    /// Something has gone wrong.
    Failed {
        /// The cause in a word, such as `CrashLoopBackOff`.
        reason: String,
        /// Whether its controller has given up, so that waiting for it is pointless.
        is_terminal: bool,
    },
    /// It cannot be graded.
    Unknown {
        /// What is wrong with the object, or with what is cached of it.
        problem: String,
    },
}

impl Readiness {
    /// Whether this is [`Ready`](Self::Ready).
    pub fn is_ready(&self) -> bool {
        *self == Self::Ready
    }

    fn ready_if(works: bool) -> Self {
        if works { Self::Ready } else { Self::InProgress }
    }

    fn failed(reason: &str) -> Self {
        Self::Failed {
            reason: reason.into(),
            is_terminal: false,
        }
    }

    fn given_up(reason: &str) -> Self {
        Self::Failed {
            reason: reason.into(),
            is_terminal: true,
        }
    }
}

/// Grades an object by the rule of its kind. The type that it is viewed as does not matter.
///
/// An object whose [`Scope`] keeps only some fields is [`Unknown`](Readiness::Unknown), unless
/// that scope went through [`keep`].
pub fn grade<K>(object: &Object<K>) -> Readiness {
    grade_facts(&object.view())
}

fn grade_facts(object: &Object<Facts>) -> Readiness {
    if object.is_terminating() {
        return Readiness::Terminating;
    }
    match object.decode_whole() {
        Ok(facts) => Rule::of(object.kind()).apply(&facts),
        Err(error) => Readiness::Unknown {
            problem: error.to_string(),
        },
    }
}

/// As [`Scope::only`], for the fields that [`grade`] reads of `kind`. Of a Secret or a ConfigMap
/// it reads the header alone.
pub fn keep(scope: Scope, kind: &Kind) -> Result<Scope> {
    scope.only::<Facts>(Rule::of(kind).paths())
}

//! What a run is given besides its object.

use std::{
    any::{Any, TypeId, type_name},
    ops::Deref,
    sync::Arc,
};

use trimtab_store::Object;

use super::{Trigger, engine::run::Run};
use crate::{
    Client, Error, Result,
    cache::{Purpose, Reads},
};

/// A run's [`Client`], which it dereferences to, and what else it may want to know.
///
/// Whatever is read through it reruns the reconcile when the answer changes; see
/// [`untracked`](Client::untracked) for the exception. It writes under the controller's name, and
/// only while this process leads. Bare names are in the reconciled object's namespace.
#[derive(Clone)]
pub struct Context {
    pub(super) run: Arc<Run>,
    object: Option<Object>,
}

impl Context {
    pub(super) fn new(run: &Arc<Run>, object: Option<&Object>) -> Self {
        Self {
            run: run.clone(),
            object: object.cloned(),
        }
    }

    /// The object being reconciled. A keyed controller, a mapper and `on_gone` have none.
    pub fn object(&self) -> Option<&Object> {
        self.object.as_ref()
    }

    /// The controller's name, which is also its field manager.
    pub fn controller_name(&self) -> &str {
        &self.run.engine.spec.name
    }

    /// Why this run happens: the first 16 reasons since the previous one.
    ///
    /// They are for logs and shortcuts. A reconcile must be right without them, because a
    /// restart loses them.
    pub fn triggers(&self) -> &[Trigger] {
        &self.run.triggers
    }

    /// The value of this type that was given to [`with`](super::Builder::with).
    pub fn extension<T: Send + Sync + 'static>(&self) -> Result<&T> {
        let extension = self.run.engine.spec.extensions.get(&TypeId::of::<T>());
        extension
            .and_then(|extension| extension.downcast_ref())
            .ok_or_else(|| Error::Invalid {
                kind: format!("controller {}", self.controller_name()),
                problem: format!("no {} was given to `with`", type_name::<T>()),
            })
    }

    /// The reconciled object, which `call` cannot do without.
    pub(super) fn subject(&self, call: &str) -> Result<&Object> {
        self.object().ok_or_else(|| Error::Invalid {
            kind: format!("controller {}", self.controller_name()),
            problem: format!("`{call}` needs a reconciled object, and this run has none"),
        })
    }

    pub(super) fn reads(&self) -> &Arc<Reads> {
        self.run.reads()
    }

    /// A client whose reads rerun the reconcile for everyone's changes but its own.
    pub(super) fn drift_client(&self) -> Client {
        self.run.track(self, Purpose::Drift)
    }

    /// The controller's one value of this type, made on first use and dropped with it.
    pub(super) fn shared<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut slots = self.run.engine.shared.lock();
        let known = slots.iter().find_map(|slot| slot.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let made = Arc::new(make());
            slots.push(made.clone());
            made
        })
    }
}

impl Deref for Context {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.run.client()
    }
}

pub(super) type Extension = Arc<dyn Any + Send + Sync>;

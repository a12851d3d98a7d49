//! Users' handlers, and how each sort becomes a function from a request to a patch.

use std::{fmt, sync::Arc};

use futures::future::BoxFuture;
use json_patch::Patch;
use serde::Serialize;
use trimtab_store::wire::ManagedFields;

use super::{Operation, Refusal, Request, patch};
use crate::Typed;

/// An async function from `Input` and the [`Request`] to `Result<Output, Refusal>`.
// `Fn` lets the future be `Send`, and `AsyncFn` lets an async closure's arguments be inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler for this webhook",
    note = "expected `async fn({Input}, Request) -> Result<{Output}, Refusal>`",
    note = "to share state, clone it in a closure that returns an `async move` block"
)]
pub trait Handler<Input, Output>:
    Fn(Input, Request) -> <Self as Handler<Input, Output>>::Future
    + AsyncFn(Input, Request) -> Result<Output, Refusal>
    + Send
    + Sync
    + 'static
{
    /// What the function returns.
    type Future: Future<Output = Result<Output, Refusal>> + Send;
}

impl<F, Fut, Input, Output> Handler<Input, Output> for F
where
    F: Fn(Input, Request) -> Fut + Send + Sync + 'static,
    F: AsyncFn(Input, Request) -> Result<Output, Refusal>,
    Fut: Future<Output = Result<Output, Refusal>> + Send,
{
    type Future = Fut;
}

/// What a validator is asked to allow.
#[derive(Clone, PartialEq)]
pub enum Change<K> {
    /// A new object.
    Create(K),
    /// A change to a stored object.
    Update {
        /// As it is stored.
        old: K,
        /// As it would be stored.
        new: K,
    },
    /// The removal of a stored object. [`Hook::operations`](super::Hook::operations) asks for these.
    Delete(K),
}

/// Leaves out the objects, which may be Secrets.
impl<K> fmt::Debug for Change<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create(_) => "Create(..)",
            Self::Update { .. } => "Update { .. }",
            Self::Delete(_) => "Delete(..)",
        })
    }
}

impl<K> Change<K> {
    /// The object as it would be stored, or the one to be deleted.
    pub fn object(&self) -> &K {
        match self {
            Self::Create(object) | Self::Update { new: object, .. } | Self::Delete(object) => {
                object
            }
        }
    }
}

pub(super) type Erased =
    Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Patch, Refusal>> + Send + Sync>;

pub(super) fn erase<Fut>(handler: impl Fn(Request) -> Fut + Send + Sync + 'static) -> Erased
where
    Fut: Future<Output = Result<Patch, Refusal>> + Send + 'static,
{
    Arc::new(move |request| Box::pin(handler(request)))
}

pub(super) fn validator<K: Typed>(handler: impl Handler<Change<K>, ()>) -> Erased {
    let handler = Arc::new(handler);
    erase(move |request| {
        let handler = handler.clone();
        async move {
            let old = request.decode_old(ManagedFields::Skip)?;
            let new = request.decode_new(ManagedFields::Skip)?;
            let change = match (request.operation(), old, new) {
                (Operation::Create, _, Some(new)) => Change::Create(new),
                (Operation::Update, Some(old), Some(new)) => Change::Update { old, new },
                (Operation::Delete, Some(old), _) => Change::Delete(old),
                _ => return Err(no_object()),
            };
            handler(change, request).await?;
            Ok(Patch::default())
        }
    })
}

pub(super) fn defaulter<K: Typed + Serialize>(handler: impl Handler<K, K>) -> Erased {
    let handler = Arc::new(handler);
    erase(move |request| {
        let handler = handler.clone();
        async move {
            if request.operation() == Operation::Delete {
                return Ok(Patch::default());
            }
            let object: Option<K> = request.decode_new(ManagedFields::Skip)?;
            let object = object.ok_or_else(no_object)?;
            let capacity = request.object_json().len();
            let before = serialize(&object, capacity)?;
            let after = serialize(&handler(object, request.clone()).await?, capacity)?;
            patch::of_edit(request.object_json(), &before, &after)
        }
    })
}

fn serialize<K: Serialize>(object: &K, capacity: usize) -> serde_json::Result<Vec<u8>> {
    let mut json = Vec::with_capacity(capacity);
    serde_json::to_writer(&mut json, object)?;
    Ok(json)
}

fn no_object() -> Refusal {
    Refusal::bad_request("the review lacks an object that its operation needs")
}

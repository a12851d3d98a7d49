//! The user's functions: how they are written, and how their faults are contained.

use std::{any::Any, panic::AssertUnwindSafe, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use trimtab_store::{Decoded, Object, View};

use crate::controller::Context;

/// Any error. `trimtab::Error`, `anyhow::Error`, a `thiserror` enum and a `String` all convert.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(super) type Reply<T> = BoxFuture<'static, Result<T, BoxError>>;
pub(in crate::controller) type Erased<A, T> = Box<dyn Fn(A, Context) -> Reply<T> + Send + Sync>;

/// An `async fn(A, Context) -> Result<T, E>`, or such a closure, with any error type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `async fn({A}, Context) -> Result<{T}, E>`",
    note = "its future must be `Send`, and `E` must convert to `Box<dyn Error + Send + Sync>`",
    note = "give a closure's parameters their types; share state with `.with(state)`"
)]
pub trait Handler<A, T>: Send + Sync + 'static {
    /// Starts one call.
    fn handle(&self, argument: A, context: Context) -> BoxFuture<'static, Result<T, BoxError>>;
}

impl<F, Fut, A, T, E> Handler<A, T> for F
where
    F: Fn(A, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, E>> + Send + 'static,
    E: Into<BoxError>,
{
    fn handle(&self, argument: A, context: Context) -> Reply<T> {
        Box::pin(self(argument, context).map(|result| result.map_err(Into::into)))
    }
}

/// How a reconcile takes its object: as a [`Decoded`] value, or as an [`Object`] that it decodes
/// if it needs to.
pub trait Reconciled<K>: Sized {
    /// Fails if the object does not fit `K`.
    fn from_object(object: Object<K>) -> crate::Result<Self>;
}

impl<K> Reconciled<K> for Object<K> {
    fn from_object(object: Object<K>) -> crate::Result<Self> {
        Ok(object)
    }
}

impl<K: View> Reconciled<K> for Decoded<K> {
    fn from_object(object: Object<K>) -> crate::Result<Self> {
        Ok(object.decode_sparingly()?)
    }
}

pub(in crate::controller) fn erase<K, A: Reconciled<K>, T: Send + 'static>(
    handler: impl Handler<A, T>,
) -> Erased<Object, T> {
    Box::new(
        move |object, context| match A::from_object(object.into_view()) {
            Ok(argument) => handler.handle(argument, context),
            Err(error) => Box::pin(std::future::ready(Err(error.into()))),
        },
    )
}

#[derive(Debug, thiserror::Error)]
pub(in crate::controller) enum Failure {
    #[error("{}", with_causes(.0))]
    Error(BoxError),
    #[error("panicked: {0}")]
    Panic(String),
    #[error("timed out after {0:?}")]
    Timeout(Duration),
}

impl Failure {
    pub(in crate::controller) fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Self::Panic(text.unwrap_or("no message").into())
    }
}

/// Keeps a panic or a hang in `work` from reaching the caller.
pub(in crate::controller) async fn contain<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, Failure> {
    // The deadline is inside, so that a panic while dropping timed-out work is caught too.
    let limited = async { tokio::time::timeout(limit, work).await };
    match AssertUnwindSafe(limited).catch_unwind().await {
        Ok(Ok(result)) => result.map_err(Failure::Error),
        Ok(Err(_)) => Err(Failure::Timeout(limit)),
        Err(payload) => Err(Failure::of_panic(payload)),
    }
}

fn with_causes(error: &BoxError) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).take(16) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

//! Users' own work, run by the manager.

use std::{ops::Deref, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::{Handle, Outcome};
use crate::{Client, api::Backoff, controller::Term};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// What a task is given. It is a [`Client`], whose writes are fenced in a leader's task.
#[derive(Clone)]
pub struct TaskContext {
    client: Client,
    manager: Handle,
}

impl TaskContext {
    /// The manager that runs the task.
    pub fn manager(&self) -> &Handle {
        &self.manager
    }

    /// Waits until the manager is shutting down, when the task should finish.
    pub async fn stopping(&self) {
        self.manager.shared.stopping.cancelled().await;
    }
}

impl Deref for TaskContext {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub(super) struct Task {
    pub(super) name: String,
    pub(super) needs_leadership: bool,
    pub(super) work: Work,
}

pub(super) type Work = Box<dyn Fn(TaskContext) -> Outcome + Send + Sync>;

impl Task {
    pub(super) async fn run(self, manager: Handle) {
        let shared = Arc::clone(&manager.shared);
        let context = |client| TaskContext {
            client,
            manager: manager.clone(),
        };
        if !self.needs_leadership {
            return self.run_until_done(context(shared.client.clone())).await;
        }
        let mut terms = shared.term.subscribe();
        loop {
            let next = Term::next(&mut terms);
            let Some(Some(term)) = shared.stopping.run_until_cancelled(next).await else {
                return;
            };
            let work = self.run_until_done(context(shared.client.fenced(term.fence)));
            term.ended.run_until_cancelled(work).await;
            shared
                .stopping
                .run_until_cancelled(term.ended.cancelled())
                .await;
        }
    }

    async fn run_until_done(&self, context: TaskContext) {
        let stopping = &context.manager.shared.stopping;
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        while !stopping.is_cancelled() {
            let began = Instant::now();
            let attempt =
                AssertUnwindSafe(async { (self.work)(context.clone()).await }).catch_unwind();
            let error = match attempt
                .instrument(tracing::info_span!("task", name = self.name))
                .await
            {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error,
                Err(_) => "it panicked".to_owned(),
            };
            tracing::error!(task = self.name, error, "a task failed");
            if began.elapsed() > SLOWEST_RETRY {
                backoff.reset();
            }
            stopping
                .run_until_cancelled(sleep(backoff.next_delay()))
                .await;
        }
    }
}

//! The list-and-watch state machine of one lane.

mod arbitration;
mod crossings;
#[cfg(test)]
mod interleavings;
mod relist;
pub(super) mod resumption;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use trimtab_query::{Clause, Filter};
use trimtab_store::{Revision, wire::Encoded};

use self::{
    relist::Relist,
    resumption::{Fruitless, HEALTHY_WATCH, has_lost_version, is_continuous},
};
use super::{
    KindCache, Pushdown, Range, Removal,
    feeds::{Lane, LaneId, health::is_refusal},
    state::Farewell,
};
use crate::{
    Error, Result,
    api::{self, Backoff, ListFrom, Watch, WatchEvent, WatchFrom},
};

/// However often failed reads ask for another try, there is this much between two.
const SHORTEST_NUDGED_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Reflector {
    kind: Arc<KindCache>,
    lane: LaneId,
    clause: Clause,
    nudge: Arc<Notify>,
    backoff: Backoff,
    /// Where a new watch resumes.
    resource_version: String,
    can_watch: bool,
    fruitless: Fruitless,
}

enum Step {
    /// Load the current state.
    List,
    /// Open a watch right after a list.
    Open,
    /// Apply changes until the watch ends.
    Follow(Box<Watch>),
    /// Open a watch after another one ended.
    Resume,
    /// Wait, since the kind cannot be watched.
    Poll,
}

impl Reflector {
    pub(super) fn new(
        kind: Arc<KindCache>,
        lane: LaneId,
        clause: usize,
        nudge: Arc<Notify>,
    ) -> Self {
        Self {
            clause: kind
                .filter
                .clauses()
                .get(clause)
                .cloned()
                .unwrap_or_else(Clause::everything),
            backoff: kind.options().backoff.clone(),
            resource_version: String::new(),
            can_watch: kind.resource().supports("watch"),
            fruitless: Fruitless::default(),
            kind,
            lane,
            nudge,
        }
    }

    /// Runs until its lane is retired, which aborts the task.
    pub(super) async fn run(mut self) {
        let mut step = Step::List;
        loop {
            let (kind, lane, nudge) = (self.kind.clone(), self.lane.clone(), self.nudge.clone());
            let list_is_due = async {
                while !kind
                    .state
                    .read()
                    .feeds
                    .lane(&lane)
                    .is_some_and(Lane::is_due)
                {
                    nudge.notified().await;
                }
            };
            let after_failure = if matches!(step, Step::Follow(_)) {
                Step::Resume
            } else {
                Step::List
            };
            // A list is never interrupted, or constant demands for a newer one would starve it.
            let is_list = matches!(step, Step::List);
            let stepped = tokio::select! {
                biased;
                () = list_is_due, if !is_list => Ok(Step::List),
                stepped = self.step(step) => stepped,
            };
            step = match stepped {
                Ok(next) => next,
                Err(error) => self.recover(error, after_failure).await,
            };
        }
    }

    async fn step(&mut self, step: Step) -> Result<Step> {
        match step {
            // Boxed, so that a lane which only waits for events stays small.
            Step::List => Box::pin(self.list()).await,
            Step::Open => Box::pin(self.open()).await,
            Step::Follow(watch) => self.follow(watch).await,
            Step::Resume => Box::pin(self.resume()).await,
            Step::Poll => {
                self.backoff.reset();
                sleep(self.kind.options().poll_interval).await;
                Ok(Step::List)
            }
        }
    }

    async fn recover(&mut self, error: Error, next: Step) -> Step {
        let says = |test: fn(&api::Error) -> bool| error.api_says(test);
        if says(api::Error::is_format_changed) {
            return if matches!(next, Step::Resume) {
                Step::Open
            } else {
                next
            };
        }
        if says(api::Error::is_method_not_allowed) && std::mem::take(&mut self.can_watch) {
            return Step::List;
        }
        if says(api::Error::is_no_such_kind) {
            self.kind.api().forget(self.kind.kind());
        }
        self.kind.mutate_for(&self.lane, |state| {
            self.kind.report_trouble(state, &self.lane, &error)
        });
        let asked = if let Error::Api(error) = &error {
            error.retry_after()
        } else {
            None
        };
        let delay = self.backoff.next_delay();
        let least = delay
            .min(SHORTEST_NUDGED_DELAY)
            .max(asked.unwrap_or_default());
        sleep(least).await;
        let _ = tokio::time::timeout(delay.saturating_sub(least), self.nudge.notified()).await;
        if has_lost_version(&error) || is_refusal(&error) {
            Step::List
        } else {
            next
        }
    }

    /// Built anew for each connection, since a CRD may come back under another name.
    async fn pushdown(&self) -> Result<Pushdown> {
        let resource = self.kind.api().resource(self.kind.kind()).await?;
        if resource.namespaced != self.kind.resource().namespaced {
            return Err(Error::invalid(
                self.kind.kind(),
                "its CRD changed scope; restart to use it",
            ));
        }
        let mut pushdown = Pushdown::new(&resource, self.lane.range.as_ref(), &self.clause);
        pushdown.selection.metadata_only = self.kind.is_metadata_only();
        Ok(pushdown)
    }

    async fn list(&mut self) -> Result<Step> {
        let (kind, lane) = (self.kind.clone(), self.lane.clone());
        let Pushdown { selection, rest } = self.pushdown().await?;
        let was_refused = (kind.state.read().feeds.lane(&lane))
            .and_then(|lane| lane.trouble.as_ref())
            .is_some_and(|trouble| is_refusal(&trouble.error));
        let mut relist = Relist::begin(&kind, &lane);
        let from = kind.first_list_from.lock().take();
        let is_streaming = self.can_watch && from.is_none() && kind.streams_lists.load(Relaxed);
        let (resource_version, mut next) = if is_streaming {
            let Some((end, watch)) = relist.stream(&selection, &rest).await? else {
                kind.streams_lists.store(false, Relaxed);
                return Ok(Step::List);
            };
            (end, Step::Follow(watch))
        } else {
            let from = from.map_or(ListFrom::Now, ListFrom::AtLeast);
            let mut listing = kind.api().list(&selection, from).await?;
            while let Some(encoded) = listing.next().await? {
                relist.add(encoded, &rest)?;
            }
            (
                listing.resource_version().to_owned(),
                if self.can_watch {
                    Step::Open
                } else {
                    Step::Poll
                },
            )
        };
        if !std::mem::replace(&mut self.resource_version, resource_version).is_empty() {
            kind.resolver.doubt_schema();
        }
        if was_refused && matches!(next, Step::Open) {
            // With the right to list but not to watch, reads would otherwise work by fits.
            next = Step::Follow(self.connect().await?);
        }
        kind.activity.note_contact();
        relist.finish(&self.resource_version, &self.clause).await?;
        Ok(next)
    }

    async fn connect(&self) -> Result<Box<Watch>> {
        let from = WatchFrom::After(self.resource_version.clone());
        Ok(Box::new(
            self.kind
                .api()
                .watch(&self.pushdown().await?.selection, from)
                .await?,
        ))
    }

    async fn open(&mut self) -> Result<Step> {
        let watch = self.connect().await?;
        self.kind.mutate_for(&self.lane, |state| {
            self.kind.report_health(state, &self.lane, None)
        });
        Ok(Step::Follow(watch))
    }

    async fn resume(&mut self) -> Result<Step> {
        if self.fruitless.gives_up() {
            return Ok(Step::List);
        }
        let selection = self.pushdown().await?.selection;
        match is_continuous(self.kind.api(), &selection, &self.resource_version).await? {
            true => self.open().await,
            false => Ok(Step::List),
        }
    }

    async fn follow(&mut self, mut watch: Box<Watch>) -> Result<Step> {
        let (opened, from) = (Instant::now(), self.resource_version.clone());
        let ended = self.apply_events(&mut watch).await;
        self.fruitless
            .note(opened, self.resource_version != from, &ended);
        if opened.elapsed() >= HEALTHY_WATCH {
            self.backoff.reset();
        } else if ended.is_ok() {
            sleep(self.backoff.next_delay()).await;
        }
        ended.map(|()| Step::Resume)
    }

    async fn apply_events(&mut self, watch: &mut Watch) -> Result<()> {
        let rest = self.clause.for_server().rest.into();
        while let Some(event) = watch.next().await? {
            self.kind.activity.note_contact();
            match event {
                WatchEvent::Added(encoded) | WatchEvent::Modified(encoded) => {
                    self.apply(encoded, false, &rest).await?;
                }
                WatchEvent::Deleted(encoded) => self.apply(encoded, true, &rest).await?,
                WatchEvent::Bookmark {
                    resource_version, ..
                } => {
                    let revision = Revision::parse(&resource_version);
                    self.kind.mutate_for(&self.lane, |state| {
                        state.advance(&self.lane, revision, None)
                    });
                    self.resource_version = resource_version;
                }
            }
            // A busy watch is always ready, and would keep other tasks off this thread.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn apply(&mut self, encoded: Encoded<'_>, is_deleted: bool, rest: &Filter) -> Result<()> {
        let (kind, lane) = (&self.kind, &self.lane);
        let object = if is_deleted {
            kind.packer.wrap(encoded)?
        } else {
            kind.packer.pack(encoded)?
        };
        let (key, revision) = (Range::of(&object), object.revision());
        kind.activity.note_format(encoded.format);
        let is_disputed = kind.mutate_for(lane, |state| {
            let probe = state.probe(&object).packed_from(Some(encoded));
            let stays = !is_deleted && probe.matches(rest).unwrap_or(true);
            if kind.is_old_news(state, key, revision, is_deleted) {
                // Only the lane's position moves.
            } else if stays {
                state.observe(&object, Some(encoded));
            } else if kind.is_union() && state.watched(key).is_some() {
                return true;
            } else {
                let reason = match (
                    is_deleted,
                    rest.clauses() == std::slice::from_ref(&self.clause),
                ) {
                    (false, _) => Removal::Left,
                    (true, true) => Removal::Deleted,
                    (true, false) => Removal::Unknown,
                };
                state.observe_removal(
                    key,
                    &Farewell {
                        reason,
                        final_state: Some(object.clone()),
                    },
                );
            }
            state.advance(lane, revision, Some(key));
            false
        });
        if is_disputed == Some(true) {
            Box::pin(kind.arbitrate(lane, key, Some(&object))).await?;
            kind.mutate_for(lane, |state| state.advance(lane, revision, Some(key)));
        }
        object
            .resource_version()
            .clone_into(&mut self.resource_version);
        Ok(())
    }
}

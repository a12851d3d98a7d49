//! Following the answer of a query as it changes.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures::Stream;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use trimtab_query::{Filter, Kind, Query};
use trimtab_store::{Kept, Metadata, Object};

use super::{ListenerId, Sink, inbox::Inbox};
use crate::{
    Error, Result,
    api::Backoff,
    cache::{Cache, Event, KindCache, Range, Want, feeds::Readiness, state::State},
};

/// Refuses a view that needs fields which are not kept.
pub(crate) type ViewCheck = fn(&Kept, &Kind) -> Result<(), trimtab_store::Error>;

/// The changes to the answer of one query: first what exists, then [`Event::Synced`], then each
/// change. From [`Objects::subscribe`](crate::Objects::subscribe).
///
/// It starts at the first [`next`](Self::next) and never ends. A subscriber that falls behind
/// holds nobody up: its changes are merged per object.
#[must_use]
pub struct Subscription<K = Metadata> {
    cache: Cache,
    request: Request,
    resync: Option<(Duration, Instant)>,
    link: Link,
    backoff: Backoff,
    view: PhantomData<fn() -> K>,
}

#[derive(Clone)]
struct Request {
    kind: Kind,
    query: Query,
    check_view: ViewCheck,
    within_scope: bool,
}

enum Link {
    Detached {
        retry_at: Instant,
    },
    /// A task, because a future left here by a cancelled `next` would keep holding the locks of
    /// discovery and schemas, for which other reads wait.
    Attaching(AbortOnDropHandle<Result<Attached>>),
    Attached(Attached),
}

pub(in crate::cache) struct Attached {
    kind: Arc<KindCache>,
    listener: ListenerId,
    filter: Filter,
    inbox: Arc<Inbox>,
}

/// The cache's side of a subscription.
pub(in crate::cache) struct Subscriber {
    ranges: Vec<Range>,
    inbox: Arc<Inbox>,
    /// Whether it is content with the part of its ranges that is cached.
    within_scope: bool,
    is_outside: bool,
    is_synced: bool,
    /// When the trouble began that the subscriber was last told of.
    told_of: Option<Instant>,
}

impl<K> Subscription<K> {
    pub(crate) fn new(cache: Cache, kind: Kind, query: Query, check_view: ViewCheck) -> Self {
        Self {
            request: Request {
                kind,
                query,
                check_view,
                within_scope: false,
            },
            resync: None,
            link: Link::Detached {
                retry_at: Instant::now(),
            },
            backoff: cache.options().backoff.clone(),
            cache,
            view: PhantomData,
        }
    }

    /// Follows the part of the query that lies in the kind's [`Scope`](crate::Scope) and the
    /// cache's namespaces, as they change. Without this, a wider query is an error.
    pub fn within_scope(mut self) -> Self {
        self.request.within_scope = true;
        self
    }

    /// Repeats every matching object as [`Event::Resynced`], about once per `period`.
    pub fn resync_every(mut self, period: Duration) -> Self {
        self.resync = Some((period, next_resync(period)));
        self
    }

    /// The next event. Cancelling this future loses none.
    ///
    /// An error says that events are held up, for instance by missing rights or a CRD that is
    /// not installed. The subscription keeps trying, and makes up for the gap: call again.
    pub async fn next(&mut self) -> Result<Event<K>> {
        // A long replay must not keep other tasks off this thread.
        tokio::task::coop::consume_budget().await;
        loop {
            match &mut self.link {
                Link::Detached { retry_at } => {
                    sleep_until(*retry_at).await;
                    let attaching = attach(self.cache.clone(), self.request.clone());
                    self.link = Link::Attaching(AbortOnDropHandle::new(
                        self.cache.runtime().spawn(attaching),
                    ));
                }
                Link::Attaching(attaching) => match attaching.await.unwrap_or_else(|_| {
                    Err(Error::invalid(
                        &self.request.kind,
                        "the client's runtime has shut down",
                    ))
                }) {
                    Ok(attached) => self.link = Link::Attached(attached),
                    Err(error) => {
                        let retry_at = Instant::now() + self.backoff.next_delay();
                        self.link = Link::Detached { retry_at };
                        return Err(error);
                    }
                },
                Link::Attached(attached) => {
                    if let Some((period, at)) = &mut self.resync
                        && *at <= Instant::now()
                    {
                        attached.kind.index_for_replay(&attached.filter).await;
                        *at = next_resync(*period);
                        attached.replay(&attached.kind.state.read(), Event::Resynced);
                    }
                    if let Some(event) = attached.try_next() {
                        return event.map(Event::into_view);
                    }
                    match self.resync {
                        Some((_, at)) => {
                            drop(tokio::time::timeout_at(at, attached.inbox.filled()).await)
                        }
                        None => attached.inbox.filled().await,
                    }
                }
            }
        }
    }

    /// The results of [`next`](Self::next), as an endless stream.
    pub fn into_stream(self) -> impl Stream<Item = Result<Event<K>>> + Send {
        futures::stream::unfold(self, async |mut this| Some((this.next().await, this)))
    }
}

/// Jittered, so that subscribers which started together do not resync together.
pub(crate) fn next_resync(period: Duration) -> Instant {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Instant::now()
        + period
            .clamp(Duration::from_millis(1), YEAR)
            .mul_f64(0.9 + fastrand::f64() / 5.0)
}

async fn attach(cache: Cache, request: Request) -> Result<Attached> {
    let kind = cache.open(&request.kind, None).await?;
    let filter = kind
        .resolve(|dialect| request.query.resolve(dialect))
        .await?;
    kind.check_kept(request.check_view, Want::Filter(&filter))?;
    kind.index_for_replay(&filter).await;
    Attached::new(&kind, filter, request.within_scope)
}

impl Attached {
    pub(in crate::cache) fn new(
        kind: &Arc<KindCache>,
        filter: Filter,
        within_scope: bool,
    ) -> Result<Self> {
        kind.mutate(|state| {
            if !within_scope {
                kind.check_within_scope(state, Want::Filter(&filter))?;
            }
            let inbox = Arc::<Inbox>::default();
            let sink = Sink::Subscriber(inbox.clone());
            let listener = kind.listeners.lock().add(Want::Filter(&filter), sink);
            let ranges = kind
                .ranges_of(Want::Filter(&filter))
                .iter()
                .map(|r| r.owned())
                .collect();
            let mut subscriber = Subscriber {
                ranges,
                inbox: inbox.clone(),
                within_scope,
                is_outside: false,
                is_synced: false,
                told_of: None,
            };
            let attached = Self {
                kind: kind.clone(),
                listener,
                filter,
                inbox,
            };
            attached.replay(state, Event::Added);
            kind.serve(state, &mut subscriber);
            state.subscribers.insert(listener, subscriber);
            Ok(attached)
        })
    }

    pub(in crate::cache) fn try_next(&self) -> Option<Result<Event>> {
        self.inbox.try_take()
    }

    fn replay(&self, state: &State, event: fn(Object) -> Event) {
        let (matching, untested) = state
            .watched_by_index(&self.filter)
            .unwrap_or_else(|| (Vec::new(), self.watched_in_range(state)));
        matching
            .into_iter()
            .for_each(|it| self.inbox.push(event(it)));
        for object in untested {
            let matches = state.probe(&object).matches(&self.filter);
            match matches {
                Ok(true) => self.inbox.push(event(object)),
                Ok(false) => {}
                Err(error) => self.inbox.fail(error.into()),
            }
        }
    }

    fn watched_in_range(&self, state: &State) -> Vec<Object> {
        let mut ranges = self.kind.ranges_of(Want::Filter(&self.filter));
        ranges.sort_unstable();
        ranges.dedup();
        let is_widest = |range: &Range<&str>| {
            range
                .enclosing()
                .all(|around| around == *range || ranges.binary_search(&around).is_err())
        };
        let widest = ranges.iter().filter(|range| is_widest(range));
        widest.flat_map(|range| state.watched_in(*range)).collect()
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.kind.mutate(|state| {
            // In one step with the subscriber, because the next listener gets the same id.
            self.kind.listeners.lock().remove(self.listener);
            let gone = state.subscribers.remove(&self.listener);
            for range in gone.into_iter().flat_map(|gone| gone.ranges) {
                self.kind.drop_idle_feeds(state, range.as_ref());
            }
        });
    }
}

impl KindCache {
    /// Starts the feeds that subscribers need, and tells them how those are doing.
    pub(in crate::cache) fn serve_subscribers(self: &Arc<Self>, state: &mut State) {
        let mut subscribers = std::mem::take(&mut state.subscribers);
        for subscriber in subscribers.values_mut() {
            self.serve(state, subscriber);
        }
        state.subscribers = subscribers;
    }

    fn serve(self: &Arc<Self>, state: &mut State, subscriber: &mut Subscriber) {
        let namespaces = state.namespaces.clone();
        let outside = (subscriber.ranges.iter().map(Range::as_ref))
            .find(|&range| !subscriber.within_scope && state.is_outside(range));
        let was_outside = std::mem::replace(&mut subscriber.is_outside, outside.is_some());
        if let Some(range) = outside.filter(|_| !was_outside) {
            subscriber.inbox.fail(self.outside_scope(range));
        }
        let (mut is_ready, mut trouble) = (outside.is_none(), None);
        for range in &subscriber.ranges {
            for range in Self::clip(namespaces.as_deref(), range.as_ref()) {
                let Some(feed) = self.feed_for(state, range) else {
                    continue;
                };
                is_ready &= matches!(feed.readiness(), Readiness::Ready);
                let news = feed
                    .trouble()
                    .filter(|it| it.is_lasting && Some(it.since) > subscriber.told_of);
                trouble = news.map(|it| (it.since, it.error.clone())).or(trouble);
            }
        }
        if let Some((since, error)) = trouble {
            subscriber.told_of = Some(since);
            subscriber.inbox.fail(error);
        }
        if is_ready && !std::mem::replace(&mut subscriber.is_synced, true) {
            subscriber.inbox.push(Event::Synced);
        }
    }
}

//! Following one kind for a controller.

pub(super) mod mapping;
pub(super) mod places;
pub(super) mod reconciled;

use std::sync::Arc;

use trimtab_query::{Filter, Kind, Query};
use trimtab_store::{Kept, Object, View};

use super::{
    Cause, Change, Key, Predicate, Rights,
    builder::{Work, predicate::Test},
    engine::Engine,
    finalizer::strays::Strays,
    schedule::echoes::{Mark, Signal},
};
use crate::{
    Error,
    cache::{Event, KindCache, Removal, Subscription, ViewCheck},
};

/// Which objects to follow, and which of their changes count.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) kind: Kind,
    pub(super) query: Query,
    pub(super) predicate: Option<Predicate>,
    pub(super) is_optional: bool,
    /// What following takes, if a Rust type tells the resource.
    pub(super) rights: Option<Box<Rights>>,
    check_view: ViewCheck,
}

impl Source {
    pub(super) fn new<K: View>(kind: Kind) -> Self {
        Self {
            kind,
            query: Query::new(),
            predicate: None,
            is_optional: false,
            rights: None,
            check_view: Kept::check_view::<K>,
        }
    }

    fn subscribe(&self, engine: &Engine, query: Query) -> Subscription {
        let cache = engine.client.cache().clone();
        Subscription::new(cache, self.kind.clone(), query, self.check_view).within_scope()
    }

    pub(super) fn narrow(&mut self, query: Query) {
        self.query = std::mem::take(&mut self.query).and(query);
    }

    pub(super) fn filter(&mut self, predicate: Predicate) {
        self.predicate = Some(match self.predicate.take() {
            Some(earlier) => earlier.and(predicate),
            None => predicate,
        });
    }
}

pub(super) struct Follower {
    engine: Arc<Engine>,
    source: Source,
    number: usize,
    events: Subscription,
    test: Option<Test>,
    is_synced: bool,
    last_removed: Option<Key>,
}

/// One change, and whether the predicates let it through.
pub(super) struct Observed {
    pub(super) old: Option<Object>,
    /// For a removal, the last state.
    pub(super) latest: Object,
    pub(super) removal: Option<Removal>,
    pub(super) counts: bool,
    pub(super) is_initial: bool,
}

impl Observed {
    pub(super) fn begins_deletion(&self) -> bool {
        self.latest.is_terminating() && !self.old.as_ref().is_some_and(Object::is_terminating)
    }

    pub(super) fn signal(&self, cause: Cause) -> Signal {
        let latest = &self.latest;
        let is_raised = |old: &Object| old.generation() != latest.generation();
        let mark = match self.removal {
            _ if self.is_initial => return Cause::Start.into(),
            Some(Removal::Deleted | Removal::Unknown) => Mark::removal(latest.uid()),
            _ => Mark::change(latest, self.old.as_ref().is_some_and(is_raised)),
        };
        Signal::about(cause, latest.clone(), mark)
    }
}

impl Follower {
    pub(super) fn new(engine: &Arc<Engine>, source: Source, number: usize) -> Self {
        if !source.is_optional {
            let loading = (number, source.kind.to_string());
            engine.health.lock().loading.push(loading);
        }
        Self {
            engine: engine.clone(),
            events: source.subscribe(engine, source.query.clone()),
            source,
            number,
            test: None,
            is_synced: false,
            last_removed: None,
        }
    }

    /// Checks the predicates against the kind, for as long as that takes.
    pub(super) async fn prepare(&mut self) {
        let cache = self.engine.client.cache().clone();
        let mut backoff = cache.options().backoff.clone();
        while let Some(predicate) = self
            .source
            .predicate
            .as_ref()
            .filter(|_| self.test.is_none())
        {
            match Test::new(predicate, &cache, &self.source.kind).await {
                Ok(test) => self.test = Some(test),
                Err(error) => {
                    self.report(&error);
                    tokio::time::sleep(backoff.next_delay()).await;
                }
            }
        }
    }

    /// Also follows the objects that have the controller's finalizer and do not match. It must come
    /// before the first [`next`](Self::next).
    pub(super) async fn include_strays(&mut self) -> Option<Strays> {
        if self.engine.spec.finalizers.is_empty() {
            return None;
        }
        let (kind, filter) = self.resolve_reconciled().await?;
        let strays = Strays::new(&self.engine, &self.source, kind, filter)?;
        let query = self.source.query.clone().or(strays.query(&self.engine));
        self.events = self.source.subscribe(&self.engine, query);
        Some(strays)
    }

    /// Follows children only in the namespaces of the reconciled objects, since an owner reference
    /// reaches no further. It must come before the first [`next`](Self::next).
    pub(super) async fn keep_to_owners(&mut self) {
        let owners = self.resolve_reconciled().await;
        if let Some((_, filter)) = owners.filter(|(kind, _)| kind.resource().namespaced) {
            let query = places::namespaces_of(&filter).and(self.source.query.clone());
            self.events = self.source.subscribe(&self.engine, query);
        }
    }

    /// The reconciled kind and the controller's query on it, for as long as that takes. `None` if
    /// it has no query.
    async fn resolve_reconciled(&mut self) -> Option<(Arc<KindCache>, Filter)> {
        let engine = self.engine.clone();
        let source = match &engine.work {
            Work::Objects(source, _) if !source.query.is_everything() => source,
            _ => return None,
        };
        let cache = engine.client.cache();
        let mut backoff = cache.options().backoff.clone();
        loop {
            let resolved = async {
                let kind = cache.open(&source.kind, None).await?;
                let filter = kind
                    .resolve(|dialect| source.query.resolve(dialect))
                    .await?;
                Ok((kind, filter))
            };
            match resolved.await {
                Ok(resolved) => return Some(resolved),
                Err(error) => self.report(&error),
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }

    /// Cancelling this loses nothing.
    pub(super) async fn next(&mut self) -> Observed {
        loop {
            let (old, latest, removal) = match self.events.next().await {
                Ok(Event::Added(new) | Event::Resynced(new)) => (None, new, None),
                Ok(Event::Changed { old, new }) => (Some(old), new, None),
                Ok(Event::Removed { last, reason, .. }) => (None, last, Some(reason)),
                Ok(Event::Synced) => {
                    self.is_synced = true;
                    let mut health = self.engine.health.lock();
                    health.loading.retain(|(number, _)| *number != self.number);
                    self.engine.calmed.notify_waiters();
                    continue;
                }
                Err(error) => {
                    self.report(&error);
                    continue;
                }
            };
            let change = match removal {
                Some(_) => Change::Removed(&latest),
                None => old
                    .as_ref()
                    .map_or(Change::Added(&latest), |old| Change::Changed {
                        old,
                        new: &latest,
                    }),
            };
            return Observed {
                counts: self.counts(change),
                is_initial: !self.is_synced && matches!(change, Change::Added(_)),
                old,
                latest,
                removal,
            };
        }
    }

    pub(super) fn counts(&mut self, change: Change<'_>) -> bool {
        let Some(test) = &self.test else {
            return true;
        };
        let passes = test.passes(change).unwrap_or_else(|failure| {
            let object = change.object();
            self.engine
                .report(format!("the predicate for {object:?}: {failure}"));
            true
        });
        let removed = self.last_removed.take();
        let cannot_be_hidden = match change {
            Change::Added(new) => {
                new.is_terminating() || removed.is_some_and(|key| key.path() == new.key())
            }
            Change::Changed { old, new } => new.is_terminating() && !old.is_terminating(),
            Change::Removed(last) => {
                self.last_removed = Some(last.into());
                true
            }
        };
        passes || cannot_be_hidden
    }

    fn report(&self, error: &Error) {
        let (name, kind) = (&self.engine.spec.name, &self.source.kind);
        if self.source.is_optional && error.is_no_such_kind() {
            return tracing::debug!(controller = %name, %kind, "an optional kind is not installed");
        }
        let trouble = format!("cannot follow {kind}: {error}");
        let mut health = self.engine.health.lock();
        match error.is_no_such_kind() {
            true => health.undefined.insert(self.number),
            false => health.undefined.remove(&self.number),
        };
        for (number, state) in &mut health.loading {
            if *number == self.number {
                state.clone_from(&trouble);
            }
        }
        drop(health);
        self.engine.report(trouble);
    }
}

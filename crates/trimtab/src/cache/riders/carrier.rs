//! One metadata watch per namespace, which tells its riders when their objects change.

use std::sync::Arc;

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use trimtab_query::Clause;
use trimtab_store::Revision;

use crate::{
    Error, Result,
    api::{Selection, WatchEvent, WatchFrom},
    cache::{
        KindCache, Pushdown, Range,
        feeds::{Drive, Lane, health::is_refusal},
        reflector::resumption::{Fruitless, HEALTHY_WATCH, has_lost_version, is_continuous},
        state::State,
    },
};

pub(super) struct Carrier {
    pub(super) phase: Phase,
    /// Riders have been told of every change up to here.
    pub(super) position: Option<Revision>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub(super) enum Phase {
    Starting,
    Running,
    Broken(Error),
    /// Rights may be there for single names only, so each has its own watch until that changes.
    Refused,
}

impl KindCache {
    pub(super) fn start_carrier(self: &Arc<Self>, namespace: &str) -> Carrier {
        Carrier {
            phase: Phase::Starting,
            position: None,
            _task: self.spawn(self.clone().run_carrier(namespace.into())),
        }
    }

    async fn run_carrier(self: Arc<Self>, namespace: Box<str>) {
        let range = Range::Namespace(&*namespace);
        let mut selection = Pushdown::new(self.resource(), range, &Clause::everything()).selection;
        selection.metadata_only = true;
        let mut backoff = self.options().backoff.clone();
        let (mut reached, mut fruitless) = (None, Fruitless::default());
        loop {
            let opened = Instant::now();
            // Only a watch that opens sets it again: after an outage the carrier starts over.
            let from = reached.take().filter(|_| !fruitless.gives_up());
            let ended = self
                .follow_carrier(&namespace, &selection, from.as_deref(), &mut reached)
                .await;
            fruitless.note(opened, from.is_some() && reached != from, &ended);
            if reached.is_some() && opened.elapsed() >= HEALTHY_WATCH {
                backoff.reset();
            }
            let Err(error) = ended else {
                sleep(backoff.next_delay().saturating_sub(opened.elapsed())).await;
                continue;
            };
            if has_lost_version(&error) {
                reached = None;
            }
            let is_refused = is_refusal(&error)
                || (self.state.read().carriers.0.get(&namespace))
                    .is_some_and(|carrier| matches!(carrier.phase, Phase::Refused));
            if is_refused {
                reached = None;
                self.set_phase(&namespace, Phase::Refused, None);
                sleep(self.options().poll_interval).await;
            } else {
                self.set_phase(&namespace, Phase::Broken(error), None);
                sleep(backoff.next_delay()).await;
            }
        }
    }

    async fn follow_carrier(
        self: &Arc<Self>,
        namespace: &str,
        selection: &Selection,
        resume_from: Option<&str>,
        reached: &mut Option<String>,
    ) -> Result<()> {
        let resumed = match resume_from {
            Some(version) if is_continuous(self.api(), selection, version).await? => {
                Some(version.to_owned())
            }
            _ => None,
        };
        let from = match &resumed {
            Some(version) => version.clone(),
            None => self.api().current_version(selection).await?,
        };
        let mut watch = self
            .api()
            .watch(selection, WatchFrom::After(from.clone()))
            .await?;
        self.set_phase(
            namespace,
            Phase::Running,
            resumed.is_none().then(|| Revision::parse(&from)),
        );
        let version = reached.insert(from);
        while let Some(event) = watch.next().await? {
            self.activity.note_contact();
            let (encoded, is_deleted) = match event {
                WatchEvent::Added(encoded) | WatchEvent::Modified(encoded) => (encoded, false),
                WatchEvent::Deleted(encoded) => (encoded, true),
                WatchEvent::Bookmark {
                    resource_version, ..
                } => {
                    *version = resource_version;
                    continue;
                }
            };
            let header = encoded
                .header()
                .map_err(|error| Error::invalid(self.kind(), error.to_string()))?;
            (*header.resource_version).clone_into(version);
            let key = Range::Name(namespace, &*header.name);
            self.mutate(|state| self.pass_on(state, key, Revision::parse(version), is_deleted));
        }
        Ok(())
    }

    fn pass_on(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        revision: Option<Revision>,
        is_deleted: bool,
    ) {
        let Range::Name(namespace, _) = key else {
            return;
        };
        let Some(carrier) = state.carriers.0.get_mut(namespace) else {
            return;
        };
        carrier.position = revision;
        let Some(Lane {
            drive: Drive::Rider { fetching, .. },
            ..
        }) = state.feeds.only_lane(key)
        else {
            return;
        };
        let is_idle = fetching.is_none();
        if self.is_old_news(state, key, revision, is_deleted) {
            return;
        }
        // The echo of an own write needs no fetch: its reply was the object.
        let own = state.shown(key).filter(|own| {
            is_idle && !is_deleted && revision.is_some() && own.revision() == revision
        });
        match own.and_then(|own| self.packer.pack(own.expand().ok()?.encoded()).ok()) {
            Some(object) => {
                state.observe(&object, None);
                state
                    .feeds
                    .only_lane(key)
                    .into_iter()
                    .for_each(|lane| lane.position = revision);
            }
            None => self.mark_outdated(state, key),
        }
    }

    /// `restarted_at` is the revision from which the carrier has started over, missing changes.
    fn set_phase(
        self: &Arc<Self>,
        namespace: &str,
        phase: Phase,
        restarted_at: Option<Option<Revision>>,
    ) {
        self.mutate(|state| {
            let Some(carrier) = state.carriers.0.get_mut(namespace) else {
                return;
            };
            carrier.phase = phase.clone();
            carrier.position = restarted_at.unwrap_or(carrier.position);
            for id in state.feeds.names_in(namespace) {
                let key = id.range.as_ref();
                let is_rider = state
                    .feeds
                    .only_lane(key)
                    .is_some_and(|lane| matches!(lane.drive, Drive::Rider { .. }));
                match &phase {
                    Phase::Running if restarted_at.is_some() => {
                        self.redrive(state, key, |_, _| {
                            Some(Drive::Rider {
                                outdated: true,
                                fetching: None,
                            })
                        });
                    }
                    Phase::Running if is_rider => self.report_health(state, &id, None),
                    Phase::Broken(error) if is_rider => self.report_trouble(state, &id, error),
                    Phase::Refused => self.alight(state, key),
                    _ => continue,
                }
                if matches!(phase, Phase::Running) {
                    self.fetch_if_outdated(state, key);
                }
            }
        });
    }
}

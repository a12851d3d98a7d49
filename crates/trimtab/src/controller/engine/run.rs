//! One run of one key.

use std::sync::{Arc, OnceLock, Weak, atomic::AtomicBool};

use parking_lot::Mutex;
use trimtab_store::{Object, Probe, Store};

use super::{Engine, history::LISTED};
use crate::{
    Client, Result,
    cache::{Purpose, Range, Reader, Reads, Tracking, Wake, Want},
    client::Written,
    controller::{
        Action, BoxError, Cause, Context, Gone, Key, Trigger,
        builder::Work,
        finalizer,
        key::fingerprint,
        schedule::echoes::{Mark, Signal},
        source::Source,
    },
};

/// The client and the record of reads are made on first use: a run that needs neither pays nothing.
pub(in crate::controller) struct Run {
    pub(in crate::controller) engine: Arc<Engine>,
    pub(in crate::controller) key: Key,
    pub(in crate::controller) triggers: Vec<Trigger>,
    /// How many own writes in a row led to this run.
    pub(super) depth: u16,
    pub(in crate::controller) fenced: Client,
    pub(super) is_tracked: bool,
    pub(super) client: OnceLock<(Client, Arc<Mutex<Vec<String>>>)>,
    pub(super) reads: OnceLock<Arc<Reads>>,
    /// Whether this run has made sure of the witness that labelled children need.
    pub(in crate::controller) has_witness: AtomicBool,
}

impl Run {
    pub(in crate::controller) fn new(engine: &Arc<Engine>, fenced: &Client, key: Key) -> Self {
        Self {
            engine: engine.clone(),
            key,
            triggers: Vec::new(),
            depth: 0,
            fenced: fenced.clone(),
            is_tracked: false,
            client: OnceLock::new(),
            reads: OnceLock::new(),
            has_witness: AtomicBool::new(false),
        }
    }

    pub(in crate::controller) fn reads(&self) -> &Arc<Reads> {
        self.reads.get_or_init(|| {
            Reads::new(Arc::new(Rerun {
                engine: Arc::downgrade(&self.engine),
                key: self.key.clone(),
            }))
        })
    }

    pub(in crate::controller) fn track(&self, client: &Client, purpose: Purpose) -> Client {
        if !self.is_tracked {
            return client.clone();
        }
        let reads = self.reads().clone();
        client.tracked(Tracking { reads, purpose })
    }

    pub(in crate::controller) fn client(&self) -> &Client {
        let (client, _) = self.client.get_or_init(|| {
            let writes = Arc::<Mutex<Vec<String>>>::default();
            let (engine, key) = (Arc::downgrade(&self.engine), self.key.clone());
            let causes: Vec<_> = self.triggers.iter().map(|it| it.mark).collect();
            let log = writes.clone();
            let observer = move |written: &Written<'_>| {
                if let Some(engine) = engine.upgrade() {
                    engine.expect(written, &key, &causes);
                }
                let mut log = log.lock();
                if log.len() < LISTED {
                    log.push(describe(written));
                }
            };
            let client = self.track(&self.fenced, Purpose::Answer);
            let client = client.observing_writes(Arc::new(observer));
            match self.key.namespace() {
                "" => (client, writes),
                namespace => (client.default_namespace(namespace), writes),
            }
        });
        client
    }

    pub(in crate::controller) fn writes(&self) -> Vec<String> {
        let log = self.client.get().map(|(_, log)| log);
        log.map(|log| std::mem::take(&mut *log.lock()))
            .unwrap_or_default()
    }

    /// `None` if there was nothing to reconcile.
    pub(super) async fn execute(
        self: &Arc<Self>,
        gone: Option<Gone>,
        incarnation: u64,
    ) -> Result<Option<Action>, BoxError> {
        let spec = &self.engine.spec;
        let reply = match (gone.zip(spec.on_gone.as_ref()), &self.engine.work) {
            (Some((gone, on_gone)), _) => on_gone(gone, Context::new(self, None)),
            (_, Work::Keys(reconcile)) => reconcile(self.key.clone(), Context::new(self, None)),
            (_, Work::Objects(source, reconcile)) => {
                let found = self.fetch(source).await?;
                // A successor waits for its own event, which follows its predecessor's removal.
                let found = found.filter(|(it, _)| fingerprint(it.uid()) == incarnation);
                let Some((object, matches)) = found else {
                    return Ok(None);
                };
                if !matches {
                    return Box::pin(finalizer::release(self, object)).await;
                }
                if !spec.finalizers.is_empty() {
                    return Box::pin(finalizer::around(self, object, reconcile))
                        .await
                        .map(Some);
                }
                let context = Context::new(self, Some(&object));
                reconcile(object, context)
            }
        };
        reply.await.map(Some)
    }

    /// The object as it is now, own writes included, and whether it still matches.
    async fn fetch(&self, source: &Source) -> Result<Option<(Object, bool)>> {
        let cache = self.fenced.cache();
        let kind = match cache.by_kind(&source.kind) {
            Some(kind) => kind,
            None => Box::pin(cache.open(&source.kind, None)).await?,
        };
        let (namespace, name) = (self.key.namespace(), self.key.name());
        let want = Want::Range(Range::Name(namespace, name));
        let answer = |store: &Store| Ok(store.get(namespace, name).cloned());
        let mut found = kind.read(want, None, answer).await;
        if found.is_err() {
            // Recorded, so that the watch's recovery cuts the backoff short.
            let (reads, purpose) = (self.reads().clone(), Purpose::Answer);
            found = Box::pin(kind.read(want, Some(&Tracking { reads, purpose }), answer)).await;
        }
        match found? {
            Some(object) if !source.query.is_everything() => {
                let filter = kind
                    .resolve(|dialect| source.query.resolve(dialect))
                    .await?;
                let matches = Probe::new(&object, &kind.functions()).matches(&filter)?;
                Ok(Some((object, matches)))
            }
            found => Ok(found.map(|object| (object, true))),
        }
    }
}

fn describe(written: &Written<'_>) -> String {
    let verb = format!("{:?}", written.verb).to_lowercase();
    let object = Key::new(written.namespace, written.name);
    let part = written.subresource.map(|part| format!(" ({part})"));
    format!(
        "{verb} {} {object}{}",
        written.kind.kind,
        part.unwrap_or_default()
    )
}

/// Turns a change to what a key read into a run of that key.
struct Rerun {
    engine: Weak<Engine>,
    key: Key,
}

impl Reader for Rerun {
    fn wake(&self, wake: Wake) {
        let Some(engine) = self.engine.upgrade() else {
            return;
        };
        let signal = match wake {
            Wake::Scope { kind } => {
                tracing::trace!(key = %self.key, %kind, "a watch behind a read changed state");
                Cause::Cache.into()
            }
            // The predicates decide about the reconciled object, but not about its namesake in
            // another cluster.
            Wake::Changed { object, .. }
                if object.key() == self.key.path()
                    && engine.reconciles(object.kind())
                    && engine.schedule.lock().has_enrolled(&self.key, &object) =>
            {
                return;
            }
            Wake::Changed {
                object,
                removed,
                purpose,
            } => {
                let mark = match removed {
                    true => Mark::removal(object.uid()),
                    false => Mark::change(&object, false),
                };
                Signal {
                    // A child that the run itself deleted has to be applied again.
                    is_drift: purpose == Purpose::Drift && !removed,
                    ..Signal::about(Cause::Read, object, mark)
                }
            }
        };
        engine.signal(&self.key, signal);
    }
}

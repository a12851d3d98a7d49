//! Recording Events about objects, in the background.

mod series;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval},
};
use trimtab_query::Kind;
use trimtab_store::Object;

use self::series::{Notice, Series, Table, UPDATE_EVERY};
use super::{Context, text};
use crate::{Client, Result, client::Patch};

/// Occurrences that may wait to be written. Further ones are dropped.
const QUEUED: usize = 4096;
const AT_ONCE: usize = 4;
const NOTE_BYTES: usize = 1024;
const WORD_BYTES: usize = 128;

/// Whether an Event reports trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// Things are going as they should.
    Normal,
    /// Something may need a person's attention.
    Warning,
}

struct Recorder(mpsc::Sender<(Notice, Client)>);

impl Context {
    /// Records an Event about the reconciled object, for a `reason` in CamelCase.
    ///
    /// It returns at once and cannot fail. Repeats are counted in one Event; what cannot be
    /// written, or exceeds the object's allowance, is dropped. The note is cut to 1 KiB.
    pub fn event(&self, reason: &str, note: impl ToString) {
        self.record(EventType::Normal, reason, &note.to_string());
    }

    /// As [`event`](Self::event), for trouble.
    pub fn warning(&self, reason: &str, note: impl ToString) {
        self.record(EventType::Warning, reason, &note.to_string());
    }

    fn record(&self, type_: EventType, reason: &str, note: &str) {
        match self.object() {
            Some(object) => self.event_about(object, type_, reason, note),
            None => tracing::warn!(
                reason,
                "there is no object for this event; use `event_about`"
            ),
        }
    }

    /// As [`event`](Self::event), about any object.
    pub fn event_about<K>(&self, object: &Object<K>, type_: EventType, reason: &str, note: &str) {
        let notice = Notice {
            kind: object.kind().clone(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            uid: object.uid().into(),
            type_: match type_ {
                EventType::Normal => "Normal",
                EventType::Warning => "Warning",
            },
            reason: text::cut(reason, WORD_BYTES).into(),
            note: text::cut(note, NOTE_BYTES).into(),
        };
        let recorder = self.shared(|| {
            let (sender, receiver) = mpsc::channel(QUEUED);
            let writer = Writer::new(self.controller_name());
            self.cache().runtime().spawn(writer.run(receiver));
            Recorder(sender)
        });
        if recorder
            .0
            .try_send((notice, self.run.fenced.clone()))
            .is_err()
        {
            tracing::debug!(reason, "an event is dropped, because too many are waiting");
        }
    }
}

struct Writer {
    controller: String,
    instance: String,
}

impl Writer {
    fn new(controller: &str) -> Self {
        let controller = text::label_name(controller);
        let host = std::env::var("HOSTNAME").ok().filter(|it| !it.is_empty());
        Self {
            instance: text::cut(host.as_ref().unwrap_or(&controller), WORD_BYTES).into(),
            controller,
        }
    }

    /// Ends with the controller, which holds the sender.
    async fn run(self, mut queue: mpsc::Receiver<(Notice, Client)>) {
        let (mut table, mut latest_client) = (Table::default(), None);
        let mut ticks = interval(UPDATE_EVERY / 2);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_failing = false;
        loop {
            let mut batch = Vec::new();
            let due: Vec<_> = tokio::select! {
                received = queue.recv_many(&mut batch, QUEUED) => {
                    let Some((_, client)) = batch.last().filter(|_| received > 0) else { return };
                    latest_client = Some(client.clone());
                    let record = |(notice, client)| Some((table.record(notice, Instant::now())?, client));
                    batch.into_iter().filter_map(record).collect()
                }
                _ = ticks.tick() => {
                    let due = table.due(Instant::now()).into_iter();
                    due.filter_map(|series| Some((series, latest_client.clone()?))).collect()
                }
            };
            // An Event has to be there before its count is raised.
            let (new, repeated): (Vec<_>, _) = due.into_iter().partition(|(it, _)| it.written == 0);
            for due in [new, repeated] {
                let writes = stream::iter(due).map(|(series, client)| self.write(series, client));
                let mut writes = writes.buffer_unordered(AT_ONCE).boxed();
                while let Some(written) = writes.next().await {
                    if let (Err(error), false) = (&written, is_failing) {
                        tracing::warn!(controller = self.controller, %error, "events are being dropped");
                    }
                    is_failing = written.is_err();
                }
            }
        }
    }

    async fn write(&self, series: Series, client: Client) -> Result<()> {
        let Notice {
            kind,
            namespace,
            name,
            uid,
            type_,
            reason,
            note,
        } = &*series.notice;
        let events = client
            .dynamic(Kind::new("events.k8s.io", "v1", "Event"))
            .view::<Value>();
        let home = if namespace.is_empty() {
            "default"
        } else {
            namespace
        };
        let event_name = format!("{}.{:016x}", text::label_name(name), series.id);
        let micros = |time: Timestamp| format!("{time:.6}");
        let count = (series.count > 1)
            .then(|| json!({ "count": series.count, "lastObservedTime": micros(series.last) }));
        if series.written > 0 {
            let patch = Patch::Merge(json!({ "series": count }));
            match events.patch((home, &event_name), &patch).await {
                // It has expired, or its creation failed.
                Err(error) if error.is_not_found() => {}
                patched => return patched.map(drop),
            }
        }
        let event = json!({
            "metadata": { "namespace": home, "name": event_name },
            "regarding": {
                "apiVersion": kind.api_version(), "kind": kind.kind,
                "namespace": namespace, "name": name, "uid": uid,
            },
            "type": type_, "reason": reason, "note": note, "action": "Reconcile",
            "eventTime": micros(series.first), "series": count,
            "reportingController": self.controller, "reportingInstance": self.instance,
        });
        events.create(&event).await.map(drop)
    }
}

//! One watch connection.

use std::{fmt, time::Duration};

use serde::Deserialize;
use tokio::time::Instant;
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, Format, Message};

use super::{
    Api, Call, Request, Result, Selection, formats,
    framing::{Event, EventFramer, EventType, Fault},
    options::after,
    protobuf::{self, field},
    status,
    stream::Stream,
};

/// Where a watch begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchFrom {
    /// With the first change after this resourceVersion.
    After(String),
    /// With an `Added` for each object that exists now, then a bookmark that says so. Not every
    /// server can: see [`is_streaming_unsupported`](super::Error::is_streaming_unsupported).
    InitialEvents,
}

/// What a watch reports.
pub enum WatchEvent<'a> {
    /// The object was created, or began to match the selectors.
    Added(Encoded<'a>),
    /// The object changed.
    Modified(Encoded<'a>),
    /// The object was deleted or stopped matching. This is its earlier state, at the new version.
    Deleted(Encoded<'a>),
    /// Every change up to a version has been reported.
    Bookmark {
        /// Where a later watch can resume.
        resource_version: String,
        /// The initial events are complete.
        initial_events_end: bool,
    },
}

/// The events of one connection. Resuming after its end is the caller's job.
pub struct Watch {
    api: Api,
    kind: Kind,
    stream: Stream,
    format: Format,
    framer: EventFramer,
    /// When the server should end the watch. Bookmarks are no heartbeat, so it may be quiet till then.
    timeout: Instant,
    in_initial_events: bool,
    ended: Option<Result<()>>,
}

#[doc(hidden)]
impl Api {
    /// Opens a watch, with bookmarks. It ends by itself after [`Options::watch_timeout`](super::Options::watch_timeout).
    pub async fn watch(&self, selection: &Selection, from: WatchFrom) -> Result<Watch> {
        let offered = self.message(selection);
        let accept = formats::accept(offered.is_some(), selection.metadata_only, false);
        let request = selection.request().param("allowWatchBookmarks", "true");
        self.open_watch(&selection.resource.kind, request, from, accept, offered)
            .await
    }

    pub(super) async fn open_watch(
        &self,
        kind: &Kind,
        request: Request,
        from: WatchFrom,
        accept: &'static str,
        offered: Option<Message>,
    ) -> Result<Watch> {
        let least = self
            .options()
            .watch_timeout
            .as_secs()
            .clamp(1, u32::MAX.into());
        let seconds = fastrand::u64(least..2 * least);
        let request = request
            .unqueued()
            .param("watch", "true")
            .param("timeoutSeconds", seconds.to_string());
        let request = match &from {
            WatchFrom::After(version) => request.param("resourceVersion", version),
            WatchFrom::InitialEvents => request
                .param("sendInitialEvents", "true")
                .param("resourceVersionMatch", "NotOlderThan"),
        };
        let mut exchange = request.into_exchange(accept)?;
        exchange.call.verb = "watch";
        if matches!(&from, WatchFrom::After(version) if version.is_empty()) {
            // The server would start from now, and the deletions in between would be lost.
            return Err(exchange
                .call
                .bad_request("it has no resourceVersion to start after"));
        }
        let (head, body) = exchange.streamed(self).await?.into_parts();
        let format = formats::of_reply(&head.headers, offered, &exchange.call)?;
        Ok(Watch {
            api: self.clone(),
            kind: kind.clone(),
            stream: Stream::new(exchange.call, body, self.options().silence),
            format,
            framer: EventFramer::new(format != Format::Json),
            timeout: after(Instant::now(), Duration::from_secs(seconds)),
            in_initial_events: from == WatchFrom::InitialEvents,
            ended: None,
        })
    }
}

impl Watch {
    /// The next event, or `None` when the server has ended the watch between events. Cancel-safe.
    ///
    /// An `ERROR` event, a cut frame and a dead connection are errors. Every later call gives the
    /// same error, so that no event is ever skipped.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<'_>>> {
        if self.ended.is_none() {
            self.ended = match self.advance().await {
                Ok(true) => None,
                Ok(false) => Some(Ok(())),
                Err(error) => Some(Err(error)),
            };
        }
        if let Some(end) = &self.ended {
            return end.clone().map(|()| None);
        }
        let call = &self.stream.call;
        let event = self
            .framer
            .parse(self.stream.window.piece())
            .map_err(|fault| call.bad_reply(fault));
        let event = event.and_then(|event| {
            interpret(event, self.format, call, |object| {
                self.api.check(&self.kind, self.format, object)
            })
        });
        match &event {
            Ok(WatchEvent::Bookmark {
                initial_events_end: true,
                ..
            }) => self.in_initial_events = false,
            Ok(_) => {}
            Err(error) => self.ended = Some(Err(error.clone())),
        }
        event.map(Some)
    }

    async fn advance(&mut self) -> Result<bool> {
        let stream = &mut self.stream;
        while !self
            .framer
            .advance(&mut stream.window)
            .map_err(|fault| stream.call.bad_reply(fault))?
        {
            let inside_frame = self.framer.is_inside_frame(&stream.window);
            let may_be_quiet = !inside_frame && !self.in_initial_events;
            if !stream.fill(may_be_quiet.then_some(self.timeout)).await? {
                return match inside_frame {
                    true => Err(stream.call.bad_reply(Fault::Cut)),
                    false => Ok(false),
                };
            }
        }
        Ok(true)
    }
}

fn interpret<'a>(
    Event { what, object }: Event<'a>,
    format: Format,
    call: &Call,
    check: impl Fn(&[u8]) -> Result<()>,
) -> Result<WatchEvent<'a>> {
    let checked = || {
        check(object).map(|()| Encoded {
            format,
            bytes: object,
        })
    };
    match what {
        EventType::Added => checked().map(WatchEvent::Added),
        EventType::Modified => checked().map(WatchEvent::Modified),
        EventType::Deleted => checked().map(WatchEvent::Deleted),
        EventType::Bookmark => bookmark(object, format, call),
        EventType::Error => Err(call.refused(match format {
            Format::Json => call.decode(object)?,
            Format::Protobuf(_) => status::from_protobuf(object),
        })),
    }
}

/// Reads only the metadata: the rest of a bookmark is zero values, which may be of unknown fields.
fn bookmark(object: &[u8], format: Format, call: &Call) -> Result<WatchEvent<'static>> {
    const END: &str = "k8s.io/initial-events-end";
    #[derive(Deserialize)]
    struct Bookmark {
        metadata: kube::core::ObjectMeta,
    }
    let (resource_version, initial_events_end) = match format {
        Format::Json => {
            let Bookmark { metadata } = call.decode(object)?;
            let end = metadata.annotations.unwrap_or_default().remove(END);
            (
                metadata.resource_version.unwrap_or_default(),
                end.as_deref() == Some("true"),
            )
        }
        Format::Protobuf(_) => {
            let metadata = field(object, 1).unwrap_or_default();
            let end = protobuf::repeated(metadata, 12)
                .find(|entry| field(entry, 1) == Some(END.as_bytes()));
            (
                protobuf::text(metadata, 6),
                end.and_then(|entry| field(entry, 2)) == Some(b"true"),
            )
        }
    };
    if resource_version.is_empty() {
        return Err(call.bad_reply("holds a bookmark without a resourceVersion"));
    }
    Ok(WatchEvent::Bookmark {
        resource_version,
        initial_events_end,
    })
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Watch({})", self.stream.call)
    }
}

/// Leaves the object out, which may be a Secret.
impl fmt::Debug for WatchEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added(_) => f.write_str("Added(..)"),
            Self::Modified(_) => f.write_str("Modified(..)"),
            Self::Deleted(_) => f.write_str("Deleted(..)"),
            Self::Bookmark {
                resource_version,
                initial_events_end,
            } => {
                write!(
                    f,
                    "Bookmark({resource_version}, initial_events_end: {initial_events_end})"
                )
            }
        }
    }
}

//! Receiving a reply chunk by chunk, with a deadline on silence.

use std::{pin::Pin, time::Duration};

use http_body_util::BodyExt;
use tokio::time::{Instant, Sleep, sleep};

use super::{Call, Result, framing::Window, options::after, transport::ReplyBody};

/// A stream that has been quiet for this long gives its buffer back.
const IDLE: Duration = Duration::from_secs(1);

pub(super) struct Stream {
    pub(super) call: Call,
    pub(super) window: Window,
    // The mutex is never locked. It lets lists and watches be `Sync`, which the body is not.
    body: parking_lot::Mutex<ReplyBody>,
    silence: Duration,
    /// Kept here, so that cancelling and calling again does not extend the deadline.
    waiting_since: Option<Instant>,
    /// Never later than the next thing to do. It is moved when it fires, not for every chunk.
    alarm: Pin<Box<Sleep>>,
}

impl Stream {
    pub(super) fn new(call: Call, body: ReplyBody, silence: Duration) -> Self {
        Self {
            call,
            window: Window::default(),
            body: body.into(),
            silence,
            waiting_since: None,
            alarm: Box::pin(sleep(IDLE.min(silence))),
        }
    }

    /// Puts the next chunk in the window, or gives `false` at the end of the body. Silence counts
    /// only from `quiet_until` on. Cancel-safe.
    pub(super) async fn fill(&mut self, quiet_until: Option<Instant>) -> Result<bool> {
        self.window
            .set_aside()
            .map_err(|fault| self.call.bad_reply(fault))?;
        let since = *self.waiting_since.get_or_insert_with(Instant::now);
        let dead = after(
            quiet_until.map_or(since, |until| until.max(since)),
            self.silence,
        );
        let idle = dead.min(since + IDLE);
        if self.alarm.deadline() > idle {
            self.alarm.as_mut().reset(idle);
        }
        loop {
            tokio::select! {
                biased;
                frame = self.body.get_mut().frame() => {
                    let Some(frame) = frame else { return Ok(false) };
                    if let Ok(chunk) = frame.map_err(|error| self.call.broken(&error))?.into_data() {
                        self.waiting_since = None;
                        self.window.feed(chunk);
                        return Ok(true);
                    }
                }
                () = &mut self.alarm => {
                    let now = Instant::now();
                    if now >= dead {
                        return Err(self.call.timed_out(now - since));
                    }
                    if now >= idle {
                        self.window.shrink();
                    }
                    self.alarm.as_mut().reset(if now >= idle { dead } else { idle });
                }
            }
        }
    }
}

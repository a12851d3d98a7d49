//! What a lane's failure and recovery mean for its readers.

use std::sync::atomic::Ordering::Relaxed;

use tokio::time::Instant;
use trimtab_store::Revision;

use super::{LaneId, Tick, Trouble};
use crate::{
    Error, Result, api,
    cache::{KindCache, Range, Wake, state::State},
};

impl KindCache {
    /// Records that a lane's list or watch failed.
    pub(in crate::cache) fn report_trouble(&self, state: &mut State, id: &LaneId, error: &Error) {
        let now = state.tick();
        let Some(lane) = state.feeds.lane_mut(id) else {
            return;
        };
        let range = id.range.as_ref();
        let earlier = lane.trouble.take();
        let since = earlier
            .as_ref()
            .map_or_else(Instant::now, |earlier| earlier.since);
        let is_stale = lane.listed > 0 && since.elapsed() >= self.options().stale_after;
        let is_refused = is_refusal(error);
        // One failure is routine: watches expire and connections drop.
        let is_lasting = is_refused || earlier.is_some();
        let was_reported = earlier.as_ref().is_some_and(|earlier| earlier.is_lasting);
        if is_lasting && !was_reported {
            tracing::warn!(kind = %self.kind(), scope = %range, %error, "watch is broken; retrying");
        } else {
            tracing::debug!(kind = %self.kind(), scope = %range, %error, "watch failed; retrying");
        }
        let mut lost_position = earlier.as_ref().and_then(|it| it.lost_position);
        if is_refused {
            lost_position = lane.position.map(|it| (now, it)).or(lost_position);
            // Narrower feeds may now take its keys, so it has to start over.
            (lane.listed, lane.position) = (0, None);
        }
        let fails_reads =
            is_refused || is_stale || earlier.as_ref().is_some_and(|it| it.fails_reads);
        let error = if fails_reads && !is_refused {
            self.not_synced(range, Some(error))
        } else {
            error.clone()
        };
        lane.trouble = Some(Box::new(Trouble {
            error,
            since,
            is_lasting,
            fails_reads,
            lost_position,
        }));
        state.note_feeds_changed();
        if fails_reads && !earlier.is_some_and(|earlier| earlier.fails_reads) {
            self.wake_range(state, range);
        }
    }

    /// Records that a lane is in touch with the server. `listed` is when the list began that it
    /// has just completed, and what revision that had.
    pub(in crate::cache) fn report_health(
        &self,
        state: &mut State,
        id: &LaneId,
        listed: Option<(Tick, Option<Revision>)>,
    ) {
        let Some(lane) = state.feeds.lane_mut(id) else {
            return;
        };
        let failed_reads = lane.has_failed_reads();
        lane.failed_a_read.store(false, Relaxed);
        if lane
            .trouble
            .take()
            .is_some_and(|trouble| trouble.is_lasting)
        {
            tracing::info!(kind = %self.kind(), scope = %id.range.as_ref(), "watch has recovered");
        }
        if let Some((began, revision)) = listed {
            lane.listed = began;
            state.advance(id, revision, None);
        }
        state.note_feeds_changed();
        if failed_reads {
            self.wake_range(state, id.range.as_ref());
        }
    }

    /// Fails if the watch behind any of `ranges` is broken just now.
    pub(in crate::cache) fn check_watches(&self, ranges: &[Range<&str>]) -> Result<()> {
        let state = self.state.read();
        for &range in ranges {
            let feeds = state
                .feeds
                .0
                .iter()
                .filter(|(own, _)| range.contains(own.as_ref()));
            let serving = state.feeds.serving(range);
            let mut behind = serving
                .into_iter()
                .chain(feeds.take_while(|_| serving.is_none()));
            if let Some(trouble) = behind.find_map(|(_, feed)| feed.trouble()) {
                return Err(self.not_synced(range, Some(&trouble.error)));
            }
        }
        Ok(())
    }

    pub(in crate::cache) fn not_synced(&self, range: Range<&str>, cause: Option<&Error>) -> Error {
        let cause = cause.cloned().map(Box::new);
        Error::NotSynced {
            kind: self.kind().kind.clone(),
            scope: range.to_string(),
            cause,
        }
    }

    pub(in crate::cache) fn wake_range(&self, state: &mut State, range: Range<&str>) {
        let wake = Wake::Scope {
            kind: self.kind().clone(),
        };
        state.wake_range(range, self.resource().namespaced, &wake);
    }
}

/// Whether waiting cannot help, so that reads should fail at once.
pub(in crate::cache) fn is_refusal(error: &Error) -> bool {
    error.api_says(|error| {
        error.is_no_such_kind()
            || matches!(error, api::Error::BadRequest { .. })
            || error
                .status()
                .is_some_and(|status| matches!(status.code, 400 | 401 | 403 | 405 | 422))
    })
}

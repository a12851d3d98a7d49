//! Going from one page of a list to the next.

use super::{Call, Error, Request, Result, Selection, framing::PageEnd};

/// A token holds an object's name, and RBAC kinds put no limit on that. This much of a URL is
/// left beside the longest selectors.
const LONGEST_TOKEN: usize = 16_000;

/// How often one list may be begun again.
const RESTARTS: usize = 3;

/// How far a list has come.
#[derive(Default)]
pub(super) struct Pages {
    /// What the last page said of itself.
    pub(super) last: PageEnd,
    given: usize,
    /// How many of the next objects have been given already.
    repeats: usize,
    restarts: usize,
}

impl Pages {
    /// The request for the page that follows the one which ended with `end`.
    ///
    /// If the token fits no URL, that is the whole of the same snapshot.
    pub(super) fn request(selection: &Selection, limit: u32, end: &PageEnd) -> Request {
        if !starts_over(end) {
            return selection.page(limit, &end.token);
        }
        selection
            .request()
            .param("resourceVersion", &end.resource_version)
            .param("resourceVersionMatch", "Exact")
    }

    /// Goes back to the beginning if a new list may get past `error`, and otherwise returns that.
    pub(super) fn restart(&mut self, error: Error) -> Result<()> {
        use Error::{BadReply, Connection, FormatChanged, TimedOut};
        let may_pass = error.is_expired()
            || matches!(
                error,
                BadReply { .. } | Connection { .. } | FormatChanged { .. } | TimedOut { .. }
            );
        if !may_pass || self.restarts == RESTARTS {
            return Err(error);
        }
        *self = Self {
            restarts: self.restarts + 1,
            ..Self::default()
        };
        Ok(())
    }

    /// Counts the next object, and says whether no earlier page had it.
    pub(super) fn is_new(&mut self) -> bool {
        let is_new = self.repeats == 0;
        self.repeats -= usize::from(!is_new);
        self.given += usize::from(is_new);
        is_new
    }

    /// Ends a page, and says whether another follows. Only an empty token ends a list: with a
    /// selector, any page can be empty.
    pub(super) fn turn(&mut self, end: PageEnd, call: &Call) -> Result<bool> {
        if !end.token.is_empty() && end.token == self.last.token {
            return Err(call.bad_reply("repeats its page token, so the list would never end"));
        }
        if starts_over(&self.last) && end.resource_version != self.last.resource_version {
            return Err(call.bad_reply("is not of the snapshot that was asked for"));
        }
        if starts_over(&end) {
            self.repeats = self.given;
        }
        self.last = end;
        Ok(!self.last.token.is_empty())
    }
}

fn starts_over(end: &PageEnd) -> bool {
    end.token.len() > LONGEST_TOKEN
}

//! Making a client's own writes visible to its next read.

pub(super) mod overlay;

use std::sync::Arc;

use trimtab_store::{Object, Revision};

use self::overlay::Until;
use super::{Cache, KindCache, Range, feeds::Lane, state::State};
use crate::Result;

/// What the server's reply says of the object.
pub(crate) enum Outcome<'a> {
    /// It is now in this state.
    Written(&'a Object),
    /// The object with this UID is gone.
    Deleted { uid: &'a str },
    /// The server refused, because the object is not as the caller thought.
    Contradicted,
    /// The server refused for another reason, or was never asked.
    Unchanged,
}

/// A write in flight. Dropped without an outcome, because it timed out, was cancelled or was
/// answered with something other than the object, it makes the next read ask the server.
pub(crate) struct OwnWrite<'a> {
    cache: &'a Cache,
    kind: &'a Arc<KindCache>,
    /// The key; or for a create with a generated name, the range that it will be in.
    target: Range<&'a str>,
    /// What reads saw before the request was sent.
    before: Option<Object>,
    /// How far the watch had come by then.
    position: Option<Revision>,
    is_settled: bool,
    is_unchanged: bool,
}

impl<'a> OwnWrite<'a> {
    pub(crate) fn begin(
        cache: &'a Cache,
        kind: &'a Arc<KindCache>,
        target: Range<&'a str>,
    ) -> Self {
        kind.require_consistent_lists();
        let state = kind.state.read();
        Self {
            cache,
            kind,
            target,
            before: state.shown(target).cloned(),
            position: state
                .feeds
                .owner(target)
                .and_then(|(_, feed)| feed.position()),
            is_settled: false,
            is_unchanged: false,
        }
    }

    pub(crate) fn version_before(&self) -> Option<&str> {
        self.before.as_ref().map(Object::resource_version)
    }

    pub(crate) fn finish(mut self, outcome: Outcome<'_>) {
        let (kind, before) = (self.kind, self.before.as_ref());
        match outcome {
            Outcome::Unchanged => self.is_unchanged = true,
            Outcome::Contradicted => {
                self.is_unchanged = true;
                kind.mutate(|state| {
                    let is_one_key = matches!(self.target, Range::Name(..));
                    let version = Object::resource_version;
                    if is_one_key && state.shown(self.target).map(version) == before.map(version) {
                        kind.doubt(state, self.target);
                    }
                });
            }
            Outcome::Written(whole) => {
                let Ok(object) = kind.packer.cut_down(whole) else {
                    return;
                };
                kind.mutate(|state| match self.went_back(state, &object) {
                    true => kind.relist_before_reading(state, Range::All),
                    false => kind.show_written(state, object),
                });
            }
            Outcome::Deleted { uid } => {
                kind.mutate(|state| kind.show_deleted(state, self.target, uid, before));
            }
        }
        self.is_settled = true;
    }

    /// Whether the reply shows that the server was restored from a backup: it is older than what
    /// was read, or it is new to us at a revision that the watch had already passed.
    fn went_back(&self, state: &State, reply: &Object) -> bool {
        let (revision, before) = (
            reply.revision(),
            self.before.as_ref().and_then(Object::revision),
        );
        let is_new = || revision != before && self.kind.admits(state, reply);
        revision.is_some() && (revision < before || (revision <= self.position && is_new()))
    }
}

impl Drop for OwnWrite<'_> {
    fn drop(&mut self) {
        if self.is_unchanged {
            return;
        }
        let others = self.cache.other_versions(self.kind.kind());
        for kind in others.iter().chain((!self.is_settled).then_some(self.kind)) {
            kind.mutate(|state| kind.doubt(state, self.target));
        }
    }
}

impl KindCache {
    fn show_written(self: &Arc<Self>, state: &mut State, object: Object) {
        let (key, revision) = (Range::of(&object), object.revision());
        // A feed that starts later lists first, and so sees the write.
        let Some((_, feed)) = state.feeds.owner(key) else {
            return;
        };
        let is_passed = revision.is_some() && revision <= feed.position();
        let entry = state.overlay().entries.get(&key);
        if is_passed
            || state.has_applied(key, revision)
            || entry.is_some_and(|it| it.until.supersedes(&object))
        {
            return;
        }
        let shown = self.admits(state, &object).then(|| object.clone());
        self.overlay(state, key, shown, Until::watch_shows(&object));
        self.fetch_if_passed_on(state, key, revision);
    }

    fn show_deleted(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        uid: &str,
        before: Option<&Object>,
    ) {
        let is_known = match state.shown(key) {
            Some(shown) if shown.uid() == uid => {
                let until = Until::Gone {
                    uid: uid.into(),
                    after: shown.revision(),
                };
                self.overlay(state, key, None, until);
                true
            }
            // It was there and is not any more: the watch was quicker than the reply, unless its
            // feed was dropped and another has yet to list.
            _ => {
                before.is_some_and(|before| before.uid() == uid)
                    && (state.feeds.owner(key))
                        .is_some_and(|(_, feed)| !feed.lanes.iter().any(Lane::is_due))
            }
        };
        // The watch may have yet to bring this object, and its predecessors. One with a selector
        // may bring it again after reporting it gone.
        if !is_known || self.is_filtered() {
            self.doubt(state, key);
        }
    }

    /// Keeps a watch that is behind from undoing a get that the server answered in its place.
    pub(crate) fn note_fetched(self: &Arc<Self>, key: Range<&str>, found: Option<&Object>) {
        let kept = found.and_then(|it| self.packer.cut_down(it).ok());
        self.mutate(|state| {
            let is_loaded = (state.feeds.owner(key)).is_some_and(|(_, feed)| feed.listed() > 0);
            match kept {
                _ if !is_loaded => self.doubt(state, key),
                Some(object) => self.show_written(state, object),
                // The get does not say as of when it is absent.
                None if state.shown(key).is_some() => self.doubt(state, key),
                None => {}
            }
        });
    }

    fn overlay(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        shown: Option<Object>,
        until: Until,
    ) {
        let is_new = !state.overlay().entries.contains_key(&key);
        if is_new && state.overlay().len() >= self.options().own_writes {
            return self.relist_before_reading(state, key);
        }
        state.show_own_write(key, shown, until);
    }

    fn doubt(self: &Arc<Self>, state: &mut State, target: Range<&str>) {
        self.require_consistent_lists();
        let is_one_key = matches!(target, Range::Name(..));
        if !is_one_key || state.overlay().len() >= self.options().own_writes {
            self.relist_before_reading(state, target);
        } else if state.feeds.owner(target).is_some() {
            state.doubt(target);
        }
    }

    /// Asks the server for each doubtful key in `ranges`, and shows its answer like an own write.
    pub(super) async fn resolve_doubts(self: &Arc<Self>, ranges: &[Range<&str>]) -> Result<()> {
        let doubts = self.state.read().overlay().doubts_within(ranges);
        for (key, since) in doubts {
            let (found, revision) = self.look_up(key.as_ref()).await?;
            self.mutate(|state| {
                state.clear_doubt(&key, since);
                self.show_found(state, key.as_ref(), found, revision);
            });
        }
        Ok(())
    }

    fn show_found(
        self: &Arc<Self>,
        state: &mut State,
        key: Range<&str>,
        found: Option<Object>,
        at: Option<Revision>,
    ) {
        let Some((_, feed)) = state.feeds.owner(key) else {
            return;
        };
        let Some(revision) = at else {
            return self.relist_before_reading(state, key);
        };
        let is_behind = match state.overlay().entries.get(&key).map(|entry| &entry.until) {
            Some(Until::Revision(later)) => *later >= revision,
            Some(Until::Gone { after, .. }) if *after > at => true,
            Some(gone) => found.as_ref().is_some_and(|found| gone.supersedes(found)),
            None => false,
        };
        if is_behind || feed.position() >= at || state.has_applied(key, at) {
            return;
        }
        let found = found.filter(|found| self.admits(state, found));
        let until = match &found {
            Some(found) if state.has_applied(key, found.revision()) => return,
            Some(found) => Until::watch_shows(found),
            None => Until::Revision(revision),
        };
        self.overlay(state, key, found, until);
        self.mark_outdated(state, key);
    }
}

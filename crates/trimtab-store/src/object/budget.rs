//! Which decoded views stay in memory.

use std::{
    collections::VecDeque,
    mem,
    num::NonZeroU32,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{AnyView, Stored, View};

/// A library cannot ask the allocator what a value weighs. Decoded `k8s-openapi` types take
/// about this multiple of their wire size.
const DECODED_BYTES_PER_WIRE_BYTE: usize = 3;

/// While new views are turned away, one in this many still gets in, so that old ones age out.
const ADMITTED_REGARDLESS: u64 = 32;

/// The decoded views of one object.
#[derive(Default)]
pub(super) struct Memo {
    views: SmallVec<[AnyView; 1]>,
    weight: u32,
    recently_read: bool,
    was_passed_over: bool,
    /// The count of reads at the last decode, until the object is read again.
    decoded_at: Option<NonZeroU32>,
}

/// A bound on the memory of remembered views, shared by any number of stores.
///
/// Views are forgotten oldest first, sparing those read since the last pass. The weight of a
/// view is estimated from its wire size.
///
/// A loop over more than fits would forget each view just before its next read. So once a whole
/// budget of views has gone unread, a new one is remembered only if it is soon asked for again.
pub struct DecodeBudget {
    limit: usize,
    used: AtomicUsize,
    /// Grows with each new view, and shrinks twice as fast with each that is soon read again.
    waste: AtomicUsize,
    hits: AtomicU64,
    misses: AtomicU64,
    clock: Mutex<VecDeque<Weak<Stored>>>,
}

/// How well a [`DecodeBudget`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecodeStats {
    /// Reads answered by a remembered view.
    pub hits: u64,
    /// Reads that had to decode.
    pub misses: u64,
    /// The estimated size of the remembered views.
    pub bytes: usize,
}

impl DecodeBudget {
    /// Enough for about a thousand Pods.
    pub const DEFAULT_BYTES: usize = 32 << 20;

    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            limit: bytes,
            used: AtomicUsize::new(0),
            waste: AtomicUsize::new(0),
            hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            clock: Mutex::default(),
        })
    }

    /// The counters as they are now.
    pub fn stats(&self) -> DecodeStats {
        DecodeStats {
            hits: self.hits.load(Relaxed),
            misses: self.misses.load(Relaxed),
            bytes: self.used.load(Relaxed),
        }
    }

    pub(super) fn recall<K: View>(&self, stored: &Stored) -> Option<Arc<K>> {
        let mut memo = stored.memo.lock();
        let view = memo
            .views
            .iter()
            .find_map(|view| view.clone().downcast().ok())?;
        memo.recently_read = true;
        let weight = memo.weight as usize;
        if (memo.decoded_at.take())
            .is_some_and(|at| !self.is_wasteful() || self.is_recent(at, weight))
        {
            self.note_reuse(weight);
        }
        self.hits.fetch_add(1, Relaxed);
        Some(view)
    }

    fn is_wasteful(&self) -> bool {
        self.waste.load(Relaxed) >= self.limit
    }

    fn reads(&self) -> u32 {
        (self.misses.load(Relaxed) + self.hits.load(Relaxed)) as u32
    }

    /// Whether all that was read since then would fit, at this weight each.
    fn is_recent(&self, then: NonZeroU32, weight: usize) -> bool {
        (self.reads().wrapping_sub(then.get()) as usize) < self.limit / weight.max(1)
    }

    // Racing updates of `waste` may lose one another, which only delays a change of policy.
    fn note_reuse(&self, weight: usize) {
        let waste = self.waste.load(Relaxed).saturating_sub(2 * weight);
        self.waste.store(waste, Relaxed);
    }

    fn is_worth_remembering(&self, memo: &mut Memo, weight: usize, misses: u64) -> bool {
        if (memo.decoded_at.take()).is_some_and(|at| self.is_recent(at, weight)) {
            self.note_reuse(weight);
            return true;
        }
        let waste = self.waste.load(Relaxed).saturating_add(weight);
        // The slack keeps a few lucky views from ending the policy.
        let most = self.limit.saturating_add(self.limit / 16);
        self.waste.store(waste.min(most), Relaxed);
        let has_room = self.used.load(Relaxed) + weight <= self.limit;
        memo.decoded_at = NonZeroU32::new(self.reads());
        has_room || !self.is_wasteful() || misses.is_multiple_of(ADMITTED_REGARDLESS)
    }

    /// Whether this is the object's first decode of those that remember only a second.
    pub(super) fn passes_over(&self, stored: &Stored) -> bool {
        let is_first = !mem::replace(&mut stored.memo.lock().was_passed_over, true);
        self.misses.fetch_add(is_first.into(), Relaxed);
        is_first
    }

    pub(super) fn remember<K: View>(&self, stored: &Arc<Stored>, value: K) -> Arc<K> {
        let value = Arc::new(value);
        let weight = size_of::<K>() + stored.wire_len as usize * DECODED_BYTES_PER_WIRE_BYTE;
        self.admit(stored, value.clone(), weight);
        value
    }

    fn admit(&self, stored: &Arc<Stored>, view: AnyView, weight: usize) {
        let misses = self.misses.fetch_add(1, Relaxed);
        let mut memo = stored.memo.lock();
        let Ok(total) = u32::try_from(memo.weight as usize + weight) else {
            return;
        };
        let raced = memo
            .views
            .iter()
            .any(|known| (**known).type_id() == (*view).type_id());
        if raced || weight > self.limit || !self.is_worth_remembering(&mut memo, weight, misses) {
            return;
        }
        let first = memo.views.is_empty();
        memo.views.push(view);
        memo.weight = total;
        // Otherwise a new working set would push out its own first views, and spare the old set.
        memo.recently_read = true;
        self.used.fetch_add(weight, Relaxed);
        drop(memo);
        if first {
            self.enrol(stored);
        }
        while self.used.load(Relaxed) > self.limit && self.advance_clock() {}
    }

    fn enrol(&self, stored: &Arc<Stored>) {
        let mut clock = self.clock.lock();
        // Replaced objects leave dead entries even when the budget is never reached.
        if clock.len() == clock.capacity() {
            clock.retain(|entry| entry.strong_count() > 0);
            let live = clock.len();
            clock.reserve(live);
        }
        clock.push_back(Arc::downgrade(stored));
    }

    /// Forgets or spares the oldest entry; `false` if there is none.
    fn advance_clock(&self) -> bool {
        let Some(entry) = self.clock.lock().pop_front() else {
            return false;
        };
        let Some(stored) = entry.upgrade() else {
            return true;
        };
        let mut memo = stored.memo.lock();
        if mem::take(&mut memo.recently_read) {
            drop(memo);
            self.clock.lock().push_back(entry);
        } else {
            let forgotten = mem::take(&mut *memo);
            drop(memo);
            self.used.fetch_sub(forgotten.weight as usize, Relaxed);
        }
        true
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        let weight = self.memo.get_mut().weight as usize;
        self.codec.family.budget.used.fetch_sub(weight, Relaxed);
    }
}

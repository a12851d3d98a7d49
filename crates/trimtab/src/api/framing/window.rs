//! A view of the piece being read, which is copied only if it spans chunks.

use bytes::Bytes;

use super::{Fault, MAX_PIECE};

/// The current piece is `held` followed by `chunk[start..cursor]`.
#[derive(Default)]
pub(in crate::api) struct Window {
    chunk: Bytes,
    start: usize,
    cursor: usize,
    held: Vec<u8>,
    complete: bool,
}

impl Window {
    /// Takes the next chunk. The last one must be used up and [set aside](Self::set_aside).
    pub(in crate::api) fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    /// Saves the unfinished piece and lets go of the chunk, so that the connection can reuse its buffer.
    pub(in crate::api) fn set_aside(&mut self) -> Result<(), Fault> {
        if self.len() > MAX_PIECE {
            return Err(Fault::TooLarge);
        }
        self.hold();
        (self.chunk, self.start, self.cursor) = (Bytes::new(), 0, 0);
        Ok(())
    }

    pub(in crate::api) fn shrink(&mut self) {
        if self.held.is_empty() {
            self.held = Vec::new();
        }
    }

    /// The piece that a framer has just completed.
    pub(in crate::api) fn piece(&self) -> &[u8] {
        if self.held.is_empty() {
            self.chunk.get(self.start..self.cursor).unwrap_or_default()
        } else {
            &self.held
        }
    }

    pub(super) fn unread(&self) -> &[u8] {
        self.chunk.get(self.cursor..).unwrap_or_default()
    }

    /// The length of the piece so far.
    pub(super) fn len(&self) -> usize {
        self.held.len() + (self.cursor - self.start)
    }

    /// Adds unread bytes to the piece.
    pub(super) fn extend(&mut self, count: usize) {
        self.cursor += count;
    }

    /// Passes over unread bytes that belong to no piece.
    pub(super) fn skip(&mut self, count: usize) {
        self.cursor += count;
        self.start = self.cursor;
    }

    /// Passes over one byte that belongs to no piece.
    pub(super) fn byte(&mut self) -> Option<u8> {
        let byte = *self.unread().first()?;
        self.skip(1);
        Some(byte)
    }

    /// Extends the piece towards `length`, and completes it if the chunk has enough.
    pub(super) fn take(&mut self, length: usize) -> Result<bool, Fault> {
        if length > MAX_PIECE {
            return Err(Fault::TooLarge);
        }
        let missing = length - self.len();
        let available = self.unread().len().min(missing);
        self.extend(available);
        if available == missing {
            self.complete();
        } else {
            // Growing step by step would copy the start of the piece again.
            self.held.reserve(length - self.held.len());
        }
        Ok(self.complete)
    }

    pub(super) fn complete(&mut self) {
        if !self.held.is_empty() {
            self.hold();
        }
        self.complete = true;
    }

    /// Drops the piece if it is complete.
    pub(super) fn release(&mut self) {
        if std::mem::take(&mut self.complete) {
            self.held.clear();
            self.start = self.cursor;
        }
    }

    fn hold(&mut self) {
        self.held
            .extend_from_slice(self.chunk.get(self.start..self.cursor).unwrap_or_default());
        self.start = self.cursor;
    }
}

//! The locks of the cache and the queue. In unit tests, shuttle may switch threads around each.

#[cfg(test)]
mod explored;

#[cfg(not(test))]
pub(crate) use parking_lot::{Mutex, RwLock};

#[cfg(test)]
pub(crate) use self::explored::{Mutex, RwLock, explore};

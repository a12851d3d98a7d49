//! Ordered resourceVersions.

use std::num::NonZeroU128;

/// A resourceVersion that can be ordered against others of the same resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(NonZeroU128);

impl Revision {
    /// `None` for a resourceVersion that has no order, as aggregated APIs may use.
    pub fn parse(resource_version: &str) -> Option<Self> {
        if !resource_version.starts_with(|c: char| matches!(c, '1'..='9')) {
            return None;
        }
        resource_version.parse().ok().map(Self)
    }
}

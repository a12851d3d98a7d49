//! How large a query may be. Anything larger is an [`Error::TooLarge`].

use crate::Error;

/// Bytes in one selector string.
pub const SELECTOR_BYTES: usize = 8 << 20;
/// Values in one set.
pub const SET_VALUES: usize = 100_000;
/// Values in all the sets of one query, summed over its alternatives.
pub const VALUES: usize = 1_000_000;
/// Terms in one query, summed over its alternatives.
pub const TERMS: usize = 10_000;
/// Alternatives in one query, once every AND of ORs is multiplied out.
pub const ALTERNATIVES: usize = 4_096;
/// Steps in one path.
pub const PATH_STEPS: usize = 64;
/// Percent-encoded bytes of selectors in one request. Terms that do not fit are not refused: they
/// stay in [`ServerSelectors::rest`](crate::ServerSelectors::rest).
pub const URL_BYTES: usize = 32_000;

pub(crate) fn check(count: usize, limit: usize, what: &'static str) -> Result<(), Error> {
    if count > limit {
        return Err(Error::TooLarge { what, limit });
    }
    Ok(())
}

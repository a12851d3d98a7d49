//! Counting requests and logging the server's warnings.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use http::{HeaderMap, Method, StatusCode, header::WARNING};
use parking_lot::Mutex;

use super::{Api, status::printable};

/// Warnings can name objects, so there is no end to distinct ones. Past this many, all are forgotten.
const REMEMBERED_WARNINGS: usize = 4096;

/// How many attempts with one method ended with one code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RequestCount {
    /// The HTTP method.
    pub method: Method,
    /// The HTTP status, or `None` where no reply came.
    pub code: Option<StatusCode>,
    /// Attempts since the connection was made.
    pub count: u64,
}

#[derive(Default)]
pub(super) struct Observer {
    counts: Mutex<Vec<RequestCount>>,
    warned: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Observer {
    pub(super) fn count(&self, method: &Method, code: Option<StatusCode>) {
        let mut counts = self.counts.lock();
        match counts
            .iter_mut()
            .find(|row| row.method == method && row.code == code)
        {
            Some(row) => row.count += 1,
            None => counts.push(RequestCount {
                method: method.clone(),
                code,
                count: 1,
            }),
        }
    }

    pub(super) fn log_warnings(&self, headers: &HeaderMap) {
        for value in headers.get_all(WARNING) {
            if self.is_new(value.as_bytes()) {
                let header = String::from_utf8_lossy(value.as_bytes());
                let quoted = header.strip_prefix("299 - ").unwrap_or(&header);
                // The server escapes only quotes and backslashes, as JSON does.
                let text = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
                tracing::warn!("the server warns: {}", printable(&text));
            }
        }
    }

    fn is_new(&self, warning: &[u8]) -> bool {
        let mut warned = self.warned.lock();
        if warned.len() >= REMEMBERED_WARNINGS {
            warned.clear();
        }
        warned.insert(self.hasher.hash_one(warning))
    }
}

#[doc(hidden)]
impl Api {
    /// Attempts so far, by method and code. Each retry, page and watch counts as one.
    pub fn request_counts(&self) -> Vec<RequestCount> {
        self.shared.observer.counts.lock().clone()
    }
}

//! Which objects a list or watch is about.

use std::sync::Arc;

use super::{Request, Resource, Verb};

/// The filters that the server applies. Empty selectors match everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selectors {
    /// One namespace, or `None` for all of them and for cluster-scoped kinds.
    pub namespace: Option<String>,
    /// A label selector, not URL-encoded.
    pub labels: String,
    /// A field selector that the server supports, not URL-encoded.
    pub fields: String,
}

/// Objects of one kind. Every page and every watch takes its URL from this one value.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The kind.
    pub resource: Arc<Resource>,
    /// The filters.
    pub selectors: Selectors,
    /// Fetch only each object's metadata.
    pub metadata_only: bool,
}

impl Selection {
    /// Whole objects that pass the selectors.
    pub fn new(resource: &Arc<Resource>, selectors: Selectors) -> Self {
        Self {
            resource: Arc::clone(resource),
            selectors,
            metadata_only: false,
        }
    }

    pub(super) fn request(&self) -> Request {
        let Selectors {
            namespace,
            labels,
            fields,
        } = &self.selectors;
        let request = Request::new(Verb::List, &self.resource).namespace(namespace.as_deref());
        with_params(
            request,
            [("labelSelector", labels), ("fieldSelector", fields)],
        )
    }

    /// A page of at most `limit` objects (0 for any number) that follows `token` (empty for the first).
    pub(super) fn page(&self, limit: u32, token: &str) -> Request {
        let limit = if limit == 0 {
            String::new()
        } else {
            limit.to_string()
        };
        with_params(self.request(), [("limit", &*limit), ("continue", token)])
    }
}

fn with_params(request: Request, params: [(&str, impl AsRef<str>); 2]) -> Request {
    let given = params
        .into_iter()
        .filter(|(_, value)| !value.as_ref().is_empty());
    given.fold(request, |request, (key, value)| request.param(key, value))
}

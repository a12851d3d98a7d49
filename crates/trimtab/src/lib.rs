//! A runtime for Kubernetes controllers whose cache answers any query.

pub mod api;

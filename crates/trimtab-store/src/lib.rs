//! A compact, indexed store of Kubernetes objects.

pub mod wire;

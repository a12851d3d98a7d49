//! A compact, indexed store of Kubernetes objects.

//! Kubernetes label and field selectors: parse, print and match.

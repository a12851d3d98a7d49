//! The kube-rs contender.

fn main() {}

//! Measures trimtab beside controller-runtime and kube-rs.

fn main() {}

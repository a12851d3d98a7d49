//! Rust types that know their kind.

use trimtab_query::Kind;
use trimtab_store::View;

/// A Rust type that stands for one kind: from `k8s-openapi`, `#[derive(kube::CustomResource)]`,
/// or a slim struct with `#[derive(kube::Resource)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name a Kubernetes kind",
    note = "derive `serde::Deserialize` and `kube::CustomResource` or `kube::Resource` for it",
    note = "for a kind known only at run time, use `client.dynamic(kind)`"
)]
pub trait Typed: View + kube::Resource<DynamicType = ()> {}

impl<K: View + kube::Resource<DynamicType = ()>> Typed for K {}

/// The group, version and kind that `K` stands for.
pub fn kind_of<K: Typed>() -> Kind {
    Kind::new(K::group(&()), K::version(&()), K::kind(&()))
}

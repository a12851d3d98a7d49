//! A real local Kubernetes control plane for tests.
//!
//! Start at [`ControlPlane`]. The kit needs only `kube`, so it suits any Rust controller. It runs on Unix.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use trimtab_testkit::{ControlPlane, eventually};
//!
//! # async fn test() -> trimtab_testkit::Result<()> {
//! let plane = ControlPlane::shared().await;
//! let namespace = plane.namespace().await?;
//! plane.apply_path(&namespace, "tests/fixtures").await?;
//!
//! let maps = kube::Api::<ConfigMap>::namespaced(plane.client(), &namespace);
//! eventually("the report exists", || maps.get("report"), Result::is_ok).await;
//! # Ok(())
//! # }
//! ```

mod access;
mod error;
mod manifest;
mod pki;
mod plane;
mod process;
mod provision;
pub mod proxy;
mod wait;

pub use error::{Error, Result};
pub use manifest::parse_manifests;
pub use plane::{Account, Audit, Builder, ControlPlane, Permission, Snapshot, TEST_LABEL, User};
pub use provision::{Installer, Program};
pub use proxy::{Fault, Proxy, Reply};
pub use wait::{consistently, eventually, eventually_within};

//! The options of a control plane.

use std::path::PathBuf;

use super::ControlPlane;
use crate::{Installer, Result};

/// Options for a [`ControlPlane`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) version: String,
    pub(super) dir: Option<PathBuf>,
    pub(super) garbage_collector: bool,
    pub(super) api_server_flags: Vec<String>,
    pub(super) etcd_flags: Vec<String>,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            version: std::env::var("TRIMTAB_KUBERNETES_VERSION")
                .ok()
                .filter(|version| !version.is_empty())
                .unwrap_or_else(|| Installer::DEFAULT_VERSION.to_owned()),
            dir: None,
            garbage_collector: false,
            api_server_flags: Vec::new(),
            etcd_flags: Vec::new(),
        }
    }

    /// The Kubernetes release to install, such as `1.33` or `1.33.0`, whatever
    /// `TRIMTAB_KUBERNETES_VERSION` says. Binaries named by `TEST_ASSET_*` or
    /// `KUBEBUILDER_ASSETS` are used whatever their version.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Keeps data, keys and logs in `dir`, which is new or empty the first time. A later start there
    /// has the same objects and token, and the same address if it is still free.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Also runs kube-controller-manager's garbage collector and namespace controller.
    /// The collector notices a new custom kind up to 30 seconds after its definition.
    pub fn garbage_collector(mut self) -> Self {
        self.garbage_collector = true;
        self
    }

    /// Adds a `--name=value` flag to kube-apiserver, in place of the kit's flag of that name.
    pub fn api_server_flag(mut self, flag: impl Into<String>) -> Self {
        self.api_server_flags.push(flag.into());
        self
    }

    /// Adds a `--name=value` flag to etcd, in place of the kit's flag of that name.
    pub fn etcd_flag(mut self, flag: impl Into<String>) -> Self {
        self.etcd_flags.push(flag.into());
        self
    }

    /// Installs the programs if need be, starts them and waits until they are ready.
    pub async fn start(self) -> Result<ControlPlane> {
        ControlPlane::launch(self).await
    }
}

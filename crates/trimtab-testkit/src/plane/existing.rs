//! Running tests on a cluster that the kit did not start.

use std::env;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use super::{ControlPlane, layout};
use crate::{
    Error, Result,
    access::{Access, write_secret},
    process::Folder,
};

/// As in controller-runtime's envtest, nothing but `true` turns it on.
pub(super) fn is_wanted() -> bool {
    env::var("USE_EXISTING_CLUSTER").is_ok_and(|value| value.eq_ignore_ascii_case("true"))
}

impl ControlPlane {
    /// The current context of the kubeconfig; never a Pod's own account.
    pub(super) async fn existing() -> Result<Self> {
        let failed =
            |cause: kube::config::KubeconfigError| Error::ExistingCluster(cause.to_string());
        let file = Kubeconfig::read().map_err(failed)?;
        let folder = Folder::temporary()?;
        let kubeconfig = folder.path().join(layout::KUBECONFIG);
        write_secret(&kubeconfig, &json!(file).to_string())?;
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
            .await
            .map_err(failed)?;
        let url = config.cluster_url.to_string();
        let admin = Access {
            url: url.trim_end_matches('/').to_owned(),
            config,
            kubeconfig,
        };
        Ok(Self {
            own: None,
            folder,
            admin,
            is_shared: false,
        })
    }
}

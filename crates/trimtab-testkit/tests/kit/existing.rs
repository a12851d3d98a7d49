use std::{env, path::Path, process::Output};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ListParams};
use tokio::process::Command;
use trimtab_testkit::{ControlPlane, Error};

use crate::plane::config_map;

const ROLE: &str = "TRIMTAB_TEST_IS_GUEST";
const TEST: &str = "existing::shared_tests_use_the_kubeconfigs_cluster_when_asked";

async fn run_as_guest(kubeconfig: &Path) -> Output {
    let mut guest = Command::new(env::current_exe().unwrap());
    guest.args(["--exact", TEST]).env_clear().env(ROLE, "1");
    guest.env("USE_EXISTING_CLUSTER", "True");
    guest.env("KUBECONFIG", kubeconfig).output().await.unwrap()
}

#[tokio::test]
async fn shared_tests_use_the_kubeconfigs_cluster_when_asked() {
    let plane = ControlPlane::shared().await;
    if env::var_os(ROLE).is_some() {
        let namespace = plane.namespace().await.unwrap();
        plane
            .apply(&namespace, &config_map("from-guest"))
            .await
            .unwrap();
        let restart = plane.restart_api_server().await;
        return assert!(matches!(restart, Err(Error::ExistingCluster(_))));
    }
    let ran = run_as_guest(plane.kubeconfig_path()).await;
    assert!(ran.status.success(), "{ran:?}");
    let named = ListParams::default().fields("metadata.name=from-guest");
    let found = Api::<ConfigMap>::all(plane.client()).list(&named).await;
    assert_eq!(found.unwrap().items.len(), 1);

    let ran = run_as_guest(&plane.dir().join("absent")).await;
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(said.contains("USE_EXISTING_CLUSTER is set"), "{ran:?}");
}

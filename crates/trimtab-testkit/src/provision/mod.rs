//! Finding or installing the control plane's programs.

use std::{env, path::PathBuf};

use crate::{Error, Result};

pub(crate) const DEFAULT_VERSION: &str = "1.34.3";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Program {
    Etcd,
    ApiServer,
    Kubectl,
    ControllerManager,
}

impl Program {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::Kubectl => "kubectl",
            Self::ControllerManager => "kube-controller-manager",
        }
    }
}

pub(crate) fn find(program: Program, _version: &str) -> Result<PathBuf> {
    let variable = format!(
        "TEST_ASSET_{}",
        program.name().to_uppercase().replace('-', "_")
    );
    env::var_os(variable)
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(env::var_os("KUBEBUILDER_ASSETS")?).join(program.name())))
        .ok_or_else(|| Error::Provision {
            program: program.name(),
            reason: "no variable names it".to_owned(),
        })
}

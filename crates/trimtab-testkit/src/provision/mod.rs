//! Finding or installing the control plane's programs.

mod conda;
mod download;
mod upstream;

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish};

use crate::{Error, Result, process::create_private};

/// One of the programs that the kit runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    /// `etcd`
    Etcd,
    /// `kube-apiserver`
    ApiServer,
    /// `kubectl`
    Kubectl,
    /// `kube-controller-manager`
    ControllerManager,
}

impl Program {
    const ALL: [Self; 4] = [
        Self::Etcd,
        Self::ApiServer,
        Self::Kubectl,
        Self::ControllerManager,
    ];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::Kubectl => "kubectl",
            Self::ControllerManager => "kube-controller-manager",
        }
    }

    fn unavailable(self, reason: impl Into<String>) -> Error {
        Error::Provision {
            program: self.name(),
            reason: reason.into(),
        }
    }
}

/// Finds programs, installing them if need be. A [`ControlPlane`](crate::ControlPlane) does so by itself.
///
/// It tries, in order:
///
/// 1. `TEST_ASSET_ETCD`, `TEST_ASSET_KUBE_APISERVER` and so on, then the folder `KUBEBUILDER_ASSETS`;
/// 2. its cache: `TRIMTAB_CACHE_DIR`, else `trimtab` in `XDG_CACHE_HOME` or `~/.cache`;
/// 3. conda-forge, if `micromamba`, `mamba` or `conda` is on `PATH`;
/// 4. the Kubernetes project's release files, checksum verified. `TRIMTAB_ENVTEST_INDEX_URL` and
///    `TRIMTAB_KUBERNETES_RELEASE_URL` name mirrors.
pub struct Installer {
    version: String,
    variables: HashMap<OsString, OsString>,
}

impl Installer {
    /// The Kubernetes release series that is installed unless another is asked for.
    pub const DEFAULT_VERSION: &str = "1.34";

    /// An installer for a series such as `1.34`, or a release such as `1.34.1`.
    pub fn new(version: &str) -> Self {
        Self::with_variables(version, env::vars_os())
    }

    /// An installer that takes its settings from `variables` instead of the environment.
    pub fn with_variables(
        version: &str,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self {
            version: version.trim().trim_start_matches(['v', 'V']).to_owned(),
            variables: variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    /// The program's absolute path. Blocks while it, or another process, installs.
    pub fn find(&self, program: Program) -> Result<PathBuf> {
        if let Some(path) = self.named(program)? {
            return Ok(path);
        }
        let folder = self.cache_folder(program)?;
        let path = folder.join(program.name());
        if !path.is_file() {
            self.install(program, &folder)?;
        }
        Ok(path)
    }

    fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables
            .get(&OsString::from(name))
            .filter(|value| !value.is_empty())
    }

    /// Absolute, because the servers run in another folder.
    fn path(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(self.variable(variable)?).ok()
    }

    fn named(&self, program: Program) -> Result<Option<PathBuf>> {
        let own = format!(
            "TEST_ASSET_{}",
            program.name().to_uppercase().replace('-', "_")
        );
        let (variable, path) = match (self.path(&own), self.path("KUBEBUILDER_ASSETS")) {
            (Some(path), _) => (own.as_str(), path),
            (None, Some(folder)) => ("KUBEBUILDER_ASSETS", folder.join(program.name())),
            (None, None) => return Ok(None),
        };
        if path.is_file() {
            Ok(Some(path))
        } else if program == Program::ControllerManager && variable != own {
            // The folders that setup-envtest makes never have it.
            Ok(None)
        } else {
            Err(program.unavailable(format!(
                "{variable} leads to {}, which is not a file",
                path.display()
            )))
        }
    }

    fn cache_folder(&self, program: Program) -> Result<PathBuf> {
        if !matches!(numbers(&self.version).as_deref(), Some([_, _] | [_, _, _])) {
            return Err(program.unavailable(format!(
                "{:?} is not a version like 1.34 or 1.34.1",
                self.version
            )));
        }
        let root = self
            .path("TRIMTAB_CACHE_DIR")
            .or_else(|| Some(self.path("XDG_CACHE_HOME")?.join("trimtab")))
            .or_else(|| Some(self.path("HOME")?.join(".cache/trimtab")))
            .ok_or_else(|| program.unavailable("neither TRIMTAB_CACHE_DIR nor HOME is set"))?;
        let (os, arch) = upstream::platform();
        Ok(root.join(format!("kubernetes-{}-{os}-{arch}", self.version)))
    }

    fn install(&self, program: Program, folder: &Path) -> Result<()> {
        create_private(folder)?;
        let lock = File::create(folder.join("lock")).map_err(Error::file("write in", folder))?;
        let waiting = spinner(format!(
            "Waiting for another installation in {}",
            folder.display()
        ));
        lock.lock().map_err(Error::file("lock", folder))?;
        drop(waiting);
        if folder.join(program.name()).is_file() {
            return Ok(());
        }

        // One fixed name, so that what a killed installation left goes with the next.
        let staging = folder.join("staging");
        let outcome = self
            .stage(program, &staging)
            .and_then(|staged| publish(&staged, folder));
        let _ = fs::remove_dir_all(&staging);
        outcome
    }

    /// Returns a folder under `staging` that holds `program`, and maybe others.
    fn stage(&self, program: Program, staging: &Path) -> Result<PathBuf> {
        let _ = fs::remove_dir_all(staging);
        create_private(staging)?;
        let mut reasons = Vec::new();
        if let Some(tool) = self
            .variable("PATH")
            .and_then(|path| conda::find_tool(path))
        {
            match conda::install(&tool, &self.version, staging) {
                Ok(staged) => return Ok(staged),
                Err(reason) => reasons.push(reason),
            }
        }
        let url = |variable, default: &str| {
            self.variable(variable).map_or_else(
                || default.to_owned(),
                |url| url.to_string_lossy().into_owned(),
            )
        };
        let source = upstream::Source {
            index_url: url("TRIMTAB_ENVTEST_INDEX_URL", upstream::INDEX_URL),
            release_url: url("TRIMTAB_KUBERNETES_RELEASE_URL", upstream::RELEASE_URL),
        };
        source
            .install(program, &self.version, staging)
            .map(|()| staging.to_owned())
            .map_err(|reason| {
                reasons.push(reason);
                program.unavailable(reasons.join("\nand then "))
            })
    }
}

/// Moves each program in with one rename, so that a file in the cache is always whole.
fn publish(staged: &Path, folder: &Path) -> Result<()> {
    for name in Program::ALL.map(Program::name) {
        let (from, to) = (staged.join(name), folder.join(name));
        if from.is_file() && !to.exists() {
            File::open(&from)
                .and_then(|file| file.sync_all())
                .and_then(|()| fs::rename(fs::canonicalize(&from)?, &to))
                .map_err(Error::file("install", &to))?;
        }
    }
    Ok(())
}

/// The parts of a version, unless it is a pre-release or no version at all.
fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

/// Shown until dropped. indicatif draws only when stderr is a terminal.
fn spinner(message: String) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_message(message)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

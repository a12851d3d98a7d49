//! Installing from conda-forge.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Installer, Program, spinner};

/// The release of the default series that the kit is tested with.
const DEFAULT_RELEASE: &str = "1.34.3";

pub(super) fn find_tool(path: &OsStr) -> Option<PathBuf> {
    let candidates = |name| env::split_paths(path).map(move |folder| folder.join(name));
    ["micromamba", "mamba", "conda"]
        .into_iter()
        .flat_map(candidates)
        .find(|tool| tool.is_absolute() && tool.is_file())
}

/// Returns the folder with the programs. They need nothing else of their environment, so they can move.
pub(super) fn install(tool: &Path, version: &str, staging: &Path) -> Result<PathBuf, String> {
    let version = if version == Installer::DEFAULT_VERSION {
        DEFAULT_RELEASE
    } else {
        version
    };
    let _progress = spinner(format!(
        "Installing Kubernetes {version} from conda-forge (once)"
    ));
    let prefix = staging.join("conda");
    let output = Command::new(tool)
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(&prefix)
        .args([
            &format!("kubernetes-server={version}"),
            &format!("kubernetes-client={version}"),
            "etcd",
        ])
        .output()
        .map_err(|cause| format!("{} did not start: {cause}", tool.display()))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!(
            "{} failed ({}): {}",
            tool.display(),
            output.status,
            said.trim()
        ));
    }
    let bin = prefix.join("bin");
    match Program::ALL
        .map(Program::name)
        .into_iter()
        .find(|name| !bin.join(name).is_file())
    {
        Some(name) => Err(format!("{} installed no {name}", tool.display())),
        None => Ok(bin),
    }
}

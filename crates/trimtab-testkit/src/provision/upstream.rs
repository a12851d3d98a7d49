//! Installing from the Kubernetes project's release files.
//!
//! etcd, kube-apiserver and kubectl come in the archives that setup-envtest uses. Those lack
//! kube-controller-manager, which comes from the same release of Kubernetes itself.

use std::{
    collections::{BTreeMap, HashMap},
    env::consts,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::Deserialize;
use sha2::{Sha256, Sha512};

use super::{Program, download, numbers, spinner};

pub(super) const INDEX_URL: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";
pub(super) const RELEASE_URL: &str = "https://dl.k8s.io/release";

#[derive(Deserialize)]
struct Index {
    /// Archives by file name, under tags such as `v1.34.1`.
    releases: HashMap<String, HashMap<String, Archive>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Archive {
    hash: String,
    self_link: String,
}

pub(super) struct Source {
    pub(super) index_url: String,
    pub(super) release_url: String,
}

/// This system and processor, as Go names them.
pub(super) fn platform() -> (&'static str, &'static str) {
    let arch = match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    (
        if consts::OS == "macos" {
            "darwin"
        } else {
            consts::OS
        },
        arch,
    )
}

impl Source {
    pub(super) fn install(
        &self,
        program: Program,
        version: &str,
        staging: &Path,
    ) -> Result<(), String> {
        let (tag, archive) = self.choose(version)?;
        if program == Program::ControllerManager {
            return self.install_controller_manager(&tag, staging);
        }
        let file = staging.join(archive_name(&tag));
        download::verified::<Sha512>(&archive.self_link, &archive.hash, &file)?;
        let _progress = spinner(format!("Unpacking Kubernetes {tag}"));
        unpack(&file, staging)
            .map_err(|cause| format!("{} cannot be unpacked: {cause}", archive.self_link))?;
        if staging.join(program.name()).is_file() {
            Ok(())
        } else {
            Err(format!("{} lacks it", archive.self_link))
        }
    }

    /// The newest stable release that `version` names and that has an archive for this platform.
    fn choose(&self, version: &str) -> Result<(String, Archive), String> {
        let index: Index = serde_saphyr::from_str(&download::text(&self.index_url)?)
            .map_err(|cause| format!("{} is not an index of releases: {cause}", self.index_url))?;
        let usable = |(tag, mut archives): (String, HashMap<String, Archive>)| {
            let archive = archives.remove(&archive_name(&tag))?;
            Some((numbers(tag.strip_prefix('v')?)?, (tag, archive)))
        };
        let releases: BTreeMap<_, _> = index.releases.into_iter().filter_map(usable).collect();
        let offered = releases
            .values()
            .map(|(tag, _)| tag.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let wanted = numbers(version).unwrap_or_default();
        let newest = releases
            .into_iter()
            .rfind(|(release, _)| release.starts_with(&wanted));
        newest.map(|(_, release)| release).ok_or_else(|| {
            format!(
                "{} has no Kubernetes {version} for this platform; it offers [{offered}]",
                self.index_url
            )
        })
    }

    fn install_controller_manager(&self, tag: &str, staging: &Path) -> Result<(), String> {
        let ((os, arch), name) = (platform(), Program::ControllerManager.name());
        if os != "linux" {
            return Err("Kubernetes releases it for Linux only; build it and set TEST_ASSET_KUBE_CONTROLLER_MANAGER".into());
        }
        let url = format!(
            "{}/{tag}/bin/{os}/{arch}/{name}",
            self.release_url.trim_end_matches('/')
        );
        let published = download::text(&format!("{url}.sha256"))?;
        let checksum = published.split_whitespace().next().unwrap_or_default();
        download::verified::<Sha256>(&url, checksum, &staging.join(name))
    }
}

fn archive_name(tag: &str) -> String {
    let (os, arch) = platform();
    format!("envtest-{tag}-{os}-{arch}.tar.gz")
}

/// Takes only plain files with a program's name, and never a path, link or mode from the archive.
fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    let contents =
        flate2::read::GzDecoder::new(File::open(archive)?).take(download::MAX_FILE_BYTES);
    for entry in tar::Archive::new(contents).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        let name = Program::ALL
            .map(Program::name)
            .into_iter()
            .find(|name| path.ends_with(name));
        if let Some(name) = name.filter(|_| entry.header().entry_type().is_file())
            && io::copy(
                &mut entry,
                &mut download::create_executable(&folder.join(name))?,
            )? != entry.size()
        {
            return Err(io::Error::other(format!(
                "{name} is cut short or too large"
            )));
        }
    }
    Ok(())
}

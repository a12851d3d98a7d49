//! Where a new project gets trimtab from.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The crates that a packaged `trimtab` would look for in a registry.
const PARTS: [&str; 3] = ["trimtab-query", "trimtab-store", "trimtab-testkit"];

pub(super) enum Source {
    Git {
        url: String,
        revision: String,
    },
    /// The root of the repository.
    Checkout(PathBuf),
    /// The folder in which the output of `cargo package` was unpacked.
    Packages(PathBuf),
}

impl Source {
    pub(super) fn of_this_command() -> Result<Self> {
        if let Some(git) = installed_from_git() {
            return Ok(git);
        }
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut around = built_in.ancestors().skip(1).take(2);
        around.find_map(Self::in_folder).with_context(|| {
            format!(
                "trimtab's source is no longer beside {}; name a checkout with --trimtab-path",
                built_in.display()
            )
        })
    }

    pub(super) fn at(path: &Path) -> Result<Self> {
        let found = path.canonicalize().ok();
        match found.as_deref().and_then(Self::in_folder) {
            Some(source) => Ok(source),
            None => bail!(
                "--trimtab-path {} has neither crates/trimtab nor trimtab-{VERSION}; name the root of a checkout",
                path.display()
            ),
        }
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let has_crate = |path: PathBuf| path.join("Cargo.toml").is_file();
        if has_crate(folder.join("crates/trimtab")) {
            return Some(Self::Checkout(folder.to_owned()));
        }
        has_crate(unpacked(folder, "trimtab")).then(|| Self::Packages(folder.to_owned()))
    }

    /// The keys of the dependency in `Cargo.toml`.
    pub(super) fn dependency(&self) -> Result<String> {
        match self {
            Self::Git { url, revision } => {
                Ok(format!("git = {}, rev = {}", quoted(url), quoted(revision)))
            }
            Self::Checkout(root) => path_key(&root.join("crates/trimtab")),
            Self::Packages(folder) => path_key(&unpacked(folder, "trimtab")),
        }
    }

    pub(super) fn patches(&self) -> Result<String> {
        let Self::Packages(folder) = self else {
            return Ok(String::new());
        };
        let mut section = "\n[patch.crates-io]\n".to_owned();
        for part in PARTS {
            section += &format!("{part} = {{ {} }}\n", path_key(&unpacked(folder, part))?);
        }
        Ok(section)
    }
}

/// `cargo install` records each program's origin beside its `bin` folder, as
/// `trimtab-cli 0.1.0 (git+URL?branch=main#REVISION)`.
fn installed_from_git() -> Option<Source> {
    let program = env::current_exe().ok()?.canonicalize().ok()?;
    let record = fs::read(program.parent()?.parent()?.join(".crates2.json")).ok()?;
    let record: Value = serde_json::from_slice(&record).ok()?;
    let prefix = format!("{} {VERSION} (git+", env!("CARGO_PKG_NAME"));
    let mut installs = record["installs"].as_object()?.keys();
    let origin = installs.find_map(|key| key.strip_prefix(&prefix)?.strip_suffix(')'))?;
    let (url, revision) = origin.rsplit_once('#')?;
    Some(Source::Git {
        url: url.split('?').next()?.to_owned(),
        revision: revision.to_owned(),
    })
}

fn unpacked(folder: &Path, package: &str) -> PathBuf {
    folder.join(format!("{package}-{VERSION}"))
}

fn path_key(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| {
        format!(
            "Cargo.toml cannot hold {}, which is not UTF-8",
            path.display()
        )
    })?;
    Ok(format!("path = {}", quoted(text)))
}

/// JSON's strings are TOML's too, but for one character that TOML wants escaped.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

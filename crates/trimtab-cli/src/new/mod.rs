//! `trimtab new`.

mod names;
mod source;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use self::{names::Names, source::Source};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  trimtab new shop-operator
  trimtab new backups --group storage.example.com --kind Backup --webhooks";

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name, ".tmpl"))
    };
}

const WEBHOOKS_FILE: &str = "src/webhooks.rs";

/// In a template, `@name@` and its like stand for values. A line that starts with `@hooks@` is only
/// for projects with webhooks, and one that starts with `@plain@` only for those without.
const FILES: [(&str, &str); 12] = [
    (".dockerignore", template!("dockerignore")),
    (".gitignore", template!("gitignore")),
    ("Cargo.toml", template!("Cargo.toml")),
    ("Dockerfile", template!("Dockerfile")),
    ("README.md", template!("README.md")),
    ("sample.yaml", template!("sample.yaml")),
    ("src/api.rs", template!("api.rs")),
    ("src/controller.rs", template!("controller.rs")),
    ("src/lib.rs", template!("lib.rs")),
    ("src/main.rs", template!("main.rs")),
    (WEBHOOKS_FILE, template!("webhooks.rs")),
    ("tests/integration.rs", template!("integration.rs")),
];

/// Start an operator project
///
/// It has a custom resource, a controller, tests on a real API server and a Dockerfile. No file
/// is ever overwritten.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The project's folder, whose last part names the crate and the operator
    #[arg(value_name = "NAME", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// The API group of the custom resource
    #[arg(long, default_value = "example.com")]
    group: String,
    /// Its kind [default: from the name, as Shop for shop-operator]
    #[arg(long)]
    kind: Option<String>,
    /// Add a defaulting and a validating webhook
    #[arg(long)]
    webhooks: bool,
    /// Depend on this checkout of trimtab [default: the source that this command came from]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    trimtab_path: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let folder = std::path::absolute(&args.folder).context("the project needs a name")?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let names = Names::new(&name, &args.group, args.kind.as_deref())?;
    let source = match &args.trimtab_path {
        Some(path) => Source::at(path)?,
        None => Source::of_this_command()?,
    };
    let values = [
        ("name", names.package.clone()),
        ("crate", names.package.replace('-', "_")),
        ("group", names.group),
        ("kind", names.kind.to_lowercase()),
        ("Kind", names.kind),
        ("source", source.dependency()?),
        ("patches", source.patches()?),
    ];

    let wanted = FILES
        .iter()
        .filter(|it| args.webhooks || it.0 != WEBHOOKS_FILE);
    let files: Vec<_> = wanted
        .map(|(path, text)| (folder.join(path), text))
        .collect();
    for (path, _) in &files {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, so nothing was written; choose another name or folder",
            path.display()
        );
    }
    for (path, template) in &files {
        create(path, &render(template, args.webhooks, &values))
            .with_context(|| format!("cannot create {}", path.display()))?;
    }
    leave_workspace(&folder).context("cannot finish Cargo.toml")?;
    format_sources(files.iter().map(|(path, _)| path));
    terminal::say(format_args!(
        "Created {}. In that folder:\n  cargo test                        # on a real API server\n  \
         trimtab dev --apply sample.yaml   # a local control plane, with the operator running",
        args.folder.display()
    ))
}

fn render(template: &str, has_webhooks: bool, values: &[(&str, String)]) -> String {
    let (kept, dropped) = match has_webhooks {
        true => ("@hooks@", "@plain@"),
        false => ("@plain@", "@hooks@"),
    };
    let mut text = String::new();
    for line in template.lines().filter(|line| !line.starts_with(dropped)) {
        // One pass, so that an `@` in a value stays as it is.
        let mut rest = line.strip_prefix(kept).unwrap_or(line);
        while let Some((before, after)) = rest.split_once('@') {
            let known = after.split_once('@').and_then(|(key, rest)| {
                let (_, value) = values.iter().find(|(name, _)| *name == key)?;
                Some((value.as_str(), rest))
            });
            let (value, remaining) = known.unwrap_or(("@", after));
            text.extend([before, value]);
            rest = remaining;
        }
        text.extend([rest, "\n"]);
    }
    format!("{}\n", text.trim_end())
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}

/// Cargo refuses a project that is inside a workspace's folder but not among its members.
fn leave_workspace(folder: &Path) -> std::io::Result<()> {
    let asked = Command::new("cargo")
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .current_dir(folder)
        .output();
    let said = asked.map(|it| it.stderr).unwrap_or_default();
    if !String::from_utf8_lossy(&said).contains("believes it's in a workspace") {
        return Ok(());
    }
    let mut manifest = File::options()
        .append(true)
        .open(folder.join("Cargo.toml"))?;
    manifest.write_all(b"\n# Not a member of the workspace in a folder above.\n[workspace]\n")
}

/// Where lines break depends on the length of the names. Without rustfmt the project still works.
fn format_sources<'a>(files: impl Iterator<Item = &'a PathBuf>) {
    let sources = files.filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let _ = Command::new("rustfmt")
        .arg("--edition=2024")
        .args(sources)
        .output();
}

//! Reading objects from YAML and JSON as people save them.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The objects of a file, or of a folder's manifests in the order of their names.
pub(crate) fn read(path: &Path) -> Result<Vec<Value>> {
    let objects = match path.is_dir() {
        true => read_folder(path)?,
        false => read_file(path)?,
    };
    if objects.is_empty() {
        return Err(invalid(path.display(), "it holds no object"));
    }
    Ok(objects)
}

fn read_folder(path: &Path) -> Result<Vec<Value>> {
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(Error::file("read", path))?;
    files.retain(|file| is_manifest(file));
    files.sort();
    if files.is_empty() {
        return Err(invalid(
            path.display(),
            "the folder has no .yaml, .yml or .json file",
        ));
    }
    let mut objects = Vec::new();
    for file in files {
        objects.extend(read_file(&file)?);
    }
    Ok(objects)
}

fn is_manifest(file: &Path) -> bool {
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_other_tools = name.starts_with('.') || name.starts_with("kustomization.");
    !is_other_tools
        && !file.is_dir()
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|end| name.ends_with(end))
}

fn read_file(path: &Path) -> Result<Vec<Value>> {
    let origin = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(Error::file("read", path))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(invalid(origin, "the file is larger than 64 MiB; split it"));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => parse(&origin, &text),
        _ => Err(invalid(
            origin,
            "the file is not UTF-8 text; save it as UTF-8",
        )),
    }
}

/// The objects in YAML or JSON text, as [`apply_yaml`](crate::ControlPlane::apply_yaml) reads them.
pub fn parse_manifests(text: &str) -> Result<Vec<Value>> {
    parse("the manifest", text)
}

/// The objects of a stream of documents, with lists replaced by their items.
pub(crate) fn parse(origin: &str, text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        // Snippets would quote the lines around a fault, which may be a Secret's.
        with_snippet: false,
        // As kubectl reads `defaultMode: 0644`.
        legacy_octal_numbers: true,
        // The defaults suit configuration files, not bundles of large definitions.
        budget: serde_saphyr::budget! {
            max_depth: 100,
            max_documents: 100_000,
            max_nodes: 5_000_000,
            max_events: 10_000_000,
        },
    };
    let documents: Vec<Value> =
        serde_saphyr::from_str_multiple_with_options(text.trim_start_matches('\u{feff}'), options)
            .map_err(|cause| invalid(origin, cause))?;
    let mut objects = Vec::new();
    for document in documents {
        flatten(origin, document, &mut objects)?;
    }
    Ok(objects)
}

fn flatten(origin: &str, mut document: Value, objects: &mut Vec<Value>) -> Result<()> {
    if document.is_null() {
        return Ok(());
    }
    let is_nameless = document["metadata"]["name"].is_null();
    if is_nameless && let Some(items) = document.get_mut("items").map(Value::take) {
        let kind = &document["kind"];
        if !kind.as_str().is_some_and(|kind| kind.ends_with("List")) {
            let reason = format!("a document with items has the kind {kind}; write `List`");
            return Err(invalid(origin, reason));
        }
        let items: Option<Vec<Value>> = serde_json::from_value(items)
            .map_err(|_| invalid(origin, "a List's items must be a sequence"))?;
        return items
            .into_iter()
            .flatten()
            .try_for_each(|item| flatten(origin, item, objects));
    }
    Header::of(&document)
        .map_err(|reason| invalid(format!("{origin}, object {}", objects.len() + 1), reason))?;
    objects.push(document);
    Ok(())
}

/// What identifies an object.
pub(crate) struct Header<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) name: &'a str,
    pub(crate) namespace: Option<&'a str>,
}

impl<'a> Header<'a> {
    pub(crate) fn of(object: &'a Value) -> Result<Self, String> {
        let text = |value: &'a Value| value.as_str().filter(|text| !text.is_empty());
        let required = |value, field| {
            text(value).ok_or_else(|| format!("{field} is missing or is not a string"))
        };
        Ok(Self {
            api_version: required(&object["apiVersion"], "apiVersion")?,
            kind: required(&object["kind"], "kind")?,
            name: required(&object["metadata"]["name"], "metadata.name")?,
            namespace: text(&object["metadata"]["namespace"]),
        })
    }
}

pub(crate) fn invalid(origin: impl ToString, reason: impl ToString) -> Error {
    Error::Manifest {
        origin: origin.to_string(),
        reason: reason.to_string(),
    }
}

//! `-o custom-columns`.

use anyhow::{Context, Result, anyhow};
use serde_json::Value as Json;
use trimtab::{
    Kind,
    query::{Key, Path, Value},
};
use trimtab_store::wire::{Encoded, ManagedFields, Table};

use crate::get::jsonpath;

/// Its path is not checked against a schema, because one table can hold several kinds.
#[derive(Clone)]
pub(in crate::get) struct CustomColumn {
    pub(super) heading: String,
    path: Path,
}

impl CustomColumn {
    pub(in crate::get) fn parse_all(columns: &str) -> Result<Vec<Self>> {
        let parse = |column: &str| {
            let (heading, path) = column
                .split_once(':')
                .context("write each column as HEADING:PATH, as in NAME:metadata.name")?;
            let path = jsonpath::to_field_path(path).parse();
            Ok(Self {
                heading: heading.to_owned(),
                path: path.map_err(|error| anyhow!("column {heading}: {error}"))?,
            })
        };
        let columns = jsonpath::split_outside_brackets(columns, ',');
        columns.map(parse).collect()
    }

    pub(super) fn is_metadata(&self) -> bool {
        Key::Path(self.path.clone()).is_metadata()
    }

    pub(super) fn cell(&self, kind: &Kind, object: Encoded<'_>) -> Result<String> {
        let view = object.serializable(kind, ManagedFields::Keep);
        let path = (self.path).with_zeros(|key| Table::builtin().message(kind)?.zero(key));
        let values = Key::Path(path.clone()).extract(&view)?;
        let mut texts = Vec::new();
        if values.contains(&Value::Composite) {
            // A query sees only that a list or an object is there.
            let whole: Json = object.decode(kind, ManagedFields::Keep)?;
            let text = |it: &Json| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
            texts.extend(path.reach(&whole).into_iter().map(text));
        } else {
            texts.extend(values.into_iter().filter_map(|value| match value {
                Value::Text(text) => Some(text.into_string()),
                _ => None,
            }));
        }
        Ok(match texts.is_empty() {
            true => "<none>".to_owned(),
            false => texts.join(","),
        })
    }
}

//! `-o custom-columns`.

use anyhow::{Context, Result, anyhow};
use serde_json::Value as Json;
use trimtab::{
    Kind,
    query::{Key, Path, Step, Value},
};
use trimtab_store::wire::{Encoded, ManagedFields};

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
        let values = Key::Path(self.path.clone()).extract(&view)?;
        let mut texts = Vec::new();
        if values.contains(&Value::Composite) {
            let whole = object.decode(kind, ManagedFields::Keep)?;
            collect(&whole, self.path.steps(), &mut texts);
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

/// A query sees only that a list or an object is there, so printing one takes a decoded tree.
fn collect(value: &Json, steps: &[Step], texts: &mut Vec<String>) {
    let elements = value.as_array().into_iter().flatten();
    match steps.split_first() {
        _ if value.is_null() => {}
        None => texts.push(text_of(value)),
        Some((Step::Field(name), rest)) => collect(&value[&**name], rest, texts),
        Some((Step::Index(index), rest)) => collect(&value[index], rest, texts),
        Some((Step::Any, rest)) => elements.for_each(|it| collect(it, rest, texts)),
        Some((Step::Where { key, value }, rest)) => elements
            .filter(|it| text_of(&it[&**key]) == **value)
            .for_each(|it| collect(it, rest, texts)),
    }
}

fn text_of(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

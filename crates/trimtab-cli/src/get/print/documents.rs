//! JSON and YAML, one object at a time.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};
use trimtab::Kind;
use trimtab_store::wire::{Encoded, ManagedFields};

use crate::{
    get::{Args, Format},
    terminal::is_unprintable,
};

const JSON_START: &str = "{\n    \"apiVersion\": \"v1\",\n    \"items\": [";
const JSON_END: &str = "],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n";
const YAML_START: &str = "apiVersion: v1\nitems:";
const YAML_END: &str = "kind: List\nmetadata:\n  resourceVersion: \"\"\n";

pub(super) struct Documents {
    is_yaml: bool,
    /// The objects are the items of a `v1` `List`, not documents of their own.
    is_list: bool,
    is_first: bool,
    managed_fields: ManagedFields,
    buffer: Vec<u8>,
}

#[derive(Serialize)]
struct Event<T> {
    r#type: &'static str,
    object: T,
}

impl Documents {
    pub(super) fn new(args: &Args, is_list: bool) -> Self {
        Self {
            is_yaml: matches!(args.format(), Format::Yaml),
            is_list,
            is_first: true,
            managed_fields: match args.show_managed_fields {
                true => ManagedFields::Keep,
                false => ManagedFields::Skip,
            },
            buffer: Vec::new(),
        }
    }

    /// The object with whatever must precede it, safe for a terminal.
    pub(super) fn render(
        &mut self,
        kind: &Kind,
        object: Encoded<'_>,
        event: Option<&'static str>,
    ) -> Result<&[u8]> {
        self.buffer.clear();
        let object = object.serializable(kind, self.managed_fields);
        match event {
            Some(r#type) => self.push(&Event { r#type, object })?,
            None => self.push(&object)?,
        }
        self.is_first = false;
        Ok(&self.buffer)
    }

    /// Whatever must follow the last object.
    pub(super) fn ending(&self) -> String {
        match (self.is_list, self.is_yaml, self.is_first) {
            (false, ..) => String::new(),
            (true, true, true) => format!("{YAML_START} []\n{YAML_END}"),
            (true, true, false) => YAML_END.to_owned(),
            (true, false, true) => format!("{JSON_START}{JSON_END}"),
            (true, false, false) => format!("\n    {JSON_END}"),
        }
    }

    fn push(&mut self, value: &impl Serialize) -> Result<()> {
        match (self.is_list, self.is_yaml, self.is_first) {
            (false, true, false) => self.buffer.extend(b"---\n"),
            (true, true, true) => writeln!(self.buffer, "{YAML_START}")?,
            (true, false, true) => write!(self.buffer, "{JSON_START}\n        ")?,
            (true, false, false) => self.buffer.extend(b",\n        "),
            _ => {}
        }
        match self.is_yaml {
            true => self.push_yaml(value),
            false => self.push_json(value),
        }
    }

    fn push_json(&mut self, value: &impl Serialize) -> Result<()> {
        let mut formatter = PrettyFormatter::with_indent(b"    ");
        if self.is_list {
            formatter.begin_object(&mut io::sink())?;
            formatter.begin_array(&mut io::sink())?;
        }
        let start = self.buffer.len();
        let buffer = &mut self.buffer;
        value.serialize(&mut serde_json::Serializer::with_formatter(
            buffer, formatter,
        ))?;
        if has_unprintable(&self.buffer[start..]) {
            // They can only be in strings, where JSON allows any character to be escaped.
            for c in String::from_utf8(self.buffer.split_off(start))?.chars() {
                match is_unprintable(c) && c != '\n' {
                    true => write!(self.buffer, "\\u{:04x}", u32::from(c))?,
                    false => write!(self.buffer, "{c}")?,
                }
            }
        }
        if !self.is_list {
            self.buffer.push(b'\n');
        }
        Ok(())
    }

    fn push_yaml(&mut self, value: &impl Serialize) -> Result<()> {
        let start = self.buffer.len();
        // A block of text cannot escape anything, and kubectl refuses one that begins with a tab.
        for prefer_block_scalars in [true, false] {
            // Folding would break long values across lines, where grep misses them.
            let options = serde_saphyr::ser_options! {
                prefer_block_scalars: prefer_block_scalars,
                min_fold_chars: usize::MAX,
                folded_wrap_chars: usize::MAX,
            };
            let out = &mut self.buffer;
            match self.is_list {
                true => serde_saphyr::to_io_writer_with_options(out, &[value], options)?,
                false => serde_saphyr::to_io_writer_with_options(out, value, options)?,
            }
            if !has_unprintable(&self.buffer[start..]) {
                return Ok(());
            }
            self.buffer.truncate(start);
        }
        // The YAML writer lets some characters through. JSON is YAML too, and can escape them all.
        let (before, after) = if self.is_list { ("- ", "\n") } else { ("", "") };
        self.buffer.extend(before.bytes());
        self.push_json(value)?;
        self.buffer.extend(after.bytes());
        Ok(())
    }
}

fn has_unprintable(text: &[u8]) -> bool {
    // Without an early exit, this first pass is vectorized.
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n');
    !text.iter().fold(true, |all, byte| all & is_plain(byte))
        && String::from_utf8_lossy(text).contains(|c| is_unprintable(c) && c != '\n')
}

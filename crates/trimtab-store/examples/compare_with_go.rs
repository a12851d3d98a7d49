//! Reads the samples that `tools/protobuf-table` prints, and checks that our JSON from Go's
//! protobuf equals Go's JSON. That tool's `generate.sh` runs this.

use std::{collections::BTreeSet, error::Error, io};

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;
use trimtab_query::Kind;
use trimtab_store::wire::{Encoded, Format, ManagedFields, Table};

#[derive(Deserialize)]
struct Sample {
    json: Value,
    protobuf: ByteString,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut compared = 0;
    let (mut left_to_json, mut differences) = (BTreeSet::new(), BTreeSet::new());
    for line in io::stdin().lines() {
        let Sample { json, protobuf } = serde_json::from_str(&line?)?;
        let text = |key: &str| json[key].as_str().unwrap_or_default();
        let kind = Kind::from_api_version(text("apiVersion"), text("kind"));
        let Some(message) = Table::builtin().message(&kind) else {
            left_to_json.insert(kind.to_string());
            continue;
        };
        message.check(&protobuf.0)?;
        let object = Encoded {
            format: Format::Protobuf(message),
            bytes: &protobuf.0,
        };
        let ours: Value = object.decode(&kind, ManagedFields::Keep)?;
        let patch = json_patch::diff(&ours, &json);
        differences.extend(patch.iter().map(|change| format!("{kind}: {change}")));
        compared += 1;
    }
    for difference in &differences {
        println!("{difference}");
    }
    println!("compared {compared} samples; not in the table: {left_to_json:?}");
    if compared > 0 && differences.is_empty() {
        Ok(())
    } else {
        Err("the reader and Go do not agree".into())
    }
}

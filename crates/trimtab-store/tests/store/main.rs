//! The store and the wire formats, without a server.
#![allow(clippy::unwrap_used, reason = "test helpers")]

mod memory;
mod queries;
mod wire;

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_query::Kind;
use trimtab_store::{DecodeBudget, Object, Packer, Store, wire::Encoded};

fn kind() -> Kind {
    Kind::new("example.com", "v1", "Widget")
}

fn packer(budget: &Arc<DecodeBudget>) -> Packer {
    Packer::new(kind(), None, budget.clone())
}

fn pack(packer: &Packer, object: &Value) -> Object {
    let bytes = serde_json::to_vec(object).unwrap();
    packer.pack(Encoded::json(&bytes)).unwrap()
}

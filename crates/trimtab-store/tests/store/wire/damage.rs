//! Cut and corrupted bytes give errors, never a panic.

use serde_json::Value;
use trimtab_query::Key;
use trimtab_store::wire::{Encoded, Error, Format, ManagedFields, Table};

use super::sample::{in_each_format, nest, pod_kind, protobuf, text};

/// Reads in every way, and says whether the whole object could be read.
fn read(object: Encoded<'_>) -> bool {
    let kind = pod_kind();
    let _ = object.header();
    let _ = Key::Path("spec.containers[].name".parse().unwrap()).extract(&object);
    let decoded = object.decode::<Value>(&kind, ManagedFields::Keep);
    let streamed = serde_json::to_vec(&object.serializable(&kind, ManagedFields::Keep));
    assert_eq!(decoded.is_ok(), streamed.is_ok());
    if let Format::Protobuf(message) = object.format
        && message.check(object.bytes).is_ok()
    {
        // Only the embedded JSON is left unchecked.
        object.decode::<Value>(&kind, ManagedFields::Skip).unwrap();
    }
    decoded.is_ok()
}

#[test]
fn a_cut_inside_any_field_is_an_error() {
    in_each_format(|object| {
        let cuts = (0..object.bytes.len()).map(|end| &object.bytes[..end]);
        let readable = cuts.filter(|bytes| read(Encoded { bytes, ..object }));
        // Protobuf has no end mark, so a cut before metadata, spec or status cannot be seen.
        let between_fields = if object.format == Format::Json { 0 } else { 3 };
        assert_eq!(readable.count(), between_fields);
    });
}

#[test]
fn corrupted_and_random_bytes_cause_no_panic() {
    in_each_format(|object| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut refused = 0;
        for round in 0..2000 {
            let mut bytes = object.bytes.to_vec();
            let changes = if round % 10 == 0 {
                bytes.len()
            } else {
                1 + round % 3
            };
            for _ in 0..changes {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            let bytes = &bytes;
            refused += usize::from(!read(Encoded { bytes, ..object }));
        }
        assert!((500..2000).contains(&refused), "{refused}");
    });
}

#[test]
fn a_list_in_two_pieces_is_refused_rather_than_half_read() {
    let container = nest(2, &[text(1, "app")]);
    let bytes = nest(2, &[container.clone(), text(3, "Always"), container]);
    let pod = Table::builtin().message(&pod_kind()).unwrap();
    let decoded = protobuf(&pod_kind(), &bytes).decode::<Value>(&pod_kind(), ManagedFields::Keep);
    for error in [pod.check(&bytes).unwrap_err(), decoded.unwrap_err()] {
        assert!(
            matches!(&error, Error::Malformed { path, .. } if path == "spec"),
            "{error}"
        );
    }
}

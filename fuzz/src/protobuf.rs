//! Objects on the wire. An input is a byte that picks the kind and the format, then the object.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::Service;
use serde_json::Value;
use trimtab_query::{Key, Kind};
use trimtab_store::wire::{Encoded, Format, ManagedFields, Table};

use crate::sample::{int, nest, pod_json, pod_kind, pod_protobuf, text};

/// Between them, these have every type of field.
static FORMATS: LazyLock<Vec<(Kind, Format)>> = LazyLock::new(|| {
    let protobuf = [
        ("v1", "Pod"),
        ("v1", "Service"),
        ("v1", "Secret"),
        ("v1", "Event"),
        ("apps/v1", "ControllerRevision"),
        ("certificates.k8s.io/v1", "CertificateSigningRequest"),
    ]
    .map(|(api_version, name)| {
        let kind = Kind::from_api_version(api_version, name);
        let message = Table::builtin().message(&kind).unwrap();
        (kind, Format::Protobuf(message))
    });
    [&protobuf[..], &[(pod_kind(), Format::Json)]].concat()
});

static KEYS: LazyLock<[Key; 7]> = LazyLock::new(|| {
    [
        "metadata.labels.app",
        "metadata.managedFields[].fieldsV1['f:spec']",
        "spec.containers[name=app].command[]",
        "spec.ports[1].targetPort",
        "spec.extra.k[]",
        "data.k",
        "eventTime",
    ]
    .map(|path| Key::Path(path.parse().unwrap()))
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let time = [int(1, 1_709_251_199), int(2, 5000)];
    let metadata = nest(1, &[text(1, "a"), int(7, 2), nest(9, &time)]);
    let object = |fields: &[Vec<u8>]| [metadata.clone(), fields.concat()].concat();
    let port = |target: &[Vec<u8>]| nest(1, &[int(3, 80), nest(4, target)]);
    let ports = [port(&[int(2, 8)]), port(&[int(1, 1), text(3, "http")])];
    let extra = nest(6, &[text(1, "k"), nest(2, &[text(1, "a"), text(1, "b")])]);
    let objects = [
        pod_protobuf(),
        object(&[nest(2, &[ports.concat(), text(5, "é"), int(13, 1)])]),
        object(&[nest(2, &[text(1, "k"), text(2, [0, 0xff])]), int(5, 0)]),
        object(&[nest(6, &[]), int(8, -1), nest(10, &time)]),
        object(&[nest(2, &[text(1, r#"{"k":[1.5,null]}"#)]), int(3, 1)]),
        object(&[nest(2, &[text(1, "pem"), extra])]),
        pod_json().to_string().into_bytes(),
    ];
    let seeds = (0..).zip(objects);
    seeds.map(|(pick, it)| [vec![pick], it].concat()).collect()
}

pub(crate) fn check(input: &[u8]) {
    let Some((&pick, bytes)) = input.split_first() else {
        return;
    };
    let (kind, format) = &FORMATS[usize::from(pick) % FORMATS.len()];
    let format = *format;
    let object = Encoded { format, bytes };
    let header = object.header();
    let values = KEYS.each_ref().map(|key| key.extract(&object));
    let tree = object.decode::<Value>(kind, ManagedFields::Keep);
    let streamed = serde_json::to_vec(&object.serializable(kind, ManagedFields::Keep));
    assert_eq!(tree.is_ok(), streamed.is_ok());

    let Format::Protobuf(message) = format else {
        return;
    };
    if message.check(bytes).is_err() {
        return;
    }
    let (Ok(tree), Ok(streamed)) = (&tree, streamed) else {
        // Only embedded JSON is left unchecked.
        let error = tree.unwrap_err().to_string();
        return assert!(!error.contains("protobuf"), "{error}");
    };
    let json = Encoded::json(&streamed);
    // Embedded JSON has a limit on nesting of its own, so the whole can be past it.
    let Ok(reread) = json.decode::<Value>(kind, ManagedFields::Keep) else {
        return;
    };
    assert_eq!(reread, *tree);
    assert_eq!(header.unwrap_or_default(), json.header().unwrap());
    assert_eq!(values, KEYS.each_ref().map(|key| key.extract(&json)));
    if kind.kind == "Service" {
        let typed = |it: Encoded<'_>| it.decode::<Service>(kind, ManagedFields::Keep).ok();
        assert_eq!(typed(object), typed(json));
    }
}

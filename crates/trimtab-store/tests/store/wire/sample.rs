//! One Pod in both formats, and the means to write other protobuf.

use serde_json::{Value, json};
use trimtab_query::{Document, Key, Kind, Values};
use trimtab_store::wire::{Encoded, Format, Table};

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub(crate) fn int(number: u64, value: i64) -> Vec<u8> {
    [varint(number << 3), varint(value.cast_unsigned())].concat()
}

pub(crate) fn text(number: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    [&varint(number << 3 | 2), &varint(value.len() as u64), value].concat()
}

pub(crate) fn nest(number: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    text(number, fields.concat())
}

pub(crate) fn pod_kind() -> Kind {
    Kind::new("", "v1", "Pod")
}

pub(crate) fn protobuf<'a>(kind: &Kind, bytes: &'a [u8]) -> Encoded<'a> {
    let format = Format::Protobuf(Table::builtin().message(kind).unwrap());
    Encoded { format, bytes }
}

pub(crate) fn extract(object: &impl Document, path: &str) -> Values {
    Key::Path(path.parse().unwrap()).extract(object).unwrap()
}

/// The Pod, with `extra` called at the end of each message that it holds.
pub(crate) fn pod_with(mut extra: impl FnMut() -> Vec<u8>) -> Vec<u8> {
    let mut nest = |number, fields: &[Vec<u8>]| text(number, [fields.concat(), extra()].concat());
    let time = nest(8, &[int(1, 1_709_251_199), int(2, 0)]);
    let label = nest(11, &[text(1, "app"), text(2, "web")]);
    let fields = nest(7, &[text(1, r#"{"f:spec":{}}"#)]);
    let managed = nest(17, &[text(1, "kubelet"), fields]);
    let identity = [
        text(1, "web"),
        text(2, ""),
        text(3, "shop"),
        text(5, "u-1"),
        text(6, "42"),
    ];
    let metadata = nest(1, &[identity.concat(), int(7, 3), time, label, managed]);

    let empty_dir = nest(2, &[text(1, "")]);
    let source = nest(2, &[empty_dir]);
    let volume = nest(1, &[text(1, "scratch"), source]);
    let quantity = nest(2, &[text(1, "250m")]);
    let limit = nest(1, &[text(1, "cpu"), quantity]);
    let resources = nest(8, &[limit]);
    let port = nest(1, &[int(1, 1), int(2, 0), text(3, "http")]);
    let socket = nest(3, &[port]);
    let handler = nest(1, &[socket]);
    let probe = nest(10, &[handler, int(2, 0)]);
    let app = nest(
        2,
        &[text(1, "app"), text(3, "a"), text(3, ""), resources, probe],
    );
    let second = nest(2, &[text(1, "second"), text(2, "hunter2")]);
    let spec = nest(
        2,
        &[volume, app, second, int(4, 0), int(11, 0), int(25, -7)],
    );
    let status = nest(3, &[text(1, "Running")]);
    [metadata, spec, status, extra()].concat()
}

pub(crate) fn pod_protobuf() -> Vec<u8> {
    pod_with(Vec::new)
}

/// As a list item has it: with no `apiVersion` or `kind`.
pub(crate) fn pod_json() -> Value {
    json!({
        "metadata": {
            "name": "web", "namespace": "shop", "uid": "u-1", "resourceVersion": "42",
            "generation": 3, "creationTimestamp": "2024-02-29T23:59:59Z", "labels": {"app": "web"},
            "managedFields": [{"manager": "kubelet", "fieldsV1": {"f:spec": {}}}],
        },
        "spec": {
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "containers": [
                {
                    "name": "app", "command": ["a", ""], "resources": {"limits": {"cpu": "250m"}},
                    "livenessProbe": {"tcpSocket": {"port": "http"}},
                },
                {"name": "second", "image": "hunter2"},
            ],
            "terminationGracePeriodSeconds": 0,
            "priority": -7,
        },
        "status": {"phase": "Running"},
    })
}

pub(crate) fn in_each_format(test: impl Fn(Encoded<'_>)) {
    test(protobuf(&pod_kind(), &pod_protobuf()));
    test(Encoded::json(pod_json().to_string().as_bytes()));
    test(Encoded::json(format!("{:#}", pod_json()).as_bytes()));
}

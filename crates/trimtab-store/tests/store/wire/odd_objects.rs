//! Objects that a server will store, though few programs expect them.

use serde_json::Value;
use trimtab_query::{Kind, Value::Text};
use trimtab_store::{
    DecodeBudget, Kept, Packer,
    wire::{Encoded, Error, ManagedFields, Table},
};

use super::sample::{extract, int, nest, pod_kind, protobuf, text};

#[test]
fn unreadable_json_stops_only_those_who_read_it() {
    let kind = Kind::new("apps", "v1", "ControllerRevision");
    let deep = format!("{}{}", "[".repeat(9000), "]".repeat(9000));
    for data in [deep.as_bytes(), br#""\ud800""#, b"\"\xff\"", b"1e999"] {
        let bytes = [
            nest(1, &[text(1, "a")]),
            nest(2, &[text(1, data)]),
            int(3, i64::MAX),
        ]
        .concat();
        assert_eq!(
            Table::builtin().message(&kind).unwrap().check(&bytes),
            Ok(())
        );
        let rest = br#","metadata":{"name":"a"},"revision":9223372036854775807}"#;
        let json = [br#"{"data":"#, data, rest].concat();

        for object in [protobuf(&kind, &bytes), Encoded::json(&json)] {
            assert_eq!(object.header().unwrap().name, "a");
            assert_eq!(
                extract(&object, "revision")[..],
                [Text(i64::MAX.to_string().into())]
            );
            let error = object
                .decode::<Value>(&kind, ManagedFields::Keep)
                .unwrap_err();
            assert!(
                matches!(&error, Error::Malformed { path, .. } if path.starts_with("data") && path.len() < 200),
                "{error}"
            );
        }
    }
}

#[test]
fn each_invalid_byte_of_a_string_is_replaced_as_go_does() {
    let annotation = nest(12, &[text(1, b"k\xff"), text(2, b"a\xf0\x9f\x98b")]);
    let bytes = nest(1, &[text(1, b"\xc3"), annotation]);
    let object = protobuf(&pod_kind(), &bytes);
    assert_eq!(object.header().unwrap().name, "\u{fffd}");
    let pod: Value = object.decode(&pod_kind(), ManagedFields::Skip).unwrap();
    assert_eq!(
        pod["metadata"]["annotations"]["k\u{fffd}"],
        "a\u{fffd}\u{fffd}\u{fffd}b"
    );
}

fn printed_time(seconds: i64) -> String {
    let bytes = nest(3, &[nest(7, &[int(1, seconds), int(2, 0)])]);
    let pod = protobuf(&pod_kind(), &bytes).decode::<Value>(&pod_kind(), ManagedFields::Skip);
    pod.unwrap()["status"]["startTime"].as_str().unwrap().into()
}

#[test]
fn times_print_in_any_year() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let time =
            jiff::Timestamp::from_second(random.i64(-62_000_000_000..253_000_000_000)).unwrap();
        assert_eq!(printed_time(time.as_second()), time.to_string());
    }
    assert_eq!(printed_time(253_402_300_800), "10000-01-01T00:00:00Z");
    assert_eq!(printed_time(-62_167_219_201), "-0001-12-31T23:59:59Z");
    assert!(printed_time(i64::MIN).starts_with('-') && printed_time(i64::MAX).ends_with('Z'));
}

/// Otherwise an update would change the last digit of numbers that it did not touch.
#[test]
fn a_fraction_keeps_every_digit() {
    let (kind, digits) = (
        Kind::new("example.com", "v1", "Widget"),
        "0.19844004278856286",
    );
    let json = format!(r#"{{"ratio":{digits}}}"#);
    let object = Encoded::json(json.as_bytes());
    assert_eq!(extract(&object, "ratio")[..], [Text(digits.into())]);
    let decoded: Value = object.decode(&kind, ManagedFields::Skip).unwrap();
    assert_eq!(decoded["ratio"].to_string(), digits);
}

#[test]
fn a_key_that_serde_json_reserves_misleads_no_reader() {
    #[derive(serde::Deserialize)]
    struct Slim {
        size: u8,
    }
    let object = Encoded::json(br#"{"odd":{"$serde_json::private::RawValue":"[1]"},"size":2}"#);
    let whole = object.decode::<Value>(&pod_kind(), ManagedFields::Keep);
    assert!(matches!(whole, Err(Error::Mismatch { .. })), "{whole:?}");
    let slim = object.decode::<Slim>(&pod_kind(), ManagedFields::Keep);
    assert_eq!(slim.unwrap().size, 2);
}

#[test]
fn a_key_that_serde_json_reserves_is_kept_as_it_came() {
    let json = br#"{"metadata":{"name":"a"},"odd":{"$serde_json::private::RawValue":"[1]"}}"#;
    let kept = Kept::header().with(&"odd".parse().unwrap());
    let packer = Packer::new(pod_kind(), Some(kept.into()), DecodeBudget::new(0));
    let object = packer.pack(Encoded::json(json)).unwrap();
    assert!(extract(&object.expand().unwrap().encoded(), "odd[]").is_empty());
}

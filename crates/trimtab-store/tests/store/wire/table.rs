//! What the table knows, and what happens to fields that it does not.

use serde_json::Value;
use trimtab_query::{Kind, Zero};
use trimtab_store::wire::{Error, ManagedFields, Table};

use super::sample::{int, nest, pod_kind, pod_protobuf, pod_with, protobuf, text};

#[test]
fn every_listed_kind_loads_and_starts_with_metadata() {
    let lines = include_str!("../../../src/wire/protobuf/kinds.txt").lines();
    let object = nest(1, &[text(1, "a")]);
    let mut count = 0;
    for line in lines.filter(|line| !line.starts_with('#') && !line.starts_with("v1/Status ")) {
        let (name, _) = line.split_once(' ').unwrap();
        let (api_version, kind) = name.rsplit_once('/').unwrap();
        let kind = Kind::from_api_version(api_version, kind);
        let decoded: Value = protobuf(&kind, &object)
            .decode(&kind, ManagedFields::Keep)
            .unwrap();
        assert_eq!(decoded["metadata"]["name"], "a", "{kind}");
        count += 1;
    }
    assert!(count > 100);
}

#[test]
fn a_kind_is_found_only_by_its_whole_name() {
    for (group, version, kind) in [
        ("", "v1", "Po"),
        ("apps", "v1", "Pod"),
        ("example.com", "v1", "Pod"),
    ] {
        assert_eq!(
            Table::builtin().message(&Kind::new(group, version, kind)),
            None
        );
    }
}

#[test]
fn an_unknown_field_is_found_at_any_depth() {
    let pod = Table::builtin().message(&pod_kind()).unwrap();
    let mut places = 0;
    let clean = pod_with(|| {
        places += 1;
        Vec::new()
    });
    assert_eq!(pod.check(&clean), Ok(()));
    let fixed_width = vec![0xfd, 0x07, 0, 0, 0, 0];
    for unknown in [int(99, 0), text(1 << 28, "new"), fixed_width] {
        for place in 0..places {
            let mut visits = 0..;
            let bytes = pod_with(|| match visits.next() == Some(place) {
                true => unknown.clone(),
                false => Vec::new(),
            });
            let outcome = pod.check(&bytes);
            assert!(
                matches!(outcome, Err(Error::UnknownField { .. })),
                "{place}: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_field_that_changed_its_type_is_unknown() {
    let pod = Table::builtin().message(&pod_kind()).unwrap();
    let (message, number) = ("core.v1.PodStatus", 1);
    let outcome = pod.check(&nest(3, &[int(1, 5)]));
    assert_eq!(outcome, Err(Error::UnknownField { message, number }));
}

#[test]
fn a_field_taken_out_of_the_table_is_reported_and_never_dropped() {
    let older = Table::builtin().without_field("PodSpec", "priority");
    let older = older.message(&pod_kind()).unwrap();
    let bytes = pod_protobuf();
    let (message, number) = ("core.v1.PodSpec", 25);
    let unknown = Error::UnknownField { message, number };
    assert_eq!(older.check(&bytes).unwrap_err(), unknown);

    let mut object = protobuf(&pod_kind(), &bytes);
    object.format = trimtab_store::wire::Format::Protobuf(older);
    let decoded = object.decode::<Value>(&pod_kind(), ManagedFields::Keep);
    assert_eq!(decoded, Err(unknown));
}

#[test]
fn a_field_that_newer_releases_retired_is_still_known() {
    // `ResourceClaim.source` was last sent by 1.30.
    let bytes = nest(
        2,
        &[nest(39, &[text(1, "gpu"), nest(2, &[text(1, "claim")])])],
    );
    let pod: Value = protobuf(&pod_kind(), &bytes)
        .decode(&pod_kind(), ManagedFields::Keep)
        .unwrap();
    assert_eq!(
        pod["spec"]["resourceClaims"][0]["source"]["resourceClaimName"],
        "claim"
    );
}

#[test]
fn only_numbers_and_booleans_that_cannot_be_unset_have_a_zero() {
    let kind = Kind::new("apps", "v1", "Deployment");
    let deployment = Table::builtin().message(&kind).unwrap();
    for (path, zero) in [
        ("status.readyReplicas", Some(Zero::Number)),
        ("spec.paused", Some(Zero::Boolean)),
        (
            "spec.template.spec.containers[name=a].ports[0].hostPort",
            Some(Zero::Number),
        ),
        (
            "spec.template.spec.volumes[].nfs.readOnly",
            Some(Zero::Boolean),
        ),
        ("spec.replicas", None),
        ("spec.strategy.type", None),
        ("spec.paused.more", None),
        ("spec.template.spec.containers.tty", None),
        (
            "spec.template.spec.securityContext.supplementalGroups[]",
            None,
        ),
        ("metadata.labels.app", None),
        ("spec.unheardOf", None),
    ] {
        assert_eq!(deployment.zero(&path.parse().unwrap()), zero, "{path}");
    }
}

use serde_json::{Value, json};

use super::{
    Decision::{Adopt, Keep, Leave, Release},
    Membership::{Inside, Outside, SkippedUpstream},
    Objection::*,
    Owned, Owner,
};

fn merged<T: serde::de::DeserializeOwned>(mut base: Value, patch: Value) -> T {
    json_patch::merge(&mut base, &patch);
    serde_json::from_value(base).unwrap()
}

fn owner(patch: Value) -> Owner {
    let base = json!({
        "metadata": { "namespace": "shop", "name": "web", "uid": "1" },
        "spec": { "addOwnerRef": true, "selector": { "matchLabels": { "app": "web" } } },
    });
    Owner::new(&merged(base, patch))
}

fn object(metadata: Value) -> Owned {
    let base = json!({ "metadata": { "namespace": "shop", "name": "part", "uid": "2" } });
    merged(base, json!({ "metadata": metadata }))
}

fn reference(patch: Value) -> Value {
    let ours = json!({
        "apiVersion": "app.k8s.io/v1beta1", "kind": "Application", "name": "web", "uid": "1",
        "controller": false, "blockOwnerDeletion": true,
    });
    merged(ours, patch)
}

#[test]
fn each_objection_prevents_adoption_and_releases_only_our_kind_of_reference() {
    let none = || json!({});
    let spec = |spec: Value| json!({ "spec": spec });
    let annotated = |key: &str, value: &str| json!({ "annotations": { key: value } });
    for (objection, application, metadata, membership) in [
        (
            OtherNamespace,
            none(),
            json!({ "namespace": "bank" }),
            Inside,
        ),
        (Itself, none(), json!({ "uid": "1" }), Inside),
        (NotSelected, none(), none(), Outside),
        (
            NotAsked,
            spec(json!({ "addOwnerRef": null })),
            none(),
            Inside,
        ),
        (
            NoPositiveTerm,
            spec(json!({ "selector": { "matchLabels": { "app": null } } })),
            none(),
            Inside,
        ),
        (Spelling, none(), none(), SkippedUpstream),
        (
            OptedOut,
            none(),
            annotated("helm.sh/resource-policy", " Keep"),
            Inside,
        ),
        (
            OptedOut,
            none(),
            annotated("kube-app-manager/adopt", "no"),
            Inside,
        ),
    ] {
        let decide = |owners: Value| {
            let metadata = merged(metadata.clone(), json!({ "ownerReferences": owners }));
            owner(application.clone()).decide(&object(metadata), membership, true)
        };
        assert_eq!(decide(json!([])), Leave(objection));
        assert_eq!(decide(json!([reference(none())])), Release(objection));
        assert_eq!(
            decide(json!([reference(json!({ "controller": null }))])),
            Keep
        );
    }
}

#[test]
fn only_a_term_that_needs_a_label_allows_adoption() {
    for (operator, expected) in [
        ("In", Adopt),
        ("Exists", Adopt),
        ("NotIn", Leave(NoPositiveTerm)),
        ("DoesNotExist", Leave(NoPositiveTerm)),
    ] {
        let terms = json!({ "matchLabels": null, "matchExpressions": [{ "key": "a", "operator": operator }] });
        let owner = owner(json!({ "spec": { "selector": terms } }));
        assert_eq!(owner.decide(&object(json!({})), Inside, true), expected);
    }
}

#[test]
fn a_terminating_object_is_left_as_it_is() {
    let terminating = |owners: Value| {
        object(json!({ "deletionTimestamp": "2026-01-01T00:00:00Z", "ownerReferences": owners }))
    };
    let owner = owner(json!({}));
    assert_eq!(
        owner.decide(&terminating(json!([])), Inside, true),
        Leave(Terminating)
    );
    assert_eq!(
        owner.decide(&terminating(json!([reference(json!({}))])), Outside, true),
        Keep
    );
}

#[test]
fn disabling_adoption_keeps_what_matches_and_still_releases_the_rest() {
    let (owner, owned) = (
        owner(json!({})),
        object(json!({ "ownerReferences": [reference(json!({}))] })),
    );
    assert_eq!(
        owner.decide(&object(json!({})), Inside, false),
        Leave(Disabled)
    );
    assert_eq!(owner.decide(&owned, Inside, false), Keep);
    assert_eq!(owner.decide(&owned, Outside, false), Release(NotSelected));
}

#[test]
fn a_stale_uid_is_replaced_in_place_and_a_namesake_of_another_group_is_kept() {
    let stale = reference(json!({ "uid": "0", "controller": true }));
    let namesake = reference(json!({ "uid": "9", "apiVersion": "argoproj.io/v1alpha1" }));
    let (owner, object) = (
        owner(json!({})),
        object(json!({ "ownerReferences": [stale, namesake] })),
    );
    assert_eq!(owner.decide(&object, Inside, true), Adopt);
    assert_eq!(
        json!(owner.added_to(&object.metadata)),
        json!([reference(json!({})), namesake])
    );
}

#[test]
fn field_managers_tell_our_references_from_those_that_only_look_like_them() {
    for (writers, blocks, is_ours) in [
        (&[][..], true, true),
        (&[], false, false),
        (&[("kube-app-manager", "Update")], false, true),
        (&[("manager", "Update")], true, true),
        (&[("kubectl-client-side-apply", "Update")], true, false),
        (&[("helm", "Update")], true, false),
        (
            &[("kube-app-manager", "Update"), ("flux", "Apply")],
            true,
            false,
        ),
    ] {
        let entry = |manager: &str, operation: &str, uid: &str| {
            let fields = json!({ "f:metadata": { "f:ownerReferences": { format!(r#"k:{{"uid":"{uid}"}}"#): {} } } });
            json!({ "manager": manager, "operation": operation, "fieldsV1": fields })
        };
        let entries = writers
            .iter()
            .map(|(manager, operation)| entry(manager, operation, "1"));
        let object = object(json!({
            "ownerReferences": [reference(json!({ "blockOwnerDeletion": blocks }))],
            "managedFields": entries.chain([entry("kubectl", "Apply", "9")]).collect::<Value>(),
        }));
        assert_eq!(
            owner(json!({})).made_reference_on(&object.metadata),
            is_ours,
            "{writers:?}"
        );
    }
}

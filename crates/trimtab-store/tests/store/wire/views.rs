//! Every way to read an object gives the same in both formats.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use trimtab_query::Value::Text;
use trimtab_store::wire::{
    Encoded, Error, Header,
    ManagedFields::{Keep, Skip},
};

use super::sample::{extract, in_each_format, pod_json, pod_kind};

fn whole_pod() -> Value {
    let mut pod = pod_json();
    pod["apiVersion"] = "v1".into();
    pod["kind"] = "Pod".into();
    pod
}

#[test]
fn dynamic_typed_and_streamed_views_hold_the_whole_object() {
    let typed: Pod = serde_json::from_value(whole_pod()).unwrap();
    in_each_format(|object| {
        let kind = pod_kind();
        assert_eq!(object.decode(&kind, Keep), Ok(whole_pod()));
        assert_eq!(object.decode(&kind, Keep).as_ref(), Ok(&typed));
        assert_eq!(json!(object.serializable(&kind, Keep)), whole_pod());
    });
}

#[test]
fn managed_fields_are_skipped_on_request() {
    let mut expected = whole_pod();
    let metadata = expected["metadata"].as_object_mut().unwrap();
    metadata.remove("managedFields");
    in_each_format(|object| {
        assert_eq!(object.decode(&pod_kind(), Skip).as_ref(), Ok(&expected));
        assert_eq!(json!(object.serializable(&pod_kind(), Skip)), expected);
    });
}

#[test]
fn the_real_kind_replaces_what_the_bytes_say() {
    let object = Encoded::json(
        br#"{"kind":"PartialObjectMetadata","metadata":null,"apiVersion":"meta.k8s.io/v1"}"#,
    );
    let kind = pod_kind();
    let view = object.serializable(&kind, Skip);
    assert_eq!(
        serde_json::to_string(&view).unwrap(),
        r#"{"apiVersion":"v1","kind":"Pod","metadata":null}"#
    );
    assert_eq!(extract(&view, "kind")[..], [Text("Pod".into())]);
    assert_eq!(object.decode(&kind, Skip), Ok(Pod::default()));
}

#[test]
fn the_header_and_paths_are_read_without_decoding() {
    let header = Header {
        name: "web".into(),
        namespace: "shop".into(),
        uid: "u-1".into(),
        resource_version: "42".into(),
        generation: Some(3),
        terminating: false,
    };
    in_each_format(|object| {
        assert_eq!(object.header().as_ref(), Ok(&header));
        for path in [
            "spec.containers[].name",
            "spec.containers[name=app].livenessProbe.tcpSocket.port",
            "spec.containers[0].resources.limits.cpu",
            "spec.hostNetwork",
            "spec.priority",
            "spec.volumes[].emptyDir",
            "metadata.managedFields[0].fieldsV1['f:spec']",
        ] {
            assert_eq!(extract(&object, path), extract(&pod_json(), path), "{path}");
        }
    });
}

#[test]
fn a_json_header_reads_nothing_after_metadata() {
    let object =
        Encoded::json(br#"{"a":[],"metadata":{"name":"a\u0062","deletionTimestamp":"x"},?"#);
    let header = object.header().unwrap();
    assert_eq!((&*header.name, header.terminating), ("ab", true));
    assert!(Encoded::json(br#"{"metadata":{"name":"#).header().is_err());
}

#[test]
fn slim_structs_may_use_enums_options_newtypes_and_flatten() {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    struct Name(String);
    #[derive(Debug, PartialEq, Deserialize)]
    enum Word {
        Pod,
        Running,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "camelCase")]
    enum Handler {
        TcpSocket { port: Name },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Container {
        command: Option<(char, String)>,
        liveness_probe: Option<Handler>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Spec {
        priority: f64,
        containers: Vec<Container>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Metadata {
        labels: BTreeMap<Name, Option<Name>>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Rest {
        status: BTreeMap<String, Word>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Slim {
        kind: Option<Word>,
        metadata: Option<Metadata>,
        spec: Spec,
        #[serde(flatten)]
        rest: Rest,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Wrapper(Slim);

    let expected: Wrapper = serde_json::from_value(whole_pod()).unwrap();
    in_each_format(|object| assert_eq!(object.decode(&pod_kind(), Skip).as_ref(), Ok(&expected)));
}

/// The error of reading each container as a `C`.
fn container_error<C: DeserializeOwned>(object: Encoded<'_>) -> (String, String) {
    #[derive(Deserialize)]
    struct Spec<C> {
        #[serde(rename = "containers")]
        _containers: Vec<C>,
    }
    #[derive(Deserialize)]
    struct Slim<C> {
        #[serde(rename = "spec")]
        _spec: Spec<C>,
    }
    match object.decode::<Slim<C>>(&pod_kind(), Skip).err() {
        Some(Error::Mismatch { path, problem }) => (path, problem),
        other => ("no mismatch".into(), format!("{other:?}")),
    }
}

#[test]
#[expect(dead_code, reason = "these types are never decoded successfully")]
fn errors_name_the_path_and_never_the_value() {
    #[derive(Deserialize)]
    struct Image<T> {
        image: Option<T>,
    }
    #[derive(Deserialize)]
    struct Command<T> {
        command: T,
    }
    #[derive(Deserialize)]
    enum Known {
        Nginx,
    }
    struct Quoting;
    impl<'de> Deserialize<'de> for Quoting {
        fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            let value = String::deserialize(input)?;
            Err(serde::de::Error::custom(format!(
                "bad {value}, expected {value}"
            )))
        }
    }

    in_each_format(|object| {
        let image = "spec.containers[1].image";
        for ((path, problem), expected) in [
            (
                container_error::<Image<i32>>(object),
                (image, "expected i32"),
            ),
            (
                container_error::<Image<Known>>(object),
                (image, "expected `Nginx`"),
            ),
            (
                container_error::<Command<Value>>(object),
                ("spec.containers[1]", "missing field `command`"),
            ),
            (
                container_error::<Command<bool>>(object),
                ("spec.containers[0].command", "expected a boolean"),
            ),
        ] {
            assert_eq!((&*path, &*problem), expected);
        }
        let (path, problem) = container_error::<Image<Quoting>>(object);
        assert!(path.starts_with("spec.containers[1]"), "{path}");
        assert_eq!(problem, "the type refused the value");
        assert!(!format!("{object:?}").contains("104, 117, 110"));
    });
}

#[test]
fn a_failed_write_is_reported_as_that() {
    in_each_format(|object| {
        let kind = pod_kind();
        let view = object.serializable(&kind, Keep);
        for room in 0..serde_json::to_vec(&view).unwrap().len() {
            let error = serde_json::to_writer(&mut vec![0; room][..], &view).unwrap_err();
            assert!(
                error.to_string().contains("failed to write"),
                "{room}: {error}"
            );
        }
    });
}

//! The real API server calls webhooks that these tests serve on loopback.

mod admission;
mod conversion;
mod manifests;
mod protocol;

use std::net::Ipv4Addr;

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::Status;
use prometheus_client::{encoding::text, registry::Registry};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab::webhook::{
    Certificate, Change, Hook, Options, Refusal, Request, Server, Stage, Webhooks,
};
use trimtab_testkit::ControlPlane;

fn options(plane: &ControlPlane) -> Options {
    let mut options = Options::default();
    options.address = (Ipv4Addr::LOCALHOST, 0).into();
    options.certificate = Certificate::in_folder(plane.webhook_cert_dir().unwrap());
    options
}

fn labelled(key: &str, value: &str) -> LabelSelector {
    LabelSelector {
        match_labels: Some([(key.to_owned(), value.to_owned())].into()),
        match_expressions: None,
    }
}

fn allow_all() -> Hook {
    Hook::validating::<ConfigMap>(async |_, _| Ok(()))
}

fn refusal<T: std::fmt::Debug>(reply: kube::Result<T>) -> Status {
    match reply {
        Err(kube::Error::Api(status)) => *status,
        other => panic!("not a refusal: {other:?}"),
    }
}

#[track_caller]
fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

fn metrics(server: &Server) -> String {
    let (mut registry, mut page) = (Registry::default(), String::new());
    server.register_metrics(&mut registry);
    text::encode(&mut page, &registry).unwrap();
    page
}

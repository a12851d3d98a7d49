//! Plain requests to the API server, in either format.

use http::{Method, Request, header};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use serde_json::Value;
use trimtab_query::Kind;

pub(crate) const JSON: &str = "application/json";
pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

pub(crate) struct Served {
    pub(crate) kind: Kind,
    resource: APIResource,
}

impl Served {
    pub(crate) fn supports(&self, verb: &str) -> bool {
        self.resource.verbs.iter().any(|known| known == verb)
    }

    pub(crate) fn url(&self, namespace: Option<&str>) -> String {
        let root = if self.kind.group.is_empty() {
            "api"
        } else {
            "apis"
        };
        let namespace = namespace.filter(|_| self.resource.namespaced);
        let scope = namespace.map_or_else(String::new, |name| format!("/namespaces/{name}"));
        format!(
            "/{root}/{}{scope}/{}",
            self.kind.api_version(),
            self.resource.name
        )
    }
}

/// Every kind in every version that the server has, subresources aside.
pub(crate) async fn discover(client: &Client) -> Vec<Served> {
    let mut lists = vec![client.list_core_api_resources("v1").await.unwrap()];
    let groups = client.list_api_groups().await.unwrap().groups;
    for version in groups.iter().flat_map(|group| &group.versions) {
        let list = client.list_api_group_resources(&version.group_version);
        lists.push(list.await.unwrap());
    }
    let mut served = Vec::new();
    for list in lists {
        for resource in list.resources {
            if !resource.name.contains('/') {
                let kind = Kind::from_api_version(&list.group_version, &resource.kind);
                served.push(Served { kind, resource });
            }
        }
    }
    served
}

pub(crate) async fn send(
    client: &Client,
    method: Method,
    url: &str,
    accept: &str,
    body: Option<&Value>,
) -> Vec<u8> {
    let content_type = match method {
        Method::PATCH => "application/merge-patch+json",
        _ => JSON,
    };
    let body = body.map_or_else(Vec::new, |body| body.to_string().into_bytes());
    let request = Request::builder()
        .method(method)
        .uri(url)
        .header(header::ACCEPT, accept)
        .header(header::CONTENT_TYPE, content_type)
        .body(body.into());
    let (head, body) = client.send(request.unwrap()).await.unwrap().into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let text = String::from_utf8_lossy(&body);
    assert!(head.status.is_success(), "{url}: {text}");
    body.into()
}

pub(crate) async fn get(client: &Client, url: &str, accept: &str) -> Vec<u8> {
    send(client, Method::GET, url, accept, None).await
}

/// The object inside the magic number and the envelope.
pub(crate) fn unwrap_envelope(body: &[u8]) -> &[u8] {
    second_fields(body.strip_prefix(b"k8s\0").expect("a protobuf reply"))[0]
}

/// Field 2 is the object in an envelope, and the items in a list. Neither has number fields.
pub(crate) fn second_fields(mut message: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    while let Some(&tag) = message.split_off_first() {
        let last = message.iter().position(|&byte| byte < 0x80).unwrap();
        let digits = message.split_off(..=last).unwrap().iter().rev();
        let length = digits.fold(0, |sum, &digit| sum << 7 | usize::from(digit & 0x7f));
        let payload = message.split_off(..length).unwrap();
        if tag >> 3 == 2 {
            found.push(payload);
        }
    }
    found
}

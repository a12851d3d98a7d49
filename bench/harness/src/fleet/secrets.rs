//! Secrets that no compression can shrink.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use serde_json::json;
use trimtab_contender::protocol::Name;

use super::stencil::{Prototype, Stencil, hole};
use super::text::{time_after, uid};
use super::{Stored, namespace, namespaces, text};
use crate::cluster::Cluster;

/// The random bytes in each Secret.
pub(crate) const PAYLOAD_BYTES: usize = 32 * 1024;
const STAND_IN: &str = "cGF5bG9hZA==";

pub(crate) fn secret_name(number: usize, count: usize) -> Name {
    Name {
        namespace: namespace(number % namespaces(count)),
        name: format!("secret-{number}"),
    }
}

pub(super) async fn generate(
    cluster: &Cluster,
    count: usize,
) -> Result<impl Iterator<Item = Stored>> {
    Prototype::prepare(cluster).await?;
    let prototype = Prototype {
        api: "/api/v1",
        plural: "secrets",
        object: json!({ "metadata": { "name": hole("name") }, "data": { "payload": STAND_IN } }),
        manager: "kubectl-create",
        status: None,
    };
    let stencil = Stencil::cut(&prototype.admit(cluster).await?, &[(STAND_IN, "payload")]);
    let mut rng = Rng::with_seed(3);
    Ok((0..count).map(move |number| {
        let Name { namespace, name } = secret_name(number, count);
        let created = text::moment(&mut rng);
        let json = stencil.fill(|hole| match hole {
            "name" => name.clone(),
            "namespace" => namespace.clone(),
            "uid" => uid(&mut rng),
            "time" => time_after(&mut rng, created),
            _ => {
                let mut payload = vec![0; PAYLOAD_BYTES];
                rng.fill(&mut payload);
                BASE64_STANDARD.encode(payload)
            }
        });
        (format!("/registry/secrets/{namespace}/{name}"), json)
    }))
}

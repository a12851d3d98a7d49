//! Status, scale, eviction, and any other subresource.

use k8s_openapi::api::autoscaling::v1::Scale;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use trimtab_store::{Object, View};

use super::{
    DeleteOptions, Name, Objects, Patch,
    body::{body_of, json_of},
    live,
    write::{APPLY, JSON, STATUS, Write},
};
use crate::{
    Result,
    api::{Reply, Verb},
};

impl<K: View> Objects<K> {
    /// Patches the object through its `status` subresource.
    pub async fn patch_status(
        &self,
        name: impl Into<Name<'_>>,
        patch: &Patch,
    ) -> Result<Object<K>> {
        self.patch_at(STATUS, name.into(), patch).await
    }

    /// As [`force_apply`](Self::force_apply), through the `status` subresource.
    pub async fn apply_status(&self, object: &impl Serialize) -> Result<Object<K>> {
        self.apply_body(STATUS, &body_of(&self.kind(), object)?, true)
            .await
    }

    /// Sets the number of replicas through the `scale` subresource.
    pub async fn scale(&self, name: impl Into<Name<'_>>, replicas: u32) -> Result<Scale> {
        let patch = Patch::Merge(json!({ "spec": { "replicas": replicas } }));
        self.subresource("scale").patch(name, &patch).await
    }

    /// Asks for a Pod's eviction. One that does not exist is no error; one that a disruption
    /// budget protects gives an error that [`is_throttled`](crate::Error::is_throttled). Given an
    /// object and not just its name, it fails with a conflict instead of evicting a successor.
    pub async fn evict(&self, name: impl Into<Name<'_>>) -> Result<()> {
        self.evict_with(name, &DeleteOptions::new()).await
    }

    /// As [`evict`](Self::evict), under these conditions.
    pub async fn evict_with(
        &self,
        name: impl Into<Name<'_>>,
        options: &DeleteOptions,
    ) -> Result<()> {
        let name = name.into();
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": name.name },
            "deleteOptions": options.to_json(name.uid, self.settings().is_dry_run),
        });
        let evictions = self.subresource("eviction");
        match evictions.create::<Value>(name, &eviction).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Any subresource, such as `token`, `binding` or `resize`.
    pub fn subresource(&self, name: impl Into<String>) -> Subresource {
        Subresource {
            objects: self.view(),
            name: name.into(),
        }
    }
}

/// One subresource of a kind, from [`Objects::subresource`]. Bodies are sent as they are, and
/// replies are decoded as `T`. The next read of the object sees what a write did to it.
#[derive(Clone)]
pub struct Subresource {
    objects: Objects<Value>,
    name: String,
}

impl Subresource {
    /// Reads it from the server.
    pub async fn get<T: DeserializeOwned>(&self, object: impl Into<Name<'_>>) -> Result<T> {
        let object = object.into();
        self.objects.poll_later();
        let kind = self.objects.open().await?;
        let request = live::request(&kind, Verb::Get, self.objects.qualify(&kind, object)?);
        self.decode(&kind.api().send(request.subresource(&self.name)).await?)
    }

    /// Posts `body` to it.
    pub async fn create<T: DeserializeOwned>(
        &self,
        object: impl Into<Name<'_>>,
        body: &impl Serialize,
    ) -> Result<T> {
        let write = Write::new(Verb::Create, object.into(), JSON, self.encode(body)?);
        self.decode(&self.send(write).await?)
    }

    /// Puts `body` in its place.
    pub async fn replace<T: DeserializeOwned>(
        &self,
        object: impl Into<Name<'_>>,
        body: &impl Serialize,
    ) -> Result<T> {
        let write = Write::new(Verb::Update, object.into(), JSON, self.encode(body)?);
        self.decode(&self.send(write).await?)
    }

    /// Patches it.
    pub async fn patch<T: DeserializeOwned>(
        &self,
        object: impl Into<Name<'_>>,
        patch: &Patch,
    ) -> Result<T> {
        let (content_type, body) = patch.parts();
        let write = Write::new(Verb::Patch, object.into(), content_type, body);
        self.decode(&self.send(write).await?)
    }

    /// Applies `body` to it on the server, taking over the fields in conflict.
    pub async fn force_apply<T: DeserializeOwned>(
        &self,
        object: impl Into<Name<'_>>,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = super::patch::apply_patch(&json_of(&self.objects.kind(), body)?);
        let write = Write::new(Verb::Apply, object.into(), APPLY, body);
        self.decode(
            &self
                .send(Write {
                    force: true,
                    ..write
                })
                .await?,
        )
    }

    async fn send(&self, write: Write<'_>) -> Result<Reply> {
        let kind = self.objects.open().await?;
        let write = Write {
            name: self.objects.qualify(&kind, write.name)?,
            subresource: Some(&self.name),
            ..write
        };
        Ok(self.objects.write(&kind, write).await?.1)
    }

    fn encode(&self, body: &impl Serialize) -> Result<Vec<u8>> {
        Ok(json_of(&self.objects.kind(), body)?
            .to_string()
            .into_bytes())
    }

    /// serde's messages quote values, and a reply may be a token.
    fn decode<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.body).map_err(|error| {
            let (wanted, at) = (std::any::type_name::<T>(), error.column());
            trimtab_store::Error::Malformed {
                kind: format!("{}/{}", self.objects.kind().kind, self.name),
                reason: format!("it does not fit {wanted} at column {at}"),
            }
            .into()
        })
    }
}

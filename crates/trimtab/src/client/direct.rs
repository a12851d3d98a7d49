//! Creating, patching and applying: the writes that need no earlier read.

use serde::Serialize;
use serde_json::Value;
use trimtab_store::{Object, View};

use super::{
    Name, Objects, Patch,
    body::{body_of, name_in},
    patch::apply_patch,
    write::{APPLY, JSON, Write},
};
use crate::{Result, api::Verb};

impl<K: View> Objects<K> {
    /// Creates the object. It is never sent twice blindly: if the reply is lost, the error says
    /// that it may exist, and the next read asks the server.
    pub async fn create(&self, object: &K) -> Result<Object<K>>
    where
        K: Serialize,
    {
        let kind = self.open().await?;
        let body = body_of(kind.kind(), object)?;
        let given = name_in(&body);
        let name = Name {
            namespace: self.qualify_namespace(&kind, given)?,
            ..given
        };
        self.write_object(
            &kind,
            Write::new(Verb::Create, name, JSON, body.to_string().into_bytes()),
        )
        .await
    }

    /// Patches the object.
    pub async fn patch(&self, name: impl Into<Name<'_>>, patch: &Patch) -> Result<Object<K>> {
        self.patch_at(None, name.into(), patch).await
    }

    pub(super) async fn patch_at(
        &self,
        subresource: Option<&str>,
        name: Name<'_>,
        patch: &Patch,
    ) -> Result<Object<K>> {
        let kind = self.open().await?;
        let (content_type, body) = patch.parts();
        let write = Write {
            subresource,
            ..Write::new(Verb::Patch, self.qualify(&kind, name)?, content_type, body)
        };
        self.write_object(&kind, write).await
    }

    /// Server-side apply: makes this client's field manager the owner of exactly the fields in
    /// `object`. It fails with a conflict if another manager has set one of them differently.
    pub async fn apply(&self, object: &impl Serialize) -> Result<Object<K>> {
        self.apply_body(None, &body_of(&self.kind(), object)?, false)
            .await
    }

    /// As [`apply`](Self::apply), taking over the fields in conflict.
    pub async fn force_apply(&self, object: &impl Serialize) -> Result<Object<K>> {
        self.apply_body(None, &body_of(&self.kind(), object)?, true)
            .await
    }

    pub(crate) async fn apply_body(
        &self,
        subresource: Option<&str>,
        body: &Value,
        force: bool,
    ) -> Result<Object<K>> {
        let kind = self.open().await?;
        let name = self.qualify(&kind, name_in(body))?;
        let write = Write::new(Verb::Apply, name, APPLY, apply_patch(body));
        self.write_object(
            &kind,
            Write {
                subresource,
                force,
                ..write
            },
        )
        .await
    }
}

//! Bringing one child into its desired state.

use std::ops::Deref;

use serde::Serialize;
use serde_json::Value;
use trimtab_query::Kind;
use trimtab_store::{Object, View, wire::ManagedFields};

use super::{
    desired::{self, Desired},
    owner::{self, Ownership},
    settled::Settled,
    witness,
};
use crate::{
    Error, Objects, Result,
    client::{Conflicts, Name, decode_copy, json_of, name_in},
    controller::{Context, json::remove, outline::finalizers_of},
};

/// No stored object has this resourceVersion, so an apply that names it can only create.
const IF_ABSENT: &str = "1";

/// A child as [`Context::apply_owned`] left it. It dereferences to the [`Object`].
#[derive(Clone, Debug)]
pub struct Applied<K> {
    object: Object<K>,
    effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Created,
    Updated,
    None,
}

impl<K> Applied<K> {
    /// Whether it did not exist before.
    pub fn was_created(&self) -> bool {
        self.effect == Effect::Created
    }

    /// Whether it was created or updated.
    pub fn was_changed(&self) -> bool {
        self.effect != Effect::None
    }
}

impl<K> Deref for Applied<K> {
    type Target = Object<K>;

    fn deref(&self) -> &Object<K> {
        &self.object
    }
}

impl<'a, K> From<&'a Applied<K>> for Name<'a> {
    fn from(applied: &'a Applied<K>) -> Self {
        (&applied.object).into()
    }
}

impl Context {
    /// Makes `child` exist with these fields, owned by the reconciled object. It is a typed
    /// object, or JSON with `apiVersion` and `kind`; its namespace defaults to the owner's.
    ///
    /// Nothing is sent if nothing would change. Fields that were applied before and are left out
    /// now are removed, and anyone else's change to the child reruns the reconcile. An existing
    /// object that is not this owner's is refused with [`Error::NotOwned`].
    pub async fn apply_owned<T: View + Serialize>(&self, child: &T) -> Result<Applied<T>> {
        self.apply_as("apply_owned", child, false).await
    }

    /// As [`apply_owned`](Self::apply_owned), and takes over an existing object that has no
    /// controlling owner. It is then deleted with the reconciled object.
    pub async fn adopt<T: View + Serialize>(&self, child: &T) -> Result<Applied<T>> {
        self.apply_as("adopt", child, true).await
    }

    async fn apply_as<T: View + Serialize>(
        &self,
        call: &str,
        child: &T,
        may_adopt: bool,
    ) -> Result<Applied<T>> {
        let owner = self.subject(call)?;
        let mut child = Child::new(self, owner, json_of(owner.kind(), child)?, may_adopt).await?;
        let (object, effect) = child.settle().await?;
        if effect != Effect::None {
            let mut schedule = self.run.engine.schedule.lock();
            schedule.echoes.expect_as_child(&object);
        }
        let object = object.into_view();
        Ok(Applied { object, effect })
    }
}

struct Child<'a> {
    context: &'a Context,
    owner: &'a Object,
    objects: Objects<Value>,
    desired: Desired,
    is_in_reach: bool,
    may_adopt: bool,
}

impl<'a> Child<'a> {
    async fn new(
        context: &'a Context,
        owner: &'a Object,
        mut body: Value,
        may_adopt: bool,
    ) -> Result<Self> {
        let (Some(api_version), Some(kind)) = (body["apiVersion"].as_str(), body["kind"].as_str())
        else {
            return Err(Error::invalid(
                owner.kind(),
                "a child needs `apiVersion` and `kind`",
            ));
        };
        let objects = context
            .dynamic(Kind::from_api_version(api_version, kind))
            .view();
        let kind = objects.open().await?;
        let namespace = objects
            .qualify(&kind, name_in(&body))?
            .namespace()
            .to_owned();
        let is_in_reach = owner::is_in_reach(owner, &namespace);
        if !is_in_reach && !context.owns_by_label(kind.kind()) {
            let problem = format!(
                "{owner:?} cannot be the owner of {} outside its namespace; give the controller \
                 `owns_by_label` for this kind",
                name_in(&body)
            );
            return Err(Error::invalid(kind.kind(), problem));
        }
        desired::tidy(&mut body, kind.resource())?;
        if !namespace.is_empty() {
            body["metadata"]["namespace"] = namespace.into();
        }
        owner::mark(&mut body["metadata"], owner, is_in_reach)?;
        Ok(Self {
            desired: Desired::new(body, context.controller_name()),
            context,
            owner,
            objects,
            is_in_reach,
            may_adopt,
        })
    }

    async fn settle(&mut self) -> Result<(Object, Effect)> {
        let settled = self.context.shared(Settled::default);
        let mut conflicts = Conflicts::new(self.context);
        loop {
            let attempt = match self
                .objects
                .find_for_write(name_in(&self.desired.body))
                .await?
            {
                Some(found) if settled.contains(&found, &self.desired) => {
                    return Ok((found, Effect::None));
                }
                found => Box::pin(self.attempt(found)).await,
            };
            match attempt {
                Ok((object, effect)) => {
                    settled.insert(&object, &self.desired);
                    return Ok((object, effect));
                }
                Err(error) => conflicts.wait_or_fail(error).await?,
            }
        }
    }

    async fn attempt(&mut self, found: Option<Object>) -> Result<(Object, Effect)> {
        let found = match found {
            Some(found) => self.objects.complete(found).await?,
            None => None,
        };
        let Some(found) = found else {
            self.check_may_create()?;
            self.before_marking().await?;
            let created = self.send(&[("resourceVersion", IF_ABSENT)]).await?;
            return Ok((created, Effect::Created));
        };
        // A child that is too deep to compare counts as drifted.
        let live = decode_copy(&found, ManagedFields::Keep).or_else(|_| owner::marks_of(&found))?;
        let not_owned = |owner| Error::NotOwned {
            kind: found.kind().kind.clone(),
            object: found.key().into(),
            owner,
        };
        let same_object = ("uid", found.uid());
        let applied = match Ownership::of(&live, self.owner) {
            Ownership::Ours
                if self
                    .desired
                    .is_met_by(&live, self.context.controller_name()) =>
            {
                return Ok((found, Effect::None));
            }
            // Not its version too: a child's status changes often.
            Ownership::Ours => self.send(&[same_object]).await?,
            Ownership::Nobodys if self.may_adopt || self.desired.has_marked(&live) => {
                // The garbage collector may have just orphaned it, ahead of the owner's watch.
                if self.context.owner_now(self.owner).await?.is_terminating() {
                    return Err(self.owner_is_going());
                }
                self.before_marking().await?;
                self.send(&[same_object, ("resourceVersion", found.resource_version())])
                    .await?
            }
            Ownership::Nobodys => return Err(not_owned(None)),
            Ownership::Theirs(owner) => return Err(not_owned(Some(owner))),
        };
        let is_same = applied.resource_version() == found.resource_version();
        Ok((
            applied,
            if is_same {
                Effect::None
            } else {
                Effect::Updated
            },
        ))
    }

    /// A cleanup may make children, unless they would be left behind or deleted at once.
    fn check_may_create(&self) -> Result<()> {
        let is_collecting = |name: &String| name == "foregroundDeletion" || name == "orphan";
        if self.owner.is_terminating()
            && (!self.is_in_reach || finalizers_of(self.owner)?.iter().any(is_collecting))
        {
            return Err(self.owner_is_going());
        }
        Ok(())
    }

    async fn before_marking(&self) -> Result<()> {
        match self.is_in_reach {
            true => Ok(()),
            false => witness::summon(self.context, self.owner).await,
        }
    }

    fn owner_is_going(&self) -> Error {
        let problem = format!(
            "{} is being deleted, and takes no new children",
            self.owner.key()
        );
        Error::invalid(self.owner.kind(), problem)
    }

    async fn send(&mut self, preconditions: &[(&str, &str)]) -> Result<Object> {
        let body = &mut self.desired.body;
        for &(field, value) in preconditions {
            body["metadata"][field] = value.into();
        }
        let applied = self.objects.apply_body(None, body, true).await;
        for (field, _) in preconditions {
            remove(&mut body["metadata"], field);
        }
        Ok(applied?.into_view())
    }
}

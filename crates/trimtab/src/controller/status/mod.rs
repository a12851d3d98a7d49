//! Writing the reconciled object's status, only when it changes.

pub(super) mod conditions;

use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_query::Query;
use trimtab_store::Object;

use super::{
    Condition, Context,
    json::{drop_nulls, remove},
};
use crate::{
    Error, Result,
    client::{STATUS, carry_over, json_of},
};

const OBSERVED: &str = "status.observedGeneration";
const OBSERVED_IN_CONDITIONS: &str = "status.conditions[].observedGeneration";
/// How long a schema's lack of a field is believed.
const RECHECK_AFTER: Duration = Duration::from_secs(600);

/// When the reconciled kind's schema was found to lack each path.
#[derive(Default)]
struct Lacking(Mutex<HashMap<&'static str, Instant>>);

/// Gives a stored status as the caller's type sees it, if it fits.
type AsSeen = fn(&Value) -> Option<Value>;

impl Context {
    /// Sets the reconciled object's status and these conditions, in one write, and says whether
    /// anything had to change. Other conditions stay, and so do fields that `S` lacks.
    ///
    /// The status and each condition get the generation that this run saw as their
    /// `observedGeneration`, where the kind has that field.
    pub async fn set_status<S: Serialize + DeserializeOwned>(
        &self,
        status: S,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Result<bool> {
        let object = self.subject("set_status")?;
        let status = json_of(object.kind(), &status)?;
        let as_seen: AsSeen = |stored| serde_json::to_value(S::deserialize(stored).ok()?).ok();
        let conditions: Vec<_> = conditions.into_iter().collect();
        self.write_status(object, Some((status, as_seen)), &conditions)
            .await
    }

    /// Sets one condition and nothing else, and says whether it had to change.
    pub async fn set_condition(&self, condition: Condition) -> Result<bool> {
        let object = self.subject("set_condition")?;
        self.write_status(object, None, &[condition]).await
    }

    /// Removes the condition of this type, and says whether it was there.
    pub async fn remove_condition(&self, type_: &str) -> Result<bool> {
        let without = |status: &mut Value| {
            if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
                conditions.retain(|condition| condition["type"] != type_);
            }
            Ok(())
        };
        self.edit_status(self.subject("remove_condition")?, &without)
            .await
    }

    async fn write_status(
        &self,
        object: &Object,
        fields: Option<(Value, AsSeen)>,
        conditions: &[Condition],
    ) -> Result<bool> {
        let (mut overall, mut in_conditions) = (None, None);
        if fields.is_some() {
            overall = self.generation_for(object, OBSERVED).await;
        }
        if !conditions.is_empty() {
            in_conditions = self.generation_for(object, OBSERVED_IN_CONDITIONS).await;
        }
        let change = |status: &mut Value| {
            if let Some((fields, as_seen)) = &fields {
                *status = with_fields(object, status, as_seen(status), fields.clone())?;
            }
            if let Some(generation) = overall {
                status["observedGeneration"] = generation.into();
            }
            conditions
                .iter()
                .for_each(|it| it.merge_into(status, in_conditions));
            Ok(())
        };
        self.edit_status(object, &change).await
    }

    /// `change` is given a JSON object, empty if there is no status yet.
    async fn edit_status(
        &self,
        object: &Object,
        change: &(dyn Fn(&mut Value) -> Result<()> + Sync),
    ) -> Result<bool> {
        let mut edit = |_: &Object, raw: &Value| {
            let stored = raw.get("status").filter(|it| it.is_object());
            let mut status = stored.cloned().unwrap_or(json!({}));
            change(&mut status)?;
            let mut body = raw.clone();
            if stored.is_some() || status != json!({}) {
                body["status"] = status;
            }
            Ok(body)
        };
        let objects = self.untracked().dynamic(object.kind().clone()).view();
        match objects.edit(object.into(), STATUS, &mut edit).await {
            // There is nobody left to report to.
            Err(error) if error.is_not_found() => Ok(false),
            edited => Ok(edited?.1),
        }
    }

    /// `None` where the server would drop the field, so that it would look missing for ever.
    async fn generation_for(&self, object: &Object, path: &'static str) -> Option<i64> {
        let generation = object.generation()?;
        let lacking = self.shared(Lacking::default);
        if lacking
            .0
            .lock()
            .get(path)
            .is_some_and(|at| at.elapsed() < RECHECK_AFTER)
        {
            return None;
        }
        let objects = self.untracked().dynamic(object.kind().clone());
        if let Err(Error::Query(_)) = objects.filter(&Query::new().field_exists(path)).await {
            lacking.0.lock().insert(path, Instant::now());
            return None;
        }
        Some(generation)
    }
}

/// `stored`, with the fields that the caller's type knows replaced by those `given`.
fn with_fields(
    object: &Object,
    stored: &Value,
    seen: Option<Value>,
    mut given: Value,
) -> Result<Value> {
    let invalid = |problem| Err(Error::invalid(object.kind(), problem));
    if !given.is_object() {
        return invalid("a status must serialize to a JSON object");
    }
    // Of an empty status the type sees only its own defaults, which are still to be written.
    let is_new = stored.as_object().is_some_and(|fields| fields.is_empty());
    let mut seen = seen.filter(|_| !is_new).unwrap_or(json!({}));
    let [seen_conditions, given_conditions] = [&mut seen, &mut given].map(|status| {
        drop_nulls(status);
        remove(status, "observedGeneration");
        remove(status, "conditions").filter(|all| *all != json!([]))
    });
    if given_conditions.is_some() && given_conditions != seen_conditions {
        return invalid(
            "pass conditions as the second argument of `set_status`, not in the status",
        );
    }
    carry_over(object.kind(), stored, &seen, &given)
}

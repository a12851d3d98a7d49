//! How a handler says no.

use std::fmt::{self, Display};

use kube::core::{
    Status,
    response::{StatusCause, StatusDetails, reason},
};

use super::Request;

/// A handler's reason not to admit a request. Whoever sent the request sees its message.
///
/// `?` turns any other error into a refusal with the code 500.
#[derive(Clone, Debug)]
pub struct Refusal(Box<Status>);

impl Refusal {
    /// The request is not allowed: 403 Forbidden. For a wrong field, use [`FieldErrors`].
    pub fn denied(message: impl Display) -> Self {
        Self::new(403, reason::FORBIDDEN, message)
    }

    /// Refuses with a code, reason and details of your own.
    pub fn with_status(status: Status) -> Self {
        Self(Box::new(status))
    }

    pub(super) fn bad_request(message: impl Display) -> Self {
        Self::new(400, reason::BAD_REQUEST, message)
    }

    pub(super) fn internal(message: impl Display) -> Self {
        Self::new(500, reason::INTERNAL_ERROR, message)
    }

    fn new(code: u16, reason: &str, message: impl Display) -> Self {
        Self::with_status(Status::failure(&message.to_string(), reason).with_code(code))
    }

    pub(super) fn status(&self) -> &Status {
        &self.0
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::internal(error.into())
    }
}

/// All that is wrong with an object's fields, to be told at once as the API server tells it.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is refused until `check` is called"]
pub struct FieldErrors(Vec<StatusCause>);

impl FieldErrors {
    /// No errors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value at `field`, such as `spec.ports[0].name`, is wrong.
    pub fn invalid(&mut self, field: impl Into<String>, why: impl Display) {
        self.push(field.into(), "FieldValueInvalid", "Invalid value", &why);
    }

    /// The field must be set.
    pub fn required(&mut self, field: impl Into<String>, why: impl Display) {
        self.push(field.into(), "FieldValueRequired", "Required value", &why);
    }

    /// The field may not be set, or may not change.
    pub fn forbidden(&mut self, field: impl Into<String>, why: impl Display) {
        self.push(field.into(), "FieldValueForbidden", "Forbidden", &why);
    }

    /// The value must be unique, and is not.
    pub fn duplicate(&mut self, field: impl Into<String>, why: impl Display) {
        self.push(field.into(), "FieldValueDuplicate", "Duplicate value", &why);
    }

    /// The value names something that does not exist.
    pub fn not_found(&mut self, field: impl Into<String>, why: impl Display) {
        self.push(field.into(), "FieldValueNotFound", "Not found", &why);
    }

    fn push(&mut self, field: String, reason: &str, summary: &str, why: &dyn Display) {
        self.0.push(StatusCause {
            reason: reason.to_owned(),
            message: format!("{summary}: {why}"),
            field,
        });
    }

    /// Refuses the request as 422 Invalid, with a cause for each error, if there are any.
    pub fn check(self, request: &Request) -> Result<(), Refusal> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (kind, name) = (request.kind(), request.name());
        let describe = |cause: &StatusCause| format!("{}: {}", cause.field, cause.message);
        let causes: Vec<String> = self.0.iter().map(describe).collect();
        let message = format!("{} {name:?} is invalid: {}", kind.kind, causes.join("; "));
        let mut refusal = Refusal::new(422, reason::INVALID, message);
        refusal.0.details = Some(StatusDetails {
            name: name.to_owned(),
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            uid: String::new(),
            causes: self.0,
            retry_after_seconds: 0,
        });
        Err(refusal)
    }
}

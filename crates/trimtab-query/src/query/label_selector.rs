//! Conversion from the `LabelSelector` struct: whole, or not at all.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::Query;
use super::builder::check_label;
use crate::Error;
use crate::syntax::labels::check_value;

impl Query {
    /// Adds every term of a `LabelSelector`. As in Kubernetes, an absent selector matches nothing
    /// and an empty one matches everything.
    pub fn selector(self, selector: Option<&LabelSelector>) -> Result<Self, Error> {
        self.try_and(selector.map_or_else(|| Ok(Self::nothing()), Self::try_from)?)
    }

    fn expression(self, expression: &LabelSelectorRequirement) -> Result<Self, Error> {
        let LabelSelectorRequirement { key, operator, .. } = expression;
        let values = expression.values.as_deref().unwrap_or_default();
        for value in values {
            check_label(value, check_value)?;
        }
        let problem = match (operator.as_str(), values.is_empty()) {
            ("In", false) => return Ok(self.label_in(key, values)),
            ("NotIn", false) => return Ok(self.label_not_in(key, values)),
            ("Exists", true) => return Ok(self.label_exists(key)),
            ("DoesNotExist", true) => return Ok(self.label_absent(key)),
            ("In" | "NotIn", true) => "this operator needs at least one value",
            ("Exists" | "DoesNotExist", false) => "this operator takes no values",
            _ => "the operator must be In, NotIn, Exists or DoesNotExist",
        };
        Err(Error::InvalidExpression {
            key: key.clone(),
            operator: operator.clone(),
            problem,
        })
    }
}

impl TryFrom<&LabelSelector> for Query {
    type Error = Error;

    fn try_from(selector: &LabelSelector) -> Result<Self, Error> {
        // No `..` here: a member added to the struct must break the build, not be dropped.
        let LabelSelector {
            match_labels,
            match_expressions,
        } = selector;
        let mut query = Self::new();
        for (key, value) in match_labels.iter().flatten() {
            check_label(value, check_value)?;
            query = query.label_eq(key, value);
        }
        for expression in match_expressions.iter().flatten() {
            query = query.expression(expression)?;
        }
        query.check()?;
        Ok(query)
    }
}

//! Checking a path against a schema, and saying how to mend it.

use super::{Node, NodeId, Scalar, Schema};
use crate::order::Measure;
use crate::predicate::Predicate;
use crate::syntax::path::print;
use crate::{Error, Kind, Path, Step};

/// What is done with the values at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Presence,
    Equality,
    Sort,
    NumberOrder,
    TimeOrder,
}

impl Usage {
    pub(crate) fn of(predicate: &Predicate) -> Self {
        match predicate {
            Predicate::Exists => Self::Presence,
            Predicate::In(_) => Self::Equality,
            Predicate::Order(_, bound) if matches!(bound.measure, Measure::Time(_)) => {
                Self::TimeOrder
            }
            Predicate::Order(..) | Predicate::Integer(..) => Self::NumberOrder,
        }
    }
}

impl Schema {
    pub(crate) fn check(&self, path: &Path, usage: Usage, kind: &Kind) -> Result<(), Error> {
        let check = Check {
            schema: self,
            steps: path.steps(),
            kind,
        };
        let mut node = self.node(self.root);
        for (at, step) in path.steps().iter().enumerate() {
            node = check.step(node, at, step)?;
        }
        check.leaf(node, usage)
    }
}

struct Check<'a> {
    schema: &'a Schema,
    steps: &'a [Step],
    kind: &'a Kind,
}

impl<'a> Check<'a> {
    fn step(&self, node: &'a Node, at: usize, step: &Step) -> Result<&'a Node, Error> {
        match (node, step) {
            (Node::Open | Node::Reference(_), _) => Ok(node),
            (Node::Object { fields, others }, Step::Field(name)) => {
                self.field(fields, *others, name, at, |near| Step::Field(near.into()))
            }
            (Node::List(element), Step::Any | Step::Index(_)) => Ok(self.schema.node(*element)),
            (Node::List(element), Step::Where { key, value }) => {
                let element = self.schema.node(*element);
                self.condition(element, key, value, at)?;
                Ok(element)
            }
            (Node::List(_), Step::Field(name)) => {
                let fix = match name.parse() {
                    Ok(index) => self.replacing(at..at + 1, Step::Index(index)),
                    Err(_) => self.replacing(at..at, Step::Any),
                };
                Err(self.wrong_type(at, &format!("is a list: write {fix}")))
            }
            (Node::Object { .. }, _) => Err(self.wrong_type(at, "is an object, not a list")),
            (Node::Scalar(_), _) => {
                let fix = self.as_dotted_key(at).map(|fix| format!(": write {fix}"));
                let fix = fix.unwrap_or_default();
                Err(self.wrong_type(at, &format!("has nothing inside it{fix}")))
            }
        }
    }

    fn field(
        &self,
        fields: &[(Box<str>, NodeId)],
        others: Option<NodeId>,
        name: &str,
        at: usize,
        respell: impl Fn(&str) -> Step,
    ) -> Result<&'a Node, Error> {
        let found = fields.binary_search_by(|(field, _)| (**field).cmp(name));
        let found = found.ok().and_then(|index| fields.get(index));
        if let Some(id) = found.map(|(_, id)| *id).or(others) {
            return Ok(self.schema.node(id));
        }
        let known: Vec<_> = fields.iter().map(|(field, _)| field.to_string()).collect();
        Err(Error::UnknownField {
            kind: self.kind.kind.clone(),
            path: print(self.steps),
            nearest: nearest(name, &known).map(|near| self.replacing(at..at + 1, respell(near))),
            known,
        })
    }

    fn condition(&self, element: &Node, key: &str, value: &str, at: usize) -> Result<(), Error> {
        let respell = |near: &str| Step::Where {
            key: near.into(),
            value: value.into(),
        };
        let compared = match element {
            Node::Object { fields, others } => self.field(fields, *others, key, at, respell)?,
            Node::Open | Node::Reference(_) => element,
            _ => return Err(self.wrong_type(at, "holds no objects: use [] for its elements")),
        };
        if matches!(compared, Node::List(_) | Node::Object { .. }) {
            let problem = format!("has a list or object at {key:?}: choose elements by a scalar");
            return Err(self.wrong_type(at, &problem));
        }
        Ok(())
    }

    fn leaf(&self, node: &Node, usage: Usage) -> Result<(), Error> {
        let end = self.steps.len();
        let problem = match (node, usage) {
            (_, Usage::Presence) => return Ok(()),
            (Node::List(_), _) => {
                let fix = self.replacing(end..end, Step::Any);
                format!("is a list: write {fix} for any of its elements")
            }
            (Node::Object { fields, .. }, _) => {
                let inner = fields.first().map_or("some.key", |(name, _)| name);
                let fix = self.replacing(end..end, Step::Field(inner.into()));
                format!("is an object: name a field in it, such as {fix}")
            }
            (Node::Scalar(Scalar::Boolean), Usage::NumberOrder | Usage::TimeOrder) => {
                "is a boolean: compare it with =true or =false".into()
            }
            (Node::Scalar(Scalar::Number), Usage::TimeOrder) => {
                "is a number: compare it with a number".into()
            }
            (Node::Scalar(Scalar::Time), Usage::NumberOrder) => {
                "is a time: compare it with one such as 2030-01-31T12:00:00Z".into()
            }
            _ => return Ok(()),
        };
        Err(self.wrong_type(end, &problem))
    }

    /// The path with the steps from just before `at` joined into one key, if `at` is inside a map.
    fn as_dotted_key(&self, at: usize) -> Option<String> {
        let start = at.checked_sub(1)?;
        let mut parent = self.schema.node(self.schema.root);
        for (at, step) in self.steps.iter().enumerate().take(start) {
            parent = self.step(parent, at, step).ok()?;
        }
        let Node::Object { others, .. } = parent else {
            return None;
        };
        let names = self.steps.iter().skip(start).map(|step| match step {
            Step::Field(name) => Some(&**name),
            _ => None,
        });
        let key = others.and(names.collect::<Option<Vec<_>>>())?.join(".");
        Some(self.replacing(start..self.steps.len(), Step::Field(key.into())))
    }

    fn replacing(&self, range: std::ops::Range<usize>, step: Step) -> String {
        let mut steps = self.steps.to_vec();
        steps.splice(range, [step]);
        print(&steps)
    }

    /// `problem` describes the value that the first `at` steps lead to.
    fn wrong_type(&self, at: usize, problem: &str) -> Error {
        let place = print(self.steps.get(..at).unwrap_or_default());
        Error::WrongType {
            kind: self.kind.kind.clone(),
            path: print(self.steps),
            problem: format!("{place} {problem}"),
        }
    }
}

fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = (name.len() / 3).max(2);
    let candidates = known
        .iter()
        .filter(|field| field.len().abs_diff(name.len()) <= allowed)
        .map(|field| (strsim::osa_distance(&name, &field.to_lowercase()), field));
    let (distance, field) = candidates.min()?;
    (distance <= allowed).then_some(field)
}

//! Giving a query's terms their meaning on one kind.

use std::sync::Arc;

use super::Query;
use crate::filter::{Missing, Remote};
use crate::predicate::Predicate;
use crate::schema::{Schema, Usage};
use crate::server_labels::{self, OLDEST_MINOR, ServerLabel};
use crate::syntax::{Field, Requirement, Subject, labels};
use crate::{Clause, Dialect, Error, Filter, Key, Path, Step, Term};

impl Query {
    /// Checks every term against one kind, and applies the kind's aliases and defaults.
    pub fn resolve(&self, dialect: &dyn Dialect) -> Result<Filter, Error> {
        self.check()?;
        let mut filter = Filter::nothing();
        for requirements in &self.alternatives {
            let mut terms = Vec::with_capacity(requirements.len());
            // An impossible alternative is still checked to its end, to report its mistakes.
            let mut possible = true;
            for requirement in requirements {
                let term = resolve_term(requirement, dialect)?;
                match term.outcome_for_all() {
                    Some(holds) => possible &= holds,
                    None => terms.push(term),
                }
            }
            if possible {
                filter.add(Clause::new(terms));
            }
        }
        Ok(filter)
    }

    /// The key of a checked path, alias or index name, to sort by.
    pub fn resolve_key(label: &str, dialect: &dyn Dialect) -> Result<Key, Error> {
        Ok(resolve_field(&Field::new(label), Usage::Sort, dialect)?.key)
    }
}

/// What a field label stands for.
struct Meaning {
    key: Key,
    missing: Missing,
    remote: Remote,
    /// Whether the server knows the label as it was spelled, so that its grammar applies.
    is_servers: bool,
}

impl Meaning {
    fn local(key: Key, missing: Missing) -> Self {
        Self {
            key,
            missing,
            remote: Remote::Never,
            is_servers: false,
        }
    }

    fn servers(key: Key, remote: Remote) -> Self {
        Self {
            key,
            missing: Missing::Empty,
            remote,
            is_servers: true,
        }
    }

    fn constant(text: &str) -> Self {
        Self::local(Key::Constant(text.into()), Missing::Empty)
    }

    fn index(name: Arc<str>) -> Self {
        Self::local(Key::Index(name), Missing::NoMatch)
    }

    fn built_in(label: &ServerLabel, is_servers: bool, dialect: &dyn Dialect) -> Self {
        let supported = label.since <= dialect.server_minor().unwrap_or(OLDEST_MINOR);
        Self {
            key: label.key.clone(),
            missing: label.zero.map_or(Missing::Empty, Missing::Zero),
            remote: match supported {
                true => Remote::As(label.label),
                false => Remote::Never,
            },
            is_servers,
        }
    }
}

fn resolve_term(requirement: &Requirement, dialect: &dyn Dialect) -> Result<Term, Error> {
    let meaning = match &requirement.subject {
        Subject::Label(key) => Meaning::local(Key::Label(key.clone()), Missing::NoMatch),
        Subject::Field(field) => resolve_field(field, Usage::of(&requirement.predicate), dialect)?,
    };
    let mut predicate = match &requirement.own_reading {
        Some(own) if !meaning.is_servers => (**own).clone()?,
        _ => requirement.predicate.clone(),
    };
    let mut negated = requirement.negated;
    // An object's header makes no difference between an empty name or namespace and none.
    let in_header = matches!(meaning.key, Key::Name | Key::Namespace);
    let is_blank = matches!(&meaning.key, Key::Constant(text) if text.is_empty());
    if (in_header || is_blank) && predicate == Predicate::Exists {
        (predicate, negated) = (Predicate::equals(String::new()), !negated);
    }
    Ok(Term {
        key: meaning.key,
        predicate,
        negated,
        missing: meaning.missing,
        remote: meaning.remote,
    })
}

fn resolve_field(field: &Field, usage: Usage, dialect: &dyn Dialect) -> Result<Meaning, Error> {
    let path = match field {
        Field::Path(path) => path,
        Field::Name(name) if dialect.has_index(name) => return Ok(Meaning::index(name.clone())),
        Field::Name(name) => &name.parse()?,
    };
    let (kind, label) = (dialect.kind(), path.as_str());
    match label {
        "metadata.name" => return Ok(Meaning::servers(Key::Name, Remote::As("metadata.name"))),
        "metadata.namespace" => return namespace(dialect),
        _ if usage == Usage::Equality && server_labels::is_always_empty(kind, label) => {
            return Ok(Meaning::servers(Key::Constant("".into()), Remote::Never));
        }
        _ => {}
    }
    let built_in = server_labels::of(kind);
    if let Some(found) = built_in.iter().find(|entry| entry.label == label) {
        // An alias takes its twin's spelling, so that the two give equal terms.
        let twin = built_in.iter().find(|entry| entry.key == found.key);
        return Ok(Meaning::built_in(twin.unwrap_or(found), true, dialect));
    }
    if dialect.has_index(label) {
        return Ok(Meaning::index(label.into()));
    }
    if let Some(found) = built_in.iter().find(|entry| entry.reads(path)) {
        return Ok(Meaning::built_in(found, false, dialect));
    }
    match label {
        "apiVersion" => Ok(Meaning::constant(&kind.api_version())),
        "kind" => Ok(Meaning::constant(&kind.kind)),
        _ => resolve_path(path, usage, dialect),
    }
}

fn namespace(dialect: &dyn Dialect) -> Result<Meaning, Error> {
    let (kind, namespaced) = (dialect.kind(), dialect.namespaced());
    let remote = Remote::As("metadata.namespace");
    match (
        namespaced,
        server_labels::accepts_namespace(kind, namespaced),
    ) {
        (true, true) => Ok(Meaning::servers(Key::Namespace, remote)),
        (true, false) => Ok(Meaning::local(Key::Namespace, Missing::Empty)),
        (false, true) => Ok(Meaning::servers(Key::Constant("".into()), Remote::Never)),
        (false, false) => Err(Error::ClusterScoped {
            kind: kind.kind.clone(),
        }),
    }
}

fn resolve_path(path: &Path, usage: Usage, dialect: &dyn Dialect) -> Result<Meaning, Error> {
    let schema = match path.is_metadata() {
        true => Schema::of_metadata(),
        false => dialect.schema().ok_or(Error::SchemaNeeded)?,
    };
    schema.check(path, usage, dialect.kind())?;
    if schema.is_selectable(path) {
        return Ok(Meaning::servers(Key::Path(path.clone()), Remote::AsPath));
    }
    if let [_, Step::Field(map), Step::Field(key)] = path.steps()
        && path.is_metadata()
        && &**map == "labels"
        && labels::check_key(key).is_ok()
    {
        return Ok(Meaning::local(Key::Label((**key).into()), Missing::Empty));
    }
    let missing = dialect.zero(path).map_or(Missing::Empty, Missing::Zero);
    let key = Key::Path(path.with_zeros(|key| dialect.zero(key)));
    Ok(Meaning::local(key, missing))
}

//! Where the objects that match a filter can be, whatever else changes about them.

use trimtab_query::{Clause, Filter, Query};

/// Everything in the namespaces to which `filter` keeps.
pub(super) fn namespaces_of(filter: &Filter) -> Query {
    any_of(filter, in_its_namespaces)
}

/// Everything with the namespaces and names to which `filter` keeps.
pub(in crate::controller) fn keys_of(filter: &Filter) -> Query {
    any_of(filter, |clause| {
        in_its_namespaces(clause).and(among("metadata.name", clause.names()))
    })
}

fn any_of(filter: &Filter, place: fn(&Clause) -> Query) -> Query {
    let places = filter.clauses().iter().map(place);
    places.fold(Query::nothing(), Query::or)
}

fn in_its_namespaces(clause: &Clause) -> Query {
    among("metadata.namespace", clause.namespaces())
}

fn among(path: &str, values: Option<Vec<&str>>) -> Query {
    values.map_or_else(Query::new, |values| Query::new().field_in(path, values))
}

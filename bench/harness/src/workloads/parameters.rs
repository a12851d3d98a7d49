//! Draws the queries' parameters from what the cluster holds.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use trimtab_contender::protocol::{Filter, Read};

use crate::cluster::{Entry, Survey};

/// One query, with its parameter's values.
pub(super) struct Query {
    pub(super) name: &'static str,
    /// How many times faster than the best peer it should be.
    pub(super) goal: f64,
    /// Rotated through by the handles-only and rotating loops.
    pub(super) values: Vec<Read>,
    /// How many of the values the warm loop takes, and how often it repeats each.
    pub(super) warm: (usize, u32),
    /// Values whose objects no other cold read returns, of this query or another.
    pub(super) cold: Vec<Read>,
}

pub(super) struct Parameters {
    pub(super) node: Query,
    pub(super) app: Query,
    pub(super) teams: Query,
    pub(super) get: Query,
    /// Label queries that find one Pod each.
    pub(super) one_result: Vec<Read>,
}

impl Parameters {
    pub(super) fn draw(survey: &Survey) -> Result<Self> {
        // Values come from random Pods, so a large workload is asked for more often than a small one.
        let mut pods: Vec<_> = survey.entries.iter().collect();
        Rng::with_seed(1).shuffle(&mut pods);
        let nodes = distinct(pods.iter().filter_map(|pod| on_node(pod)));
        let apps = distinct(pods.iter().filter_map(|pod| in_app(pod)));
        let teams = distinct(pods.chunks(2).filter_map(in_teams));
        let names = distinct(pods.iter().map(|pod| Read::Get(pod.name())));
        ensure!(
            ![&nodes, &apps, &teams]
                .iter()
                .any(|values| values.is_empty()),
            "the queries need Pods that are on nodes and have the labels app, team and tier"
        );
        let is_single = |read: &&Read| survey.answer(read).count == 1;
        let one_result = apps.iter().filter(is_single).take(50).cloned().collect();

        let mut taken = HashSet::new();
        let mut query = |name, goal, all: Vec<Read>, (values, cold), warm| {
            let is_untouched = |read: &&Read| {
                let found: Vec<_> = survey.find(read).into_iter().map(Entry::name).collect();
                let is_free = !found.is_empty() && !found.iter().any(|pod| taken.contains(pod));
                taken.extend(found.into_iter().filter(|_| is_free));
                is_free
            };
            Query {
                name,
                goal,
                cold: all
                    .iter()
                    .filter(is_untouched)
                    .take(cold)
                    .cloned()
                    .collect(),
                values: all.into_iter().take(values).collect(),
                warm,
            }
        };
        // The widest query chooses its cold values first, or it would find none untouched.
        Ok(Self {
            teams: query("`team in (a,b),tier!=web`", 50.0, teams, (50, 2), (50, 1)),
            node: query("active Pods on a node", 10.0, nodes, (50, 20), (50, 2)),
            app: query("one label in a namespace", 20.0, apps, (50, 30), (50, 2)),
            get: query("get by name", 2.0, names, (2000, 500), (100, 32)),
            one_result,
        })
    }

    /// The three queries that use five indexes between them.
    pub(super) fn lists(&self) -> [&Query; 3] {
        [&self.node, &self.app, &self.teams]
    }

    pub(super) fn queries(&self) -> [&Query; 4] {
        [&self.node, &self.app, &self.teams, &self.get]
    }
}

impl Query {
    pub(super) fn first(&self, count: usize) -> Vec<Read> {
        self.values.iter().take(count).cloned().collect()
    }
}

fn distinct(reads: impl Iterator<Item = Read>) -> Vec<Read> {
    let mut seen = HashSet::new();
    reads.filter(|read| seen.insert(read.clone())).collect()
}

fn on_node(pod: &Entry) -> Option<Read> {
    let node = pod.node()?.to_owned();
    Some(Read::List(Filter::Node { node }))
}

fn in_app(pod: &Entry) -> Option<Read> {
    let (namespace, app) = (pod.name().namespace, pod.label("app")?.to_owned());
    Some(Read::List(Filter::App { namespace, app }))
}

fn in_teams(pods: &[&Entry]) -> Option<Read> {
    let mut teams = [pods.first()?.label("team")?, pods.last()?.label("team")?].map(str::to_owned);
    teams.sort();
    (teams[0] != teams[1]).then_some(Read::List(Filter::Teams { teams }))
}

//! What one client read, wrote and heard, and whether the server's history allows it.
//!
//! Each key has a floor: the oldest state that the client may still see. A read must fit a state
//! at or above the floor as it was when the read began. Reads, own writes and events raise it.

use std::{
    collections::BTreeMap,
    fmt::Write,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use trimtab::Client;

use crate::{
    ledger::{Ledger, Pages},
    report::{self, clock},
    world::{Item, Key, Question},
};

const LONGEST_READ: Duration = Duration::from_secs(60);

pub(crate) enum Fact {
    Read(Question, Vec<Item>),
    /// A write was answered with this state.
    Wrote(Key, Item),
    /// A write with this token failed, or was given up.
    Tried(Key, String),
    /// A delete succeeded, which was sent after the server had reached this revision.
    Deleted(Key, u64),
    /// An event carried this state.
    Heard(Key, Item),
    /// An event said that the object with this UID was deleted.
    HeardDeletion(Key, String),
}

struct Note {
    began: Instant,
    ended: Instant,
    fact: Fact,
}

pub(crate) struct Journal {
    pub(crate) client: String,
    /// The server's revision when the client was made.
    born: u64,
    /// In order of their end.
    notes: Mutex<Vec<Note>>,
    /// Each floor, with when it rose to that.
    floors: Mutex<BTreeMap<Key, Vec<(Instant, u64)>>>,
}

impl Journal {
    pub(crate) fn new(client: &str, ledger: &Ledger) -> Self {
        Self {
            client: client.into(),
            born: ledger.read().revision,
            notes: Mutex::default(),
            floors: Mutex::default(),
        }
    }

    pub(crate) fn note(&self, began: Instant, fact: Fact) {
        let mut notes = self.notes.lock();
        let ended = Instant::now();
        notes.push(Note { began, ended, fact });
    }

    pub(crate) async fn ask(
        &self,
        client: &Client,
        question: Question,
    ) -> trimtab::Result<Vec<Item>> {
        let began = Instant::now();
        let answer = question.ask(client).await;
        match &answer {
            Ok(items) => self.note(began, Fact::Read(question, items.clone())),
            Err(_) => report::count("failed reads", 1),
        }
        answer
    }

    pub(crate) async fn check(&self, ledger: &Ledger) {
        let notes = std::mem::take(&mut *self.notes.lock());
        ledger.catch_up().await;
        let (pages, mut floors) = (ledger.read(), self.floors.lock());
        for (at, note) in notes.iter().enumerate() {
            report::count(note.fact.label(), 1);
            for key in note.fact.keys() {
                let rises = floors.entry(key).or_default();
                let earlier = &rises[..rises.partition_point(|(when, _)| *when < note.began)];
                let floor = earlier.last().map_or(self.born, |(_, floor)| *floor);
                let Some(revision) = note.earliest_fit(key, floor, &pages) else {
                    report::violation(self.explain(key, floor, &notes[..=at], &pages));
                    continue;
                };
                if revision > rises.last().map_or(self.born, |(_, floor)| *floor) {
                    rises.push((note.ended, revision));
                }
            }
        }
        // No read that is still on its way began as long ago.
        for rises in floors.values_mut() {
            let old = rises.partition_point(|(when, _)| when.elapsed() > LONGEST_READ);
            rises.drain(..old.saturating_sub(1));
            rises.shrink_to_fit();
        }
    }

    fn explain(&self, key: Key, floor: u64, notes: &[Note], pages: &Pages) -> String {
        let mut text = format!(
            "{}: the last of these fits no state of {key} from revision {floor} on",
            self.client
        );
        let about_key = notes.iter().filter(|it| it.fact.keys().contains(&key));
        let recent: Vec<_> = about_key.rev().take(12).collect();
        for Note { began, ended, fact } in recent.into_iter().rev() {
            let (began, ended, fact) = (clock(*began), clock(*ended), fact.describe(key));
            write!(text, "\n  {began:.3?}..{ended:.3?} {fact}").unwrap();
        }
        let history = pages.history(key);
        let start = history.partition_point(|it| it.revision < floor);
        for entry in history.iter().skip(start.saturating_sub(4)).take(9) {
            let (heard, state) = (clock(entry.heard), or_nothing(entry.item.as_ref()));
            write!(text, "\n  etcd {heard:.3?} {}: {state}", entry.revision).unwrap();
        }
        text
    }
}

impl Note {
    /// The revision that the client is known to have reached. `None` if the note cannot be true.
    fn earliest_fit(&self, key: Key, floor: u64, pages: &Pages) -> Option<u64> {
        let first = |from, fits: &dyn Fn(Option<&Item>) -> bool| {
            let mut states = pages.since(key, from);
            states.find(|(_, state)| fits(*state)).map(|(at, _)| at)
        };
        match &self.fact {
            Fact::Read(question, items) => {
                let seen = items.iter().find(|it| it.is(key));
                first(floor, &|it| it.filter(|it| question.matches(it)) == seen)
            }
            Fact::Wrote(_, item) | Fact::Heard(_, item) => first(0, &|it| it == Some(item)),
            // A write that was applied only after its call had returned is like anybody's.
            Fact::Tried(_, token) => {
                let in_time = pages.history(key).iter().filter(|it| it.heard < self.ended);
                let mut states = in_time.filter_map(|it| it.item.as_ref());
                let applied = states.find(|it| it.data["token"] == *token);
                Some(applied.map_or(0, Item::revision))
            }
            Fact::Deleted(_, after) => {
                let mut later = pages.since(key, *after).skip(1);
                later.find(|(_, it)| it.is_none()).map(|(at, _)| at)
            }
            Fact::HeardDeletion(_, uid) => {
                let born = first(0, &|it| it.is_some_and(|it| it.metadata.uid == *uid))?;
                first(born, &|it| it.is_none())
            }
        }
    }
}

impl Fact {
    fn keys(&self) -> Vec<Key> {
        match self {
            Self::Read(question, _) => question.keys().collect(),
            Self::Wrote(key, _)
            | Self::Tried(key, _)
            | Self::Deleted(key, _)
            | Self::Heard(key, _)
            | Self::HeardDeletion(key, _) => vec![*key],
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Read(..) => "reads",
            Self::Wrote(..) | Self::Deleted(..) => "own writes",
            Self::Tried(..) => "failed writes",
            Self::Heard(..) | Self::HeardDeletion(..) => "events",
        }
    }

    fn describe(&self, key: Key) -> String {
        match self {
            Self::Read(question, items) => {
                let seen = or_nothing(items.iter().find(|it| it.is(key)));
                format!("read {seen} by {}", question.query())
            }
            Self::Wrote(_, item) => format!("wrote {item}"),
            Self::Tried(_, token) => format!("failed to write {token}"),
            Self::Deleted(_, after) => format!("deleted it, after revision {after}"),
            Self::Heard(_, item) => format!("heard of {item}"),
            Self::HeardDeletion(_, uid) => format!("heard that {uid:.4} was deleted"),
        }
    }
}

fn or_nothing(item: Option<&Item>) -> String {
    item.map_or("nothing".into(), Item::to_string)
}

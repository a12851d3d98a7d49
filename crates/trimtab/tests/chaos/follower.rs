//! A subscriber that adds its events up.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use trimtab::{
    Client, Object,
    cache::{Event, Removal},
};

use crate::{
    journal::{Fact, Journal},
    report,
    world::{Item, Key, Question},
};

pub(crate) struct Follower {
    pub(crate) question: Question,
    sum: Arc<Mutex<Sum>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Sum {
    items: BTreeMap<Key, Item>,
    /// The latest revision heard of, also for keys that have gone.
    reached: BTreeMap<Key, u64>,
    is_synced: bool,
}

impl Follower {
    pub(crate) fn start(client: &Client, journal: Arc<Journal>, question: Question) -> Self {
        let mut events = question.sort.objects(client).subscribe(&question.query());
        let sum = Arc::<Mutex<Sum>>::default();
        let shared = sum.clone();
        let task = tokio::spawn(async move {
            loop {
                let Ok(event) = events.next().await else {
                    continue;
                };
                let mut sum = shared.lock();
                if let Err(problem) = sum.add(&event, question, &journal) {
                    let (client, reached) = (&journal.client, &sum.reached);
                    report::violation(format!(
                        "{client}: a subscriber to {question:?} got {problem}: {event:?}, having reached {reached:?}"
                    ));
                }
            }
        });
        Self {
            question,
            sum,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// `None` until the replay is complete.
    pub(crate) fn sum(&self) -> Option<Vec<Item>> {
        let sum = self.sum.lock();
        sum.is_synced.then(|| sum.items.values().cloned().collect())
    }
}

impl Sum {
    fn add(
        &mut self,
        event: &Event<Item>,
        question: Question,
        journal: &Journal,
    ) -> Result<(), &'static str> {
        let Some(object) = event.object() else {
            let is_first = !std::mem::replace(&mut self.is_synced, true);
            return is_first.then_some(()).ok_or("a second end of its replay");
        };
        let item = Item::of(object);
        let key = question.keys().find(|key| item.is(*key));
        let key = key.ok_or("an object that it did not ask for")?;
        let held = self.items.remove(&key);
        if let Event::Removed { reason, .. } = event {
            if *reason == Removal::Deleted {
                journal.note(
                    Instant::now(),
                    Fact::HeardDeletion(key, object.uid().into()),
                );
            }
            let is_held = held.is_some_and(|held| held.metadata.uid == object.uid());
            return is_held.then_some(()).ok_or("the removal of a stranger");
        }
        journal.note(Instant::now(), Fact::Heard(key, item.clone()));
        let earlier = self.reached.insert(key, item.revision());
        self.items.insert(key, item.clone());
        let old: Option<&Object<Item>> = match event {
            Event::Changed { old, .. } => Some(old),
            _ => None,
        };
        if held != old.map(Item::of) || old.is_some_and(|old| old.uid() != object.uid()) {
            Err("an event that does not follow from the one before")
        } else if earlier > Some(item.revision()) {
            Err("an older state than the one before")
        } else if !question.matches(&item) {
            Err("a state that does not match")
        } else {
            Ok(())
        }
    }
}

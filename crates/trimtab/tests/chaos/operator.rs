//! The controllers that each replica runs, and what they note for the checks.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimtab::{Action, Context, Controller, Error, Object, Query, Result};

use crate::{
    journal::Journal,
    outage, report,
    world::{COLOURS, Item, NAMES, Question, SIZES, Sort},
};

/// The namespace of the operator's own objects.
pub(crate) const HOME: &str = "home";
/// The role of the owners, and the name of their controller.
pub(crate) const OWNER: &str = "owner";
/// It lists the Secrets of a namespace.
pub(crate) const OWNER_OF_SECRETS: &str = "owner2";
pub(crate) const FINALIZER: &str = "chaos.trimtab.test/guard";

/// The question that each owner asks. It has a child for each object in the answer.
pub(crate) fn owners() -> BTreeMap<String, Question> {
    let in_a = |sort| Question {
        namespace: Some("a"),
        ..Question::all(sort)
    };
    let by_label = Question {
        colours: Some(&COLOURS[..1]),
        ..Question::all(Sort::ConfigMap)
    };
    let by_field = Question {
        size: Some(SIZES[0]),
        ..in_a(Sort::Widget)
    };
    let gets = NAMES.map(|name| Question::get(Sort::Secret.key("b", name)));
    let all = [by_label, by_field, in_a(Sort::Secret)].into_iter();
    let all = all.chain(gets).enumerate();
    all.map(|(at, it)| (format!("owner{at}"), it)).collect()
}

pub(crate) fn child_name(owner: &str, item: &Item) -> String {
    format!("{owner}-{}-{}", item.metadata.namespace, item.metadata.name)
}

pub(crate) fn home_map(name: &str, role: &str) -> Value {
    let metadata = json!({ "namespace": HOME, "name": name, "labels": { "role": role } });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata })
}

/// One replica's notes.
#[derive(Default)]
pub(crate) struct Desk {
    running: Mutex<BTreeSet<String>>,
    /// By owner, what its latest run read.
    pub(crate) answers: Mutex<BTreeMap<String, Vec<Item>>>,
    /// When each write that reached the server was called.
    pub(crate) writes: Mutex<Vec<Timestamp>>,
}

/// The next run, whoever leads by then, freezes its replica for this long just before it writes.
pub(crate) static PAUSE: Mutex<Option<Duration>> = Mutex::new(None);

/// The names of the guarded objects whose cleanup has said that it is done, on any replica.
pub(crate) static CLEANED_UP: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(crate) fn controllers(desk: &Arc<Desk>, journal: &Arc<Journal>) -> [Controller; 2] {
    let of_role = |role| {
        Controller::of::<ConfigMap>(role)
            .matching(Query::new().namespace(HOME).label_eq("role", role))
            .backoff(Duration::from_millis(5), Duration::from_secs(2))
            .with(desk.clone())
            .with(journal.clone())
    };
    let rest = async |_: Object<ConfigMap>, _: Context| Result::<_>::Ok(Action::Done);
    let guard = of_role("guarded").finalizer(FINALIZER, clean_up);
    [of_role(OWNER).reconcile(mirror), guard.reconcile(rest)]
}

async fn mirror(owner: Object<ConfigMap>, ctx: Context) -> Result<Action> {
    let (desk, name) = (ctx.extension::<Arc<Desk>>()?, owner.name());
    let _alone = Running::begin(desk, name);
    let question = owners()[name];
    let items = ctx.extension::<Arc<Journal>>()?.ask(&ctx, question).await?;
    desk.answers.lock().insert(name.into(), items.clone());
    // Work takes time, in which what was read may change.
    tokio::time::sleep(Duration::from_millis(100)).await;

    // As a task, so that the end of a term cannot cancel it and only the fence is in its way.
    let receipt = tokio::spawn(write_receipt(ctx.clone(), desk.clone()));
    receipt.await.unwrap_or(Ok(()))?;

    let children: Vec<_> = items.iter().map(|it| child_name(name, it)).collect();
    for child in &children {
        let child: ConfigMap = serde_json::from_value(home_map(child, "child")).unwrap();
        ctx.apply_owned(&child).await?;
    }
    let began = Instant::now();
    let was_broken = is_broken_since(&ctx, question, began);
    let pruned = ctx.prune::<ConfigMap>(&children).await;
    if was_broken && is_broken_since(&ctx, question, began) {
        match &pruned {
            Ok(children) if !children.is_empty() => {
                report::violation(format!("{name} pruned while the watch it read was broken"));
            }
            Err(Error::NotSynced { kind, .. }) if *kind == question.sort.kind().kind => {
                report::count(outage::REFUSALS, 1);
            }
            _ => {}
        }
    }
    report::count("pruned children", pruned?.len());
    report::count("reconciles", 1);
    Ok(Action::Done)
}

async fn write_receipt(ctx: Context, desk: Arc<Desk>) -> Result<()> {
    let pause = PAUSE.lock().take();
    if let Some(pause) = pause {
        std::thread::sleep(pause);
    }
    let (called, receipt) = (Timestamp::now(), home_map("receipt", "none"));
    let maps = ctx.of::<ConfigMap>();
    while let Err(error) = maps.force_apply(&receipt).await {
        let is_fenced = matches!(&error, Error::Api(error) if error.is_fenced());
        // A frozen run insists, so that a fault of the network cannot stand in for the fence.
        if is_fenced || pause.is_none() {
            report::count("fenced writes", usize::from(is_fenced && pause.is_some()));
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    desk.writes.lock().push(called);
    Ok(())
}

/// Holds an object for as long as there is a Secret with its name.
async fn clean_up(guarded: Object<ConfigMap>, ctx: Context) -> Result<Action> {
    let question = owners()[OWNER_OF_SECRETS];
    let secrets = ctx.extension::<Arc<Journal>>()?.ask(&ctx, question).await?;
    if secrets.iter().any(|it| it.metadata.name == guarded.name()) {
        return Ok(Action::After(Duration::from_secs(3600)));
    }
    CLEANED_UP.lock().insert(guarded.name().into());
    Ok(Action::Done)
}

/// Whether that holds for each watch that could answer `question`.
fn is_broken_since(ctx: &Context, question: Question, moment: Instant) -> bool {
    let kinds = ctx.cache().status().into_iter();
    let covers = |watched: &Option<String>, asked| watched.is_none() || watched.as_deref() == asked;
    let broken_for = kinds
        .filter(|it| it.kind == question.sort.kind())
        .flat_map(|it| it.watches)
        .filter(|it| covers(&it.namespace, question.namespace) && covers(&it.name, question.name))
        .map(|it| it.trouble.map(|it| it.1));
    broken_for.min().flatten() > Some(moment.elapsed())
}

struct Running<'a>(&'a Desk, &'a str);

impl<'a> Running<'a> {
    fn begin(desk: &'a Desk, key: &'a str) -> Self {
        if !desk.running.lock().insert(key.into()) {
            report::violation(format!("{key} runs twice at once"));
        }
        Self(desk, key)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.lock().remove(self.1);
    }
}

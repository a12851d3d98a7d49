//! After a storm, everyone has to come to the server's answer.

use std::time::{Duration, Instant};

use futures::future::join_all;
use trimtab::api::Backoff;

use crate::{
    cluster::{Cluster, PATIENCE},
    follower::Follower,
    observer::{Observer, Reach},
    operator::owners,
    ownership,
    replicas::Replicas,
    report,
    world::{Item, Question},
};

/// Reports what `look` still complains of once patience has run out.
pub(crate) async fn until_content(mut look: impl AsyncFnMut() -> Vec<String>) {
    let (began, mut told) = (Instant::now(), Instant::now());
    let mut pauses = Backoff::new(Duration::from_millis(10), Duration::from_millis(250));
    loop {
        let is_last = began.elapsed() > PATIENCE;
        // Once the run has failed, more waiting only delays the news.
        if report::has_violations() && !is_last {
            return;
        }
        let complaints = look().await;
        if complaints.is_empty() || is_last {
            return complaints.into_iter().for_each(report::violation);
        }
        if told.elapsed() > PATIENCE / 16 {
            told = Instant::now();
            report::say(format!("waiting, as {}", complaints[0]));
        }
        tokio::time::sleep(pauses.next_delay()).await;
    }
}

pub(crate) async fn subscribers(cluster: &Cluster, followers: &[Follower]) {
    until_content(async || {
        cluster.ledger.catch_up().await;
        let differs = |it: &Follower| {
            let sum = it.sum().ok_or("no end of its replay".into());
            compare(cluster, "a subscriber", it.question, sum)
        };
        followers.iter().filter_map(differs).collect()
    })
    .await;
}

/// Narrow questions come first, since a wider watch starts with a list that would hide an error.
pub(crate) async fn queries(cluster: &Cluster, observer: &Observer) {
    let process = &observer.process;
    for reach in Reach::ALL {
        let questions = observer.questions(reach);
        let differs = async |&question: &Question| {
            let (client, journal) = (process.client.clone(), process.journal.clone());
            let answer = process.spawn(async move { journal.ask(&client, question).await });
            let answer = answer.await.unwrap().map_err(|it| it.to_string());
            compare(cluster, &process.name, question, answer)
        };
        until_content(async || {
            cluster.ledger.catch_up().await;
            let all = join_all(questions.iter().map(&differs)).await;
            all.into_iter().flatten().collect()
        })
        .await;
    }
}

/// The controllers have no timer, so only a rerun for each change brings them here.
pub(crate) async fn operator(cluster: &Cluster, replicas: &Replicas) {
    until_content(async || {
        cluster.ledger.catch_up().await;
        let Some(leader) = replicas.leader() else {
            return vec!["nobody leads".into()];
        };
        let mut answers = leader.desk.answers.lock().clone();
        let differs = |(owner, question): (String, Question)| {
            let answer = answers.remove(&owner).ok_or("no run".into());
            compare(
                cluster,
                &format!("the last run of {owner}"),
                question,
                answer,
            )
        };
        let mut complaints: Vec<_> = owners().into_iter().filter_map(differs).collect();
        complaints.extend(ownership::unfinished(&cluster.ledger.read()));
        complaints
    })
    .await;
}

fn compare(
    cluster: &Cluster,
    who: &str,
    question: Question,
    answer: Result<Vec<Item>, String>,
) -> Option<String> {
    let truth = cluster.ledger.read().answer(question);
    let words = |items: &[Item]| Vec::from_iter(items.iter().map(Item::to_string)).join(", ");
    let answer = match answer {
        Ok(items) if items == truth => return None,
        Ok(items) => words(&items),
        Err(error) => error,
    };
    let truth = words(&truth);
    Some(format!(
        "for {question:?}\n  {who} has {answer}\n  and the server {truth}"
    ))
}

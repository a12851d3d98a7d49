use std::sync::atomic::{AtomicBool, Ordering};

use trimtab::api::Error;
use trimtab_testkit::{Fault, Reply};

use super::*;

#[tokio::test]
async fn a_throttled_create_is_sent_again_after_the_time_asked() {
    let f = Fixture::new().await;
    let busy = || Fault::Fail(Reply::text(429, "Too many requests").retry_after(1));
    f.proxy.rule_times(1, |request| request.is_write(), busy());
    assert_eq!(f.api.send(f.create("a").await).await.unwrap().status, 201);
    let sent = f.proxy.matching(|request| request.is_write());
    assert!(sent[1].received - sent[0].received >= Duration::from_secs(1));

    let rule = f.proxy.rule(|request| request.is_write(), busy());
    for request in [
        f.create("b").await.once(),
        f.create("b").await.deadline(Duration::from_secs(1)),
    ] {
        let error = f.api.send(request).await.unwrap_err();
        assert!(
            error.is_throttled() && !error.is_outcome_unknown(),
            "{error}"
        );
        assert_eq!(error.retry_after(), Some(Duration::from_secs(1)));
    }
    assert_eq!(rule.hits(), 2);
}

#[tokio::test]
async fn a_write_that_could_act_twice_is_sent_once() {
    let f = Fixture::new().await;
    let maps = core("ConfigMap");
    for fault in [
        Fault::LoseReply,
        Fault::ReplaceReply(Reply::status(504).retry_after(1)),
    ] {
        let patch = r#"[{"op":"add","path":"/data","value":{}}]"#;
        let rule = f.proxy.rule(|request| request.is_write(), fault);
        for request in [
            f.create("a").await,
            f.request(Verb::Patch, &maps, "a")
                .await
                .body("application/json-patch+json", patch.into()),
            f.request(Verb::Delete, &maps, "a")
                .await
                .body(JSON, r#"{"preconditions":{"uid":null}}"#.into()),
        ] {
            assert!(f.api.send(request).await.unwrap_err().is_outcome_unknown());
        }
        assert_eq!(rule.hits(), 3);
        rule.remove();
    }
}

#[tokio::test]
async fn a_repeated_write_remembers_that_its_first_attempt_may_have_acted() {
    let f = Fixture::new().await;
    let maps = core("ConfigMap");
    let mut object = f.put(&maps, "a", "yes").await;
    object["data"] = json!({});
    let lose_one = || {
        f.proxy
            .rule_times(1, |request| request.is_write(), Fault::LoseReply)
    };

    lose_one();
    let update = f
        .request(Verb::Update, &maps, "a")
        .await
        .body(JSON, object.to_string().into());
    let error = f.api.send(update).await.unwrap_err();
    assert!(error.is_conflict() && error.is_outcome_unknown(), "{error}");

    lose_one();
    let patch = f
        .request(Verb::Patch, &maps, "a")
        .await
        .body("application/merge-patch+json", "{}".into());
    f.api.send(patch).await.unwrap();

    lose_one();
    let options = json!({ "preconditions": { "uid": object["metadata"]["uid"] } }).to_string();
    let error = f
        .api
        .send(
            f.request(Verb::Delete, &maps, "a")
                .await
                .body(JSON, options.into()),
        )
        .await
        .unwrap_err();
    assert!(
        error.is_not_found() && error.is_outcome_unknown(),
        "{error}"
    );
}

#[tokio::test]
async fn a_read_survives_passing_faults_and_gives_up_on_lasting_ones() {
    let f = Fixture::new().await;
    f.put(&core("ConfigMap"), "a", "yes").await;
    let get = f.request(Verb::Get, &core("ConfigMap"), "a").await;
    for fault in [
        Fault::Disconnect,
        Fault::CutAfter(100),
        Fault::Fail(Reply::text(502, "Bad\x1b[2J gateway")),
    ] {
        f.proxy.rule_times(2, |_| true, fault.clone());
        f.api.send(get.clone()).await.unwrap();
        let rule = f.proxy.rule(|_| true, fault);
        let error = f.api.send(get.clone()).await.unwrap_err();
        assert!(!error.is_outcome_unknown() && !error.to_string().contains('\x1b'));
        assert_eq!(rule.hits(), 6);
        rule.remove();
    }
}

#[tokio::test]
async fn a_create_that_never_left_is_retried_and_known_not_to_have_acted() {
    let f = Fixture::new().await;
    let request = f.create("a").await;
    let refusal = f.proxy.refuse();
    let unconnected = Api::with_options(f.proxy.config(), quick_options()).unwrap();
    let error = unconnected.send(request).await.unwrap_err();
    assert!(
        matches!(error, Error::Connection { .. }) && !error.is_outcome_unknown(),
        "{error}"
    );
    assert_eq!(refusal.hits(), 6);
}

#[tokio::test]
async fn a_write_that_passes_its_deadline_has_an_unknown_outcome() {
    let f = Fixture::new().await;
    let request = f.create("a").await.deadline(Duration::from_millis(100));
    f.proxy.rule(|_| true, Fault::Stall);
    let error = f.api.send(request).await.unwrap_err();
    assert!(
        matches!(error, Error::TimedOut { .. }) && error.is_outcome_unknown(),
        "{error}"
    );
}

#[tokio::test]
async fn the_guard_is_asked_before_every_attempt() {
    let f = Fixture::new().await;
    f.proxy.rule_times(
        1,
        |request| request.is_write(),
        Fault::Fail(Reply::status(429)),
    );
    let leading = AtomicBool::new(true);
    let request = f
        .create("a")
        .await
        .guard(Arc::new(move || leading.swap(false, Ordering::SeqCst)));
    let error = f.api.send(request).await.unwrap_err();
    assert!(error.is_fenced() && !error.is_outcome_unknown(), "{error}");
    assert_eq!(f.proxy.count(|request| request.is_write()), 1);
}

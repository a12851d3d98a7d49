use k8s_openapi::api::{events::v1::Event, rbac::v1::ClusterRole};
use trimtab::{Query, controller::EventType};

use super::*;

impl Fixture {
    async fn events_about(&self, uid: &str) -> Vec<Value> {
        let events = self.client.live().of::<Event>().view::<Value>();
        let listed = events
            .list(&Query::new().field_eq("regarding.uid", uid))
            .await;
        let decode = |event: Object<Value>| Value::clone(&event.decode().unwrap());
        listed.unwrap().into_iter().map(decode).collect()
    }
}

#[tokio::test]
async fn repeats_are_one_event_and_a_flood_is_cut_off() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    for number in 0..100 {
        run.event("Opened", "the door is open");
        run.warning("Flooded", number);
    }
    let events = || f.events_about(run.object().unwrap().uid());
    let is_counted = |event: &Value| event["series"]["count"] == 2;
    let all = eventually("all are written", events, |all| {
        all.len() == 26 && all.iter().any(is_counted)
    })
    .await;
    consistently(
        A_WHILE,
        "no more are",
        || async { f.writes() },
        |writes| *writes == 27,
    )
    .await;
    let opened = all.iter().find(|it| is_counted(it)).unwrap();
    let summary = ["type", "reason", "note", "reportingController"].map(|field| &opened[field]);
    assert_eq!(summary, ["Normal", "Opened", "the door is open", "shops"]);
    assert_eq!(opened["regarding"]["kind"], "Shop");
}

#[tokio::test]
async fn long_texts_odd_names_and_cluster_scoped_objects_fit_the_servers_rules() {
    let f = Fixture::with_shop().await;
    let role = named(
        &kind_of::<ClusterRole>(),
        ("", &format!("system:{}:{}", f.ns, "X".repeat(200))),
        json!({}),
    );
    let role = f.client.of::<ClusterRole>().apply(&role).await.unwrap();
    let puppet = Puppet::start(f.shops("Our Shops!", "a"), &f.client);
    puppet.run().await.event_about(
        &role,
        EventType::Warning,
        &"R".repeat(200),
        &"€".repeat(999),
    );
    let all = eventually(
        "it is written",
        || f.events_about(role.uid()),
        |all| all.len() == 1,
    )
    .await;
    assert_eq!(all[0]["note"], "€".repeat(341));
}

#[tokio::test]
async fn an_event_that_cannot_be_written_holds_up_nothing_and_its_repeat_makes_up_for_it() {
    let f = Fixture::with_shop().await;
    let is_event = |request: &Request| request.is("create", "events");
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    let refusal = f
        .proxy
        .rule_times(1, is_event, Fault::Fail(Reply::status(403)));
    run.event("Opened", "");
    eventually(
        "it is refused",
        || async { refusal.hits() },
        |hits| *hits == 1,
    )
    .await;

    let stall = f.proxy.rule(is_event, Fault::Stall);
    run.event("Opened", "");
    eventually("it hangs", || async { stall.hits() }, |hits| *hits == 1).await;
    run.apply_owned(&child("x", "1")).await.unwrap();
    let uid = run.object().unwrap().uid().to_owned();
    drop(run);
    puppet.running.idle().await;
    stall.remove();
    let all = eventually(
        "it is written",
        || f.events_about(&uid),
        |all| all.len() == 1,
    )
    .await;
    assert_eq!(all[0]["series"]["count"], 2);
}

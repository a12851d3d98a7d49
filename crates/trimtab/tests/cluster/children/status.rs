use k8s_openapi::api::core::v1::Pod;
use trimtab::client::Patch;

use super::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

#[derive(Deserialize, Serialize)]
struct OnlyOpen {
    #[serde(skip_serializing_if = "Option::is_none")]
    open: Option<bool>,
}

fn ready(holds: bool, message: &str) -> Condition {
    Condition::new("Ready", holds, "Checked").message(message)
}

impl Fixture {
    async fn shop_status(&self) -> Value {
        self.stored(&kind_of::<Shop>(), "a").await["status"].take()
    }

    async fn tamper_status(&self, status: Value) {
        let (shops, patch) = (
            self.client.of::<Shop>(),
            Patch::Merge(json!({ "status": status })),
        );
        shops.patch_status((&self.ns, "a"), &patch).await.unwrap();
    }
}

#[tokio::test]
async fn a_status_and_its_conditions_are_one_write_and_none_when_nothing_changes() {
    let f = Fixture::with_shop().await;
    for is_restart in [false, true] {
        let puppet = f.puppet("a");
        let run = puppet.run().await;
        for pass in 0..3 {
            let status = ShopStatus {
                open: Some(true),
                ..ShopStatus::default()
            };
            let conditions = [ready(true, ""), Condition::unknown("Stocked", "Counting")];
            let wrote = run.set_status(status, conditions).await.unwrap();
            assert_eq!(wrote, pass == 0 && !is_restart);
        }
    }
    assert_eq!(f.writes(), 1);
    let status = f.shop_status().await;
    assert_eq!(
        (&status["open"], &status["observedGeneration"]),
        (&json!(true), &json!(1))
    );
    assert_eq!(status["conditions"][1]["status"], "Unknown");
}

#[tokio::test]
async fn only_a_transition_moves_the_time_and_what_others_wrote_stays() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    f.hold_watches(1).await;
    let old = |type_| json!({ "type": type_, "status": "True", "reason": "Old", "message": "", "lastTransitionTime": LONG_AGO });
    f.tamper_status(
        json!({ "open": true, "sign": "theirs", "conditions": [old("Ready"), old("Theirs")] }),
    )
    .await;
    f.shop("a", 2).await;

    run.set_status(OnlyOpen { open: None }, [ready(true, "fine")])
        .await
        .unwrap();
    let ours = json!({ "type": "Ready", "status": "True", "reason": "Checked", "message": "fine",
        "lastTransitionTime": LONG_AGO, "observedGeneration": 1 });
    let expected =
        json!({ "sign": "theirs", "observedGeneration": 1, "conditions": [ours, old("Theirs")] });
    assert_eq!(f.shop_status().await, expected);

    assert!(
        run.set_condition(ready(false, &"é".repeat(20_000)))
            .await
            .unwrap()
    );
    let changed = &f.shop_status().await["conditions"][0];
    assert!(changed["lastTransitionTime"].as_str().unwrap() > LONG_AGO);
    assert_eq!(changed["message"].as_str().unwrap().len(), 32_768);
    assert!(run.remove_condition("Ready").await.unwrap());
    assert!(!run.remove_condition("Ready").await.unwrap());
    assert_eq!(f.shop_status().await["conditions"], json!([old("Theirs")]));
}

#[tokio::test]
async fn a_status_never_reaches_a_successor() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    f.outside.remove(&kind_of::<Shop>(), (&f.ns, "a")).await;
    f.shop("a", 1).await;
    assert!(!run.set_condition(ready(true, "")).await.unwrap());
    assert_eq!(f.shop_status().await, Value::Null);
}

#[tokio::test]
async fn conditions_inside_the_status_are_refused_rather_than_ignored() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let status = json!({ "conditions": [{ "type": "Ready" }] });
    let error = puppet.run().await.set_status(status, []).await.unwrap_err();
    assert!(error.to_string().contains("second argument"), "{error}");
}

#[tokio::test]
async fn a_kind_whose_conditions_have_no_generation_settles_too() {
    let f = Fixture::new().await;
    f.install(&deployment("a")).await;
    f.outside
        .put(
            &kind_of::<Pod>(),
            (&f.ns, "a"),
            json!({ "spec": crate::client::pod_spec() }),
        )
        .await;
    for kind in [kind_of::<Deployment>(), kind_of::<Pod>()] {
        f.proxy.clear();
        let puppet = Puppet::start(
            Controller::dynamic("gates", kind).matching(f.here()),
            &f.client,
        );
        let run = puppet.run().await;
        for _ in 0..3 {
            run.set_condition(Condition::new("Gate", true, "Open"))
                .await
                .unwrap();
        }
        assert_eq!(f.writes(), 1);
    }
}

#[tokio::test]
async fn a_status_that_names_what_was_listed_is_written_once() {
    let f = Fixture::with_shop().await;
    let all = f.put_many(25, "1").await;
    for _restart in 0..2 {
        let puppet = f.puppet("a");
        let run = puppet.run().await;
        for client in [Client::clone(&run), run.live()] {
            let listed = client.list::<ConfigMap>(&f.here()).await.unwrap();
            let status = json!({ "sign": names(&listed).join(",") });
            run.set_status(status, []).await.unwrap();
        }
    }
    let shop = f.stored(&kind_of::<Shop>(), "a").await;
    assert_eq!(shop["status"]["sign"], all.join(","));
    assert_eq!(f.writes(), 1);
}

use trimtab::client::FieldValidation;
use trimtab_testkit::proxy::Reply;

use super::*;

#[tokio::test]
async fn each_patch_language_changes_the_object_and_honours_its_precondition() {
    let f = Fixture::new().await;
    let mut current = f.client.create(&f.map("a", "0")).await.unwrap();
    let patches = [
        Patch::Merge(json!({ "data": { "v": "1" } })),
        Patch::Strategic(json!({ "data": { "v": "2" } })),
        Patch::Json(json!([{ "op": "replace", "path": "/data/v", "value": "3" }])),
    ];
    for (patch, value) in patches.into_iter().zip(["1", "2", "3"]) {
        let patch = patch.if_unchanged(&current);
        current = f.client.patch(&current, &patch).await.unwrap();
        assert_eq!(f.value("a").await.unwrap(), value);
        let again = f.client.patch::<ConfigMap>(&current, &patch).await;
        assert!(again.unwrap_err().is_conflict());
    }
}

#[tokio::test]
async fn an_apply_takes_another_managers_field_only_by_force() {
    let f = Fixture::new().await;
    f.put("a", "theirs").await;
    assert!(
        f.client
            .apply(&f.map("a", "ours"))
            .await
            .unwrap_err()
            .is_conflict()
    );
    f.write("a", "ours").await.unwrap();
    assert_eq!(f.stored(&maps(), "a").await["data"]["v"], "ours");
}

#[tokio::test]
async fn an_apply_keeps_every_character() {
    let f = Fixture::new().await;
    let apply = async |text: String| {
        let mut map = f.map("a", "0");
        set(&mut map, "text", &text);
        f.client.of::<ConfigMap>().force_apply(&map).await.unwrap();
        assert!(f.stored(&maps(), "a").await["data"]["text"] == *text);
    };
    // A line break takes the spaces around it along.
    apply("a \u{85} b \u{2028} c \u{2029} d".into()).await;
    apply(('\0'..='\u{100ff}').chain([char::MAX]).collect()).await;

    f.install(&pod("p")).await;
    let text = "\u{7f} \u{85} \u{2028}";
    let body = json!({ "apiVersion": "v1", "kind": "Pod",
        "metadata": { "name": "p" }, "status": { "message": text } });
    let status = f.client.of::<Pod>().subresource("status");
    let stored: Value = status.force_apply((&f.ns, "p"), &body).await.unwrap();
    assert_eq!(stored["status"]["message"], text);
}

#[tokio::test]
async fn strict_validation_refuses_an_unknown_field() {
    let f = Fixture::new().await;
    let body = named(&maps(), (&f.ns, "a"), json!({ "dta": {} }));
    let strict = f.client.field_validation(FieldValidation::Strict);
    let error = strict
        .dynamic(maps())
        .view()
        .create(&body)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("dta"), "{error}");
    f.client.dynamic(maps()).view().create(&body).await.unwrap();
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_is_not_sent_again_and_shows_in_the_next_list() {
    let f = Fixture::new().await;
    f.freeze(maps()).await;
    let mut map = f.map("", "1");
    map.metadata.generate_name = Some("made-".into());
    for fault in [Fault::LoseReply, Fault::ReplaceReply(Reply::status(504))] {
        let before = f.writes();
        f.proxy.rule_times(1, Request::is_write, fault);
        assert!(
            f.client
                .create(&map)
                .await
                .unwrap_err()
                .is_outcome_unknown()
        );
        assert_eq!(f.writes(), before + 1);
        assert_eq!(f.names(&f.here()).await.len(), before + 1);
    }
}

#[tokio::test]
async fn dry_runs_change_neither_the_server_nor_the_next_read() {
    let f = Fixture::new().await;
    let stored = f.install(&pod("a")).await;
    f.freeze(kind_of::<Pod>()).await;
    let (pods, a) = (f.client.dry_run().of::<Pod>(), (&f.ns, "a"));
    let other = named(&kind_of::<Pod>(), (&f.ns, "b"), pod("b"));

    pods.view().create(&other).await.unwrap();
    pods.apply(&other).await.unwrap();
    let updated = pods.update(a, |pod| pod.metadata.labels = None).await;
    assert_eq!(updated.unwrap().decode().unwrap().metadata.labels, None);
    let running = Patch::Merge(json!({ "status": { "phase": "Running" } }));
    pods.patch_status(a, &running).await.unwrap();
    pods.evict(a).await.unwrap();
    pods.delete(a).await.unwrap();
    let matched = pods.delete_matching(&f.here().named("a")).await.unwrap();
    assert_eq!(names(&matched), ["a"]);

    let version = stored["metadata"]["resourceVersion"].as_str().unwrap();
    for client in [f.client.clone(), f.client.live()] {
        let listed = client.list::<Pod>(&f.here()).await.unwrap();
        assert_eq!(names(&listed), ["a"]);
        assert_eq!(listed[0].resource_version(), version);
        assert_eq!(
            json!(listed[0].decode().unwrap().metadata.labels),
            json!({ "name": "a" })
        );
    }
}

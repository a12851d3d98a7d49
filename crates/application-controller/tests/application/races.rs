//! Writes that a stale cache, or bad luck, would turn into deletions.

use trimtab::client::{DeleteOptions, Propagation};
use trimtab_testkit::proxy::Rule;

use super::{process::Process, *};

/// An Application that has settled, whose next adoption then waits in the proxy.
async fn about_to_adopt(s: &Scene) -> (Value, Process, Rule) {
    let app = s.app("web", &[MAP], json!({})).await;
    let running = s.start(&[]);
    s.until_count("web", "0/0").await;
    let stall = s
        .proxy
        .rule(|it| it.is("patch", "configmaps"), Fault::Stall);
    s.put_all(MAP, &["late"]).await;
    eventually(
        "the patch is sent",
        || async { stall.hits() },
        |&hits| hits > 0,
    )
    .await;
    (app, running, stall)
}

async fn until_answered(s: &Scene, patches: usize) {
    let answered = || async {
        s.proxy
            .count(|it| it.is("patch", "configmaps") && it.status.is_some())
    };
    eventually("the patches are answered", answered, |&count| {
        count >= patches
    })
    .await;
}

#[tokio::test]
async fn nothing_is_adopted_for_an_application_that_only_the_cache_still_has() {
    let s = Scene::new().await;
    s.put_all(MAP, &["orphan"]).await;
    s.app("web", &[MAP], json!({})).await;
    let _running = s.start(&[]);
    s.until_count("web", "1/1").await;

    s.proxy
        .rule(|it| it.is("watch", "applications"), Fault::Hold);
    s.proxy.clear();
    let orphaning = DeleteOptions::new().propagation(Propagation::Orphan);
    s.objects(APP).delete_with("web", &orphaning).await.unwrap();
    eventually("it is gone", || s.get(APP, "web"), Value::is_null).await;
    s.app("web", &[MAP], json!({ "addOwnerRef": false })).await;
    let checks = || async { s.proxy.count(|it| it.is("get", "applications")) };
    eventually("the controller asks the server", checks, |&count| count > 0).await;
    s.until_left(MAP, &["orphan"]).await;
    assert_eq!(s.patches("configmaps"), 0);
}

#[tokio::test]
async fn a_reference_that_lands_after_the_deletion_began_is_taken_back() {
    let s = Scene::new().await;
    let (app, _running, stall) = about_to_adopt(&s).await;
    s.patch(
        APP,
        "web",
        json!({ "metadata": { "finalizers": ["example.com/hold"] } }),
    )
    .await;
    s.delete(APP, "web").await;
    stall.remove();
    until_answered(&s, 2).await;
    assert!(s.owned(MAP, &app).await.is_empty());
    s.patch(APP, "web", json!({ "metadata": { "finalizers": null } }))
        .await;
    s.until_left(MAP, &["late"]).await;
}

#[tokio::test]
async fn an_object_relabelled_while_its_adoption_is_under_way_is_not_adopted() {
    let s = Scene::new().await;
    let (_, _running, stall) = about_to_adopt(&s).await;
    s.patch(MAP, "late", labelled("other")).await;
    let relabelled = s.get(MAP, "late").await;
    stall.remove();
    until_answered(&s, 1).await;
    s.until_count("web", "0/0").await;
    assert_eq!(s.get(MAP, "late").await, relabelled);
}

#[tokio::test]
async fn a_kind_dropped_while_its_first_adoption_is_under_way_is_still_released() {
    let s = Scene::new().await;
    let (app, _running, stall) = about_to_adopt(&s).await;
    s.respec("web", json!({ "componentKinds": [] })).await;
    stall.remove();
    until_answered(&s, 2).await;
    assert!(s.owned(MAP, &app).await.is_empty());
}

#[tokio::test]
async fn a_reference_that_lands_after_adoption_was_turned_off_is_taken_back_at_once() {
    let s = Scene::new().await;
    let (app, _running, stall) = about_to_adopt(&s).await;
    // No further run can begin.
    s.proxy
        .rule(|it| it.is_write() && it.group == APP.0, Fault::Stall);
    s.respec("web", json!({ "addOwnerRef": false })).await;
    stall.remove();
    until_answered(&s, 2).await;
    assert!(s.owned(MAP, &app).await.is_empty());
}

#[tokio::test]
async fn a_reference_is_taken_back_if_the_application_cannot_be_read_afterwards() {
    let s = Scene::new().await;
    let (app, _running, stall) = about_to_adopt(&s).await;
    let refusal = s.proxy.rule(
        |it| it.is("get", "applications"),
        Fault::Fail(Reply::status(403)),
    );
    stall.remove();
    until_answered(&s, 2).await;
    assert!(s.owned(MAP, &app).await.is_empty());
    refusal.remove();
    s.until_owned(MAP, &app, &["late"]).await;
}

#[tokio::test]
async fn a_reference_that_closes_a_cycle_with_one_made_meanwhile_is_taken_back() {
    let s = Scene::new().await;
    let (app, _running, stall) = about_to_adopt(&s).await;
    let mut umbrella = owned_by(&[reference(&s.get(MAP, "late").await, json!({}))]);
    umbrella["spec"] = app["spec"].clone();
    umbrella["spec"]["componentKinds"] = entries(&[APP]);
    let umbrella = s.put(APP, "umbrella", umbrella).await;
    s.until_owned(APP, &umbrella, &["web"]).await;
    stall.remove();
    let why = s.until_reason("web", "Adopted", "Withheld").await;
    assert_eq!(why, "ConfigMap/late (an owner of this Application)");
    assert!(s.owned(MAP, &app).await.is_empty());
}

//! Which objects are printed, and what the server is asked.

use futures::{StreamExt, stream};
use serde_json::json;
use trimtab_testkit::{Fault, Proxy, Reply, proxy::Request};

use crate::support::{Place, assert_has, run};

#[tokio::test]
async fn any_field_selects_alike_in_names_tables_and_the_cache() {
    let shop = Place::shop().await;
    for (selector, expected) in [
        (
            "spec.nodeName=node-9,status.phase!=Succeeded,status.phase!=Failed",
            "db",
        ),
        ("spec.containers[].image=envoy", "api"),
        (
            "spec.containers[0].resources.requests.memory>=1Gi",
            "api db",
        ),
        (
            "metadata.labels['example.com/team']!=red,spec.nodeName!=node-9",
            "web",
        ),
        ("metadata.namespace=elsewhere", ""),
        ("spec.nodeName=node-9,spec.nodeName=node-2", ""),
    ] {
        for way in ["-o name", "--no-headers", "-o name --from cache"] {
            let args = format!("pods --field-selector {selector} {way}");
            let out = shop.get(&args).await.ok().replace("pod/", "");
            let names: Vec<_> = out.lines().filter_map(|it| it.split(' ').next()).collect();
            assert_eq!(names.join(" "), expected, "{args}");
        }
    }
}

#[tokio::test]
async fn space_around_a_field_selector_is_ignored_unless_escaped() {
    let place = Place::empty().await;
    place.put_map("a", json!({ "v": "x " })).await;
    for (selector, expected) in [
        ("metadata.name!=a ", ""),
        (" metadata.name=a\r", "configmap/a\n"),
        (" ", "configmap/a\n"),
        (r"data.v=x\ ", "configmap/a\n"),
    ] {
        let mut command = place.command("cm -o name --field-selector");
        let out = run(command.arg(selector)).await.ok();
        assert_eq!(out, expected, "{selector:?}");
    }
}

#[tokio::test]
async fn text_numbers_and_quantities_sort_as_in_kubectl() {
    let shop = Place::shop().await;
    for path in [
        ".spec.nodeName",
        "{.spec.activeDeadlineSeconds}",
        "spec.containers[0].resources.requests.memory",
        r".metadata.labels.example\.com/team",
    ] {
        let args = format!("pods --sort-by {path}");
        let (ours, theirs) = shop.both(&format!("{args} -o name")).await;
        assert_eq!(ours, theirs, "{path}");
        let cached = shop.get(&format!("{args} -o name --from cache")).await;
        assert_eq!(cached.ok(), theirs, "{path}");
        let table = shop.get(&format!("{args} --no-headers")).await.ok();
        let names = table.lines().filter_map(|row| row.split(' ').next());
        assert!(names.eq(theirs.replace("pod/", "").lines()), "{table}");
    }
}

#[tokio::test]
async fn the_server_gets_its_terms_and_the_cache_loads_the_whole_kind() {
    let shop = Place::shop().await;
    let proxy = Proxy::start(&shop.plane.config()).await.unwrap();
    let shop = shop.through(proxy.kubeconfig_path());
    let args = "pods -o name --explain -l suite=shop \
                --field-selector spec.nodeName!=node-9,spec.containers[].image=nginx";

    let live = shop.get(args).await;
    assert_has(
        &live.err,
        &[
            "applied locally: ",
            "image=nginx",
            "examined 2 objects, matched 1",
        ],
    );
    assert_eq!(live.ok(), "pod/web\n");
    let lists = proxy.matching(|request| request.resource == "pods");
    assert_eq!(lists.len(), 1);
    assert_eq!(lists[0].param("labelSelector"), Some("suite=shop"));
    assert_eq!(
        lists[0].param("fieldSelector"),
        Some("spec.nodeName!=node-9")
    );
    assert_has(&lists[0].accept, &["protobuf"]);

    proxy.clear();
    let cached = shop.get(&format!("{args} --from cache")).await;
    assert_has(&cached.err, &["answered from the cache", "examined"]);
    assert_eq!(cached.ok(), "pod/web\n");
    let loads = proxy.matching(|request| request.resource == "pods");
    assert!(!loads.is_empty());
    for load in loads {
        assert_eq!(load.namespace, shop.namespace);
        assert_eq!(
            load.param("labelSelector").or(load.param("fieldSelector")),
            None
        );
        assert_has(&load.accept, &["protobuf"]);
    }
}

#[tokio::test]
async fn a_long_answer_is_whole_across_pages_and_broken_lists() {
    let place = Place::empty().await;
    let names: Vec<_> = (0..520).map(|number| format!("map-{number:03}")).collect();
    let put = |name| place.create_map(name, json!({}));
    stream::iter(names.iter().map(String::as_str))
        .for_each_concurrent(16, put)
        .await;
    let proxy = Proxy::start(&place.plane.config()).await.unwrap();
    let place = place.through(proxy.kubeconfig_path());
    let is_list = |request: &Request| request.is("list", "configmaps");

    let table = place.get("cm --no-headers").await.ok();
    assert!(table.lines().map(|row| &row[..7]).eq(&names));
    assert_eq!(proxy.count(is_list), 1);

    let is_later_page = |request: &Request| request.param("continue").is_some();
    let expiry = proxy.rule_times(1, is_later_page, Fault::Fail(Reply::status(410)));
    // Rows that carry their objects come in pages, once the shortcut around them is barred.
    let is_snapshot = |request: &Request| request.param("resourceVersionMatch").is_some();
    proxy.rule(is_snapshot, Fault::Fail(Reply::status(410)));
    let table = place
        .get("cm --no-headers --sort-by .metadata.name")
        .await
        .ok();
    assert!(table.lines().map(|row| &row[..7]).eq(&names));
    assert_eq!(expiry.hits(), 1);

    let cut = proxy.rule_times(1, is_list, Fault::CutAfter(20_000));
    let listed = place.get("cm -o name").await.ok().replace("configmap/", "");
    assert!(listed.lines().eq(&names));
    assert_eq!(cut.hits(), 1);

    proxy.rule(is_list, Fault::CutAfter(20_000));
    let broken = place.get("cm -o json").await;
    assert_eq!(broken.code, Some(1));
    assert!(serde_json::from_str::<serde_json::Value>(&broken.out).is_err());
}

//! `--watch`.

use serde_json::{Value, json};
use trimtab_testkit::{Fault, Proxy, eventually, proxy::Request};

use crate::support::{Live, Place};

/// The same watch as a server's table, as names, and as names from the cache.
fn start_watches(place: &Place) -> [Live; 3] {
    ["--no-headers", "-o name", "-o name --from cache"].map(|way| {
        let args = format!("cm -w --output-watch-events --field-selector data.size>1 {way}");
        Live::start(&mut place.command(&args))
    })
}

async fn expect(watches: &mut [Live], expected: &str) {
    for (which, watch) in watches.iter_mut().enumerate() {
        let line = watch.line().await.replace("configmap/", "");
        let words: Vec<_> = line.split_whitespace().take(2).collect();
        assert_eq!(words.join(" "), expected, "watch {which}");
    }
}

#[tokio::test]
async fn objects_enter_change_and_leave_a_query_that_the_server_cannot_test() {
    let place = Place::empty().await;
    place.put_map("a", json!({ "size": "2" })).await;
    place.put_map("b", json!({ "size": "1" })).await;
    let mut watches = start_watches(&place);
    expect(&mut watches, "ADDED a").await;
    for (name, size, event) in [
        ("b", "5", "ADDED b"),
        ("b", "6", "MODIFIED b"),
        ("a", "0", "DELETED a"),
    ] {
        place.put_map(name, json!({ "size": size })).await;
        expect(&mut watches, event).await;
    }
    place.kubectl("delete cm a b").await.ok();
    expect(&mut watches, "DELETED b").await;
}

#[tokio::test]
async fn an_expired_watch_prints_only_what_it_missed() {
    let direct = Place::empty().await;
    direct.put_map("gone", json!({ "size": "2" })).await;
    direct.put_map("kept", json!({ "size": "2" })).await;
    let proxy = Proxy::start(&direct.plane.config()).await.unwrap();
    let mut watches = start_watches(&direct.through(proxy.kubeconfig_path()));
    expect(&mut watches, "ADDED gone").await;
    expect(&mut watches, "ADDED kept").await;
    let open = || async { proxy.open_watches().len() };
    eventually("all three watch", open, |open| *open == 3).await;

    let is_resumed = |it: &Request| it.is_watch() && it.param("sendInitialEvents").is_none();
    let expiry = proxy.rule(is_resumed, Fault::Expire);
    proxy.cut(Request::is_watch);
    direct.kubectl("delete cm gone").await.ok();
    expect(&mut watches, "DELETED gone").await;
    expiry.remove();
    direct.put_map("new", json!({ "size": "2" })).await;
    expect(&mut watches, "ADDED new").await;
}

#[tokio::test]
async fn a_watch_in_json_is_a_document_for_each_state() {
    let place = Place::empty().await;
    place.put_map("other", json!({})).await;
    place.put_map("watched", json!({ "size": "1" })).await;
    let mut watch = Live::start(&mut place.command("cm watched -w -o json"));
    for (size, next) in [("1", "2"), ("2", "3")] {
        let mut text = String::new();
        while !text.ends_with("\n}") {
            text = text + "\n" + &watch.line().await;
        }
        let map: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            (&map["kind"], &map["data"]["size"]),
            (&json!("ConfigMap"), &json!(size))
        );
        place.put_map("watched", json!({ "size": next })).await;
    }
}

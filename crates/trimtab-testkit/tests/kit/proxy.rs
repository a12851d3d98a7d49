use std::time::{Duration, Instant};

use futures::{StreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use tokio::time::timeout;
use trimtab_testkit::{ControlPlane, Fault, Proxy, Reply, eventually, proxy::Request};

use crate::plane::{code, config_map};

const QUIET: Duration = Duration::from_millis(300);
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

type Watch = BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>;

struct Rig {
    plane: &'static ControlPlane,
    namespace: String,
    proxy: Proxy,
    client: Client,
    maps: Api<ConfigMap>,
}

impl Rig {
    async fn new() -> Self {
        let plane = ControlPlane::shared().await;
        let namespace = plane.namespace().await.unwrap();
        let proxy = Proxy::start(&plane.config()).await.unwrap();
        let mut config = proxy.config();
        config.default_retry = false;
        let client = Client::try_from(config).unwrap();
        Self {
            maps: Api::namespaced(client.clone(), &namespace),
            plane,
            namespace,
            proxy,
            client,
        }
    }

    async fn add(&self, name: &str) {
        self.plane
            .apply(&self.namespace, &config_map(name))
            .await
            .unwrap();
    }

    async fn watch(&self) -> Watch {
        // With bookmarks this would be a streaming list, which an old etcd cannot serve.
        let params = WatchParams::default().disable_bookmarks();
        self.maps.watch(&params, "0").await.unwrap().boxed()
    }

    async fn create(&self, name: &str) -> u16 {
        code(
            self.maps
                .create(
                    &Default::default(),
                    &serde_json::from_value(config_map(name)).unwrap(),
                )
                .await,
        )
    }

    async fn get(
        &self,
        client: &Client,
        rest: &str,
        accept: &str,
    ) -> http::Response<kube::client::Body> {
        let url = format!("/api/v1/namespaces/{}/configmaps{rest}", self.namespace);
        client
            .send(
                http::Request::get(url)
                    .header("accept", accept)
                    .body(Vec::new().into())
                    .unwrap(),
            )
            .await
            .unwrap()
    }
}

async fn added(watch: &mut Watch) -> Option<String> {
    match watch.next().await {
        Some(Ok(WatchEvent::Added(map))) => Some(map.name_any()),
        _ => None,
    }
}

#[tokio::test]
async fn requests_are_recorded_in_the_terms_of_the_api() {
    let rig = Rig::new().await;
    rig.create("a").await;
    rig.maps
        .list(&ListParams::default().labels("a in (b,c)"))
        .await
        .unwrap();
    assert_eq!(code(rig.maps.get_subresource("status", "a").await), 404);
    rig.maps
        .delete_collection(&Default::default(), &Default::default())
        .await
        .unwrap();
    let watch = rig.watch().await;

    let requests = rig.proxy.requests();
    let seen: Vec<_> = requests
        .iter()
        .map(|r| (&*r.verb, &*r.name, &*r.subresource, r.status.unwrap()))
        .collect();
    let expected = [
        ("create", "", "", 201),
        ("list", "", "", 200),
        ("get", "a", "status", 404),
        ("deletecollection", "", "", 200),
        ("watch", "", "", 200),
    ];
    assert_eq!(seen, expected);
    assert!(
        requests
            .iter()
            .all(|r| r.namespace == rig.namespace && r.resource == "configmaps")
    );
    assert_eq!(requests[1].param("labelSelector"), Some("a in (b,c)"));

    rig.proxy.clear();
    assert_eq!(
        (rig.proxy.requests().len(), rig.proxy.open_watches().len()),
        (0, 1)
    );
    drop(watch);
    eventually(
        "the watch closes",
        || async { rig.proxy.open_watches() },
        Vec::is_empty,
    )
    .await;
}

#[tokio::test]
async fn bodies_pass_untouched_and_can_be_cut_or_stalled_at_a_byte() {
    let rig = Rig::new().await;
    rig.add("a").await;
    let direct = rig
        .get(&rig.plane.client(), "/a", PROTOBUF)
        .await
        .collect()
        .await
        .unwrap()
        .to_bytes();
    assert_eq!(
        rig.get(&rig.client, "/a", PROTOBUF)
            .await
            .collect()
            .await
            .unwrap()
            .to_bytes(),
        direct
    );
    assert_eq!(rig.proxy.requests()[0].accept, PROTOBUF);

    rig.proxy.rule_times(1, |_| true, Fault::CutAfter(20));
    rig.proxy.rule_times(1, |_| true, Fault::StallAfter(30));
    let mut cut = rig
        .get(&rig.client, "/a", PROTOBUF)
        .await
        .into_data_stream();
    assert_eq!(cut.next().await.unwrap().unwrap(), direct[..20]);
    assert!(cut.next().await.unwrap().is_err());
    let mut stalled = rig
        .get(&rig.client, "/a", PROTOBUF)
        .await
        .into_data_stream();
    assert_eq!(stalled.next().await.unwrap().unwrap(), direct[..30]);
    assert!(timeout(QUIET, stalled.next()).await.is_err());
}

#[tokio::test]
async fn a_command_acts_as_the_proxys_user_and_strangers_are_refused() {
    let plane = ControlPlane::shared().await;
    let proxy = Proxy::start(&plane.user("behind-proxy").unwrap().config())
        .await
        .unwrap();
    let output = plane
        .kubectl()
        .args(["get", "deployments", "--kubeconfig"])
        .arg(proxy.kubeconfig_path())
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("User \"behind-proxy\" cannot list"),
        "{output:?}"
    );
    assert_eq!(
        proxy.count(|r| r.is("list", "deployments") && r.group == "apps"),
        1
    );

    let mut stranger = proxy.config();
    stranger.auth_info = Default::default();
    assert_eq!(
        code(
            Client::try_from(stranger)
                .unwrap()
                .apiserver_version()
                .await
        ),
        401
    );
}

#[tokio::test]
async fn failures_come_in_order_and_only_some_reach_the_server() {
    let rig = Rig::new().await;
    let faults = [
        ("a", Fault::Fail(Reply::status(409)), 409, 404),
        ("b", Fault::Fail(Reply::text(502, "bad gateway")), 502, 404),
        ("c", Fault::Disconnect, 0, 404),
        ("d", Fault::LoseReply, 0, 200),
        ("e", Fault::ReplaceReply(Reply::status(504)), 504, 200),
    ];
    for (_, fault, ..) in &faults {
        rig.proxy.rule_times(1, Request::is_write, fault.clone());
    }
    for (name, fault, written, read) in faults {
        assert_eq!(
            (rig.create(name).await, code(rig.maps.get(name).await)),
            (written, read),
            "{fault:?}"
        );
    }
    let busy = rig
        .proxy
        .rule(|_| true, Fault::Fail(Reply::status(429).retry_after(7)));
    assert_eq!(
        rig.get(&rig.client, "", "*/*").await.headers()["retry-after"],
        "7"
    );
    busy.remove();
    assert_eq!((rig.create("f").await, busy.hits()), (200, 1));
}

#[tokio::test]
async fn a_request_waits_while_delayed_or_stalled() {
    let rig = Rig::new().await;
    rig.proxy.rule_times(1, |_| true, Fault::Delay(QUIET));
    let start = Instant::now();
    assert_eq!(rig.create("a").await, 200);
    assert!(start.elapsed() >= QUIET);

    let stall = rig.proxy.rule(Request::is_write, Fault::Stall);
    let mut create = Box::pin(rig.create("b"));
    assert!(timeout(QUIET, &mut create).await.is_err());
    assert_eq!(code(rig.maps.get("b").await), 404);
    stall.remove();
    assert_eq!(create.await, 200);
}

#[tokio::test]
async fn an_open_watch_can_be_held_lagged_stalled_and_cut() {
    let rig = Rig::new().await;
    let mut watch = rig.watch().await;
    let hold = rig.proxy.rule(Request::is_watch, Fault::Hold);
    rig.add("held").await;
    assert!(timeout(QUIET, watch.next()).await.is_err());
    hold.remove();
    assert_eq!(added(&mut watch).await.unwrap(), "held");

    let lag = rig.proxy.rule(Request::is_watch, Fault::Lag(QUIET));
    let start = Instant::now();
    rig.add("late").await;
    assert_eq!(added(&mut watch).await.unwrap(), "late");
    assert!(start.elapsed() >= QUIET);
    lag.remove();

    assert_eq!(rig.proxy.stall(Request::is_watch), 1);
    rig.add("lost").await;
    assert!(timeout(QUIET, watch.next()).await.is_err());
    assert_eq!(rig.proxy.cut(Request::is_watch), 1);
    assert_eq!(added(&mut watch).await, None);
}

#[tokio::test]
async fn a_watch_expires_in_the_format_that_it_asked_for() {
    let rig = Rig::new().await;
    let expire = rig.proxy.rule(|_| true, Fault::Expire);
    assert_eq!(rig.create("a").await, 200);
    let events: Vec<_> = rig.watch().await.collect().await;
    assert!(
        matches!(&events[..], [Ok(WatchEvent::Error(status))] if status.code == 410),
        "{events:?}"
    );

    let frame = rig
        .get(&rig.client, "?watch=1", PROTOBUF)
        .await
        .collect()
        .await
        .unwrap()
        .to_bytes();
    assert_eq!(frame[..4], (frame.len() as u32 - 4).to_be_bytes());
    assert!(frame[4..].starts_with(b"\n\x05ERROR\x12") && frame.ends_with(b"Expired\x30\x9a\x03"));
    assert!(frame[15..].starts_with(b"k8s\0\n\x0c\n\x02v1\x12\x06Status"));
    assert_eq!(expire.hits(), 2);
}

#[tokio::test]
async fn refusing_breaks_everything_until_it_ends() {
    let rig = Rig::new().await;
    let mut watch = rig.watch().await;
    let outage = rig.proxy.refuse();
    assert_eq!(added(&mut watch).await, None);
    assert_eq!((rig.create("a").await, outage.hits()), (0, 1));
    outage.remove();
    assert_eq!(rig.create("a").await, 200);
}
